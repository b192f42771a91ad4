{{- if .Values.database.enabled }}
{{- $name := printf "%s-database" (include "tenure.fullname" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Values.database.namespace | quote }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
rules:
- apiGroups: [postgresql.cnpg.io]
  resources: [databases, databaseroles]
  verbs: [get, list, watch, create, patch, delete]
# The superuser's Secret is here too. No get, list or watch; and no patch, whose reply is a read.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Values.database.namespace | quote }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- kind: ServiceAccount
  name: {{ include "tenure.fullname" . }}-controller
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
