{{- if (.Values.portal).enabled }}
{{- $name := include "tenure.fullname" . }}
# The portal asks RBAC about the person before each call, so people get only what both may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-portal
  labels: {{- include "tenure.labels" . | nindent 4 }}
rules:
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [tenure.dev]
    resources: [platformtenants, retainedtenants]
    verbs: [get, list, watch]
  # For dry runs, to which the guard below confines them.
  - apiGroups: [tenure.dev]
    resources: [platformtenants]
    verbs: [create, patch, delete, adopt]
  - apiGroups: [tenure.dev]
    resources: [tenantprofiles, namespacerequests, namespacetenants]
    verbs: [get, list]
  {{- if .Values.openbao.enabled }}
  - apiGroups: [openbao.org]
    resources: [openbaotenants]
    verbs: [get, list]
  {{- end }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [resourcequotas, limitranges]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims{{ if include "tenure.canSuspend" . | eq "true" }}, pods{{ end }}]
    verbs: [list]
  {{- range include "tenure.workloadResources" . | fromJsonArray }}
  - apiGroups: [{{ toJson .group }}]
    resources: [{{ toJson .resource }}]
    verbs: [list]
  {{- end }}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
---
{{ include "tenure.boundAccount" (dict "root" . "component" "portal") }}
---
# RBAC cannot tell a dry run from a write.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-guard-portal
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tenure.dev], apiVersions: ["*"], resources: [platformtenants], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: by-the-portal
      expression: {{ printf "request.userInfo.username == 'system:serviceaccount:%s:%s-portal'" .Release.Namespace $name | quote }}
  validations:
    - expression: request.?dryRun.orValue(false)
      reason: Forbidden
      message: the portal makes only dry runs; its changes go through the registry and the worker
---
{{ include "tenure.policyBinding" (list . (printf "%s-guard-portal" $name)) }}
{{- end }}
