{{- $name := printf "%s-deletion-protection" (include "tenure.fullname" .) -}}
# A tenant's deletionProtection covers its namespace, for cluster admins too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: tenure.dev/deletion-protection, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [DELETE]}
  variables:
    - name: claim
      expression: oldObject.metadata.?annotations[?'tenure.dev/owner'].orValue('').split('/')
  validations:
    # A retained claim has a seventh field. The controller deletes only once the protection is off.
    - expression: size(variables.claim) != 6 || {{ include "tenure.byController" . }}
      reason: Forbidden
      message: the tenant of this namespace has spec.deletionProtection; set it to false first
      messageExpression: >-
        'PlatformTenant ' + variables.claim[4] + ' has spec.deletionProtection, which covers its namespace; '
        + 'set it to false first or, if that tenant is gone, remove the label tenure.dev/deletion-protection'
---
{{ include "tenure.policyBinding" (list . $name) }}
