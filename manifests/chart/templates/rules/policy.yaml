{{- $name := printf "%s-rules" (include "tenure.fullname" .) -}}
{{- $policy := .Files.Get "files/rules.yaml" | fromYaml -}}
# Enforces every profile's rules. It reads them from the namespace, where only Tenure can write them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: tenure.dev/rules, operator: Exists}]
    resourceRules: {{- toYaml $policy.resourceRules | nindent 6 }}
  variables:
    - name: fillsNodeSelector
      expression: {{ include "tenure.fillsNodeSelector" . | quote }}
    {{- toYaml $policy.variables | nindent 4 }}
  validations: {{- toYaml $policy.validations | nindent 4 }}
{{- range $action, $actions := dict "Deny" "Deny" "Warn" "Warn, Audit" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ lower $action }}
  labels: {{- include "tenure.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ $actions }}]
  matchResources:
    namespaceSelector:
      matchLabels: {tenure.dev/rules: {{ $action }}}
{{- end }}
