{{- $name := printf "%s-guard-namespaces" (include "tenure.fullname" .) -}}
# Only Tenure writes a claim, or changes the labels and annotations that it keeps on a namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # Both subresources accept changes to metadata.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: not-by-tenure
      expression: {{ include "tenure.byStranger" . | quote }}
  variables:
    {{- include "tenure.changedKeys" . | nindent 4 }}
    - name: keptLabels
      expression: variables.oldannotations[?'tenure.dev/managed-labels'].orValue('').split(',')
    - name: keptAnnotations
      expression: variables.oldannotations[?'tenure.dev/managed-annotations'].orValue('').split(',')
    - name: touched
      expression: >-
        variables.changedlabels.filter(key, key.startsWith('tenure.dev/') || key in variables.keptLabels)
        + variables.changedannotations.filter(key, key.startsWith('tenure.dev/') || key in variables.keptAnnotations)
  validations:
    - expression: size(variables.touched) == 0 || {{ include "tenure.mayRestore" . }}
      reason: Forbidden
      message: these labels or annotations are managed by Tenure; change the tenant or its profile instead
      messageExpression: >-
        string(variables.touched[0]) + ' is managed by Tenure; change the tenant or its profile instead'
    - expression: >-
        !('tenure.dev/owner' in variables.oldannotations) || !has(object.metadata.ownerReferences)
        || object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        || {{ include "tenure.mayRestore" . }}
      reason: Forbidden
      message: an ownerReference would let the garbage collector delete a tenant's namespace; leave it out
---
{{ include "tenure.policyBinding" (list . $name) }}
