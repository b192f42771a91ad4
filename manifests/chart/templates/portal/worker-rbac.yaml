{{- if (.Values.worker).enabled }}
{{- $name := include "tenure.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-worker
  labels: {{- include "tenure.labels" . | nindent 4 }}
rules:
  # A restore and a purge adopt what was retained. The portal asks whether the person may adopt.
  - apiGroups: [tenure.dev]
    resources: [platformtenants]
    verbs: [get, list, watch, create, patch, delete, adopt]
  - apiGroups: [tenure.dev]
    resources: [retainedtenants]
    verbs: [get, list, create, patch]
  - apiGroups: [tenure.dev]
    resources: [tenantprofiles]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # A RetainedTenant names the bindings that outlive its tenant.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list]
---
{{ include "tenure.boundAccount" (dict "root" . "component" "worker") }}
{{- if .Values.database.enabled }}
---
# A restore calls off a drop that CloudNativePG has been asked for.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-worker
  namespace: {{ .Values.database.namespace | quote }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
rules:
  - apiGroups: [postgresql.cnpg.io]
    resources: [databases, databaseroles]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-worker
  namespace: {{ .Values.database.namespace | quote }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-worker}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-worker, namespace: {{ toJson .Release.Namespace }}}
---
# Any other patch could make a role a superuser.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-guard-worker
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [postgresql.cnpg.io], apiVersions: ["*"], resources: [databases, databaseroles], operations: [UPDATE]}
  matchConditions:
    - name: by-the-worker
      expression: {{ printf "request.userInfo.username == 'system:serviceaccount:%s:%s-worker'" .Release.Namespace $name | quote }}
  variables:
    {{- include "tenure.changedKeys" . | nindent 4 }}
    - name: spec
      expression: dyn(object).spec
    - name: oldSpec
      expression: dyn(oldObject).spec
  validations:
    - expression: >-
        variables.oldannotations[?'tenure.dev/owner'].orValue('').startsWith('v1/{{ .Values.installationId }}/')
        && size(variables.changedlabels) + size(variables.changedannotations) == 0
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.oldSpec.all(field, field in variables.spec)
        && variables.spec.all(field, field in ['databaseReclaimPolicy', 'databaseRoleReclaimPolicy']
          ? variables.spec[field] == 'retain'
          : field in variables.oldSpec && variables.spec[field] == variables.oldSpec[field])
      reason: Forbidden
      message: the worker only sets the reclaim policy of a tenant's database or role to retain
---
{{ include "tenure.policyBinding" (list . (printf "%s-guard-worker" $name)) }}
{{- end }}
{{- end }}
