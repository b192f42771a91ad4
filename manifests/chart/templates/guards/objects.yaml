{{- $name := printf "%s-guard-objects" (include "tenure.fullname" .) -}}
{{- $annotations := .Values.ownerSecretAnnotations | default list -}}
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
      {{- range include "tenure.objectKinds" . | fromJsonArray }}
      - apiGroups: [{{ toJson .group }}]
        apiVersions: ["*"]
        resources: [{{ toJson .resource }}]
        operations: [CREATE, UPDATE, DELETE]
      {{- end }}
  matchConditions:
    - name: not-by-tenure
      expression: {{ include "tenure.byStranger" . | quote }}
    # A status write can change metadata too.
    - name: more-than-usage
      expression: >-
        request.?subResource.orValue('') != 'status' || object.metadata.?labels != oldObject.metadata.?labels
        || object.metadata.?annotations != oldObject.metadata.?annotations
  variables:
    {{- include "tenure.changedKeys" . | nindent 4 }}
    - name: isSecret
      expression: request.resource.group == '' && request.resource.resource == 'secrets'
    - name: keepsMarks
      expression: >-
        request.operation == 'UPDATE' && size(variables.changedlabels) == 0
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    - name: annotatesSecret
      expression: >-
        variables.isSecret && variables.keepsMarks
        && variables.changedannotations.all(key, key in {{ toJson $annotations }})
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && dyn(object).?data == dyn(oldObject).?data && dyn(object).?immutable == dyn(oldObject).?immutable
    # The operator of a profile's custom resource may need a finalizer on it. The generation covers the rest.
    - name: finalizesCustomResource
      expression: >-
        variables.keepsMarks && size(variables.changedannotations) == 0
        && 'tenure.dev/profile-object' in variables.labels
        && !(request.resource.group in ['', 'networking.k8s.io', 'policy', 'autoscaling', 'resource.k8s.io'])
        && has(object.metadata.generation) && object.metadata.generation == oldObject.metadata.generation
  validations:
    # The garbage collector removes the finalizer of a foreground deletion; a storage migration
    # rewrites an object unchanged.
    - expression: >-
        (request.operation == 'DELETE' && has(namespaceObject.metadata.deletionTimestamp))
        || (request.operation == 'UPDATE' && (dyn(object) == dyn(oldObject)
          || request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector'))
        || variables.annotatesSecret || variables.finalizesCustomResource
        || {{ include "tenure.mayRestore" . }}
      reason: Forbidden
      message: objects labelled tenure.dev/installation are managed by Tenure; change the tenant or its profile instead
      messageExpression: >-
        !variables.isSecret || request.operation != 'UPDATE'
        ? 'objects labelled tenure.dev/installation are managed by Tenure; change the tenant or its profile instead'
        : 'this Secret is managed by Tenure, and you may set only the annotations in the chart value ownerSecretAnnotations: '
        + {{ join ", " $annotations | default "none" | toJson }}
---
{{ include "tenure.policyBinding" (list . $name) }}
