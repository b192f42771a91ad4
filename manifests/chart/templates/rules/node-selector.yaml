{{- with $version := include "tenure.mutatingPolicyVersion" . }}
{{- $name := printf "%s-node-selector" (include "tenure.fullname" $) }}
# Adds what a pod lacks of its profile's requiredNodeSelector. The rules refuse a value that differs.
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" $ | nindent 4 }}
spec:
  # The rules refuse a pod that this has missed.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: {tenure.dev/rules: Deny}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !('tenure.dev/rule-requiredNodeSelector' in namespaceObject.metadata.annotations) ? []
          : (has(object.spec.nodeSelector) ? [] : [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}])
          + namespaceObject.metadata.annotations['tenure.dev/rule-requiredNodeSelector'].split(',')
            .map(pair, pair.split('='))
            .filter(pair, !has(object.spec.nodeSelector) || !(pair[0] in object.spec.nodeSelector))
            .map(pair, JSONPatch{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(pair[0]), value: pair[1]})
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
