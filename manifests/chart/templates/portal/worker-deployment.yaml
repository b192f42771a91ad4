{{- if (.Values.worker).enabled }}
{{- include "tenure.checkPortal" . }}
{{- $pod := dict "root" . "component" "worker" "command" "tenure-lifecycle, worker" "env" (include "tenure.registryEnv" .) }}
{{- $worker := .Values.worker }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenure.componentMetadata" $pod | nindent 2 }}
spec:
  replicas: {{ int $worker.replicas }}
  selector:
    matchLabels:
      {{- include "tenure.componentSelector" $pod | nindent 6 }}
  template:
    metadata:
      {{- include "tenure.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "tenure.podSpec" $pod | nindent 6 }}
      containers:
        - {{ include "tenure.container" $pod | indent 10 | trim }}
          args:
            - --config=/etc/tenure/config/config.json
            - --metrics-addr=[::]:{{ int $worker.metricsPort }}
            - --log-format={{ .Values.log.format }}
          ports:
            - {name: metrics, containerPort: {{ int $worker.metricsPort }}}
          volumeMounts:
            - {name: config, mountPath: /etc/tenure/config, readOnly: true}
            - {name: registry, mountPath: /etc/tenure/registry, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "tenure.fullname" . }}-config
        - {{ include "tenure.registryVolume" . | indent 10 | trim }}
{{- end }}
