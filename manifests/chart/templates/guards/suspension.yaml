{{- if include "tenure.canSuspend" . | eq "true" }}
{{- $name := printf "%s-guard-suspension" (include "tenure.fullname" .) }}
# Confines the rights that suspension.enabled gives the controller.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
      {{- range $group, $resources := include "tenure.wokenResources" . | fromJson }}
      - apiGroups: [{{ toJson $group }}]
        apiVersions: [v1]
        resources: [{{ join "/status, " $resources }}/status]
        operations: [UPDATE]
      {{- end }}
  matchConditions:
    - name: by-the-controller
      expression: {{ include "tenure.byController" . | quote }}
  variables:
    {{- include "tenure.changedKeys" . | nindent 4 }}
    # The controller's other guard lets it label no protected namespace.
    - name: stage
      expression: >-
        namespaceObject.metadata.?annotations[?'tenure.dev/owner'].orValue('').matches('^v1/[^/]+/PlatformTenant//[^/]+/[^/]+$')
        ? namespaceObject.metadata.?labels[?'tenure.dev/suspension'].orValue('') : ''
  validations:
    - expression: request.operation != 'DELETE' || variables.stage == 'suspended'
      reason: Forbidden
      message: Tenure deletes pods only in the namespaces of a suspended tenant
    - expression: >-
        request.operation != 'UPDATE' || (variables.stage == 'resuming'
          && size(variables.changedlabels) == 0 && variables.changedannotations.all(key, key == 'tenure.dev/resumed-at')
          && object.metadata.?finalizers == oldObject.metadata.?finalizers
          && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
          && dyn(object).?status == dyn(oldObject).?status)
      reason: Forbidden
      message: on a workload, Tenure sets only the annotation tenure.dev/resumed-at, while its tenant is being resumed
---
{{ include "tenure.policyBinding" (list . $name) }}
{{- end }}
