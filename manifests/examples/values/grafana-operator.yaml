# Chart values for a second workload operator: one that reads the Secrets that a data source names.
workloadOperators:
  grafana-operator:
    serviceAccount: {namespace: grafana-operator, name: grafana-operator}
    rules:
      - apiGroups: [grafana.integreatly.org]
        resources: [grafanadatasources, grafanadatasources/status, grafanadatasources/finalizers]
        verbs: [get, list, watch, update, patch]
      - {apiGroups: [""], resources: [configmaps], verbs: [get]}
    workloads:
      - apiVersion: grafana.integreatly.org/v1beta1
        kind: GrafanaDatasource
        secrets:
          - access: Read
            names: >-
              (has(object.spec.valuesFrom) ? object.spec.valuesFrom : [])
              .filter(value, has(value.valueFrom.secretKeyRef))
              .map(value, value.valueFrom.secretKeyRef.name)
