{{- $name := printf "%s-guard-objects" (include "tenure.fullname" .) -}}
# Only Tenure edits the objects that bear its label, or gives an object that label.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: tenure.dev/installation, operator: Exists}]
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [resourcequotas, resourcequotas/status, limitranges, secrets]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        resources: [networkpolicies]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [roles, rolebindings]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: not-by-tenure
      expression: {{ include "tenure.byStranger" . | quote }}
    # A status write can change metadata too.
    - name: more-than-usage
      expression: >-
        request.?subResource.orValue('') != 'status' || object.metadata.?labels != oldObject.metadata.?labels
        || object.metadata.?annotations != oldObject.metadata.?annotations
  validations:
    # The garbage collector removes the finalizer of a foreground deletion; a storage migration
    # rewrites an object unchanged.
    - expression: >-
        (request.operation == 'DELETE' && has(namespaceObject.metadata.deletionTimestamp))
        || (request.operation == 'UPDATE' && (dyn(object) == dyn(oldObject)
          || request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector'))
        || {{ include "tenure.mayRestore" . }}
      reason: Forbidden
      message: objects labelled tenure.dev/installation are managed by Tenure; change the tenant or its profile instead
---
{{ include "tenure.policyBinding" (list . $name) }}
