{{- if include "tenure.canSuspend" . | eq "true" }}
{{- $name := printf "%s-suspension" (include "tenure.fullname" .) }}
# Nothing starts in a suspended namespace, whoever asks, and while Tenure is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {tenure.dev/suspension: suspended}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}
      # The controller may create no pod, and tries the ban with this.
      - {apiGroups: [""], apiVersions: [v1], resources: [events], resourceNames: [tenure-suspension-probe], operations: [CREATE]}
  validations:
    - expression: "false"
      reason: Forbidden
      message: "Suspended: this namespace's tenant is suspended, so no Pod or Job can start; ask a platform admin to resume it"
---
{{ include "tenure.policyBinding" (list . $name) }}
---
# An Event is gone within the hour. This reaches whoever deploys.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-notice
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: tenure.dev/suspension, operator: In, values: [soon, suspended]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: not-by-kubernetes
      expression: "!request.userInfo.username.matches('^system:(kube-controller-manager$|serviceaccount:kube-system:)')"
  variables:
    - name: stage
      expression: namespaceObject.metadata.?labels[?'tenure.dev/suspension'].orValue('')
  validations:
    - expression: variables.stage != 'soon'
      message: "SuspensionSoon: this namespace's tenant will soon be suspended, and its pods deleted"
      messageExpression: >-
        "SuspensionSoon: this namespace's tenant will be suspended at " + namespaceObject.metadata.annotations['tenure.dev/suspension-time']
        + ', and its pods deleted; a platform admin can move that date'
    - expression: variables.stage != 'suspended' || request.resource.resource in ['pods', 'jobs']
      message: "Suspended: this namespace's tenant is suspended, so this runs nothing until it is resumed"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-notice
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-notice
  validationActions: [Warn]
{{- end }}
