{{- $name := include "tenure.fullname" . }}
{{- range $role, $verbs := dict "admin" "create, delete, deletecollection, get, list, patch, update, watch" "view" "get, list, watch" }}
---
# Aggregated into `{{ $role }}`, so that it reaches a namespace's people with no further binding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-namespacetenant-{{ $role }}
  labels:
    {{- include "tenure.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [tenure.dev]
    resources: [namespacetenants, namespacerequests]
    verbs: [{{ $verbs }}]
  {{- if $.Values.openbao.enabled }}
  - apiGroups: [openbao.org]
    resources: [openbaotenants]
    verbs: [{{ $verbs }}]
  {{- end }}
{{- end }}
---
# The next three are for an admin to bind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-platform-admin
  labels: {{- include "tenure.labels" . | nindent 4 }}
rules:
  - apiGroups: [tenure.dev]
    resources: [platformtenants, retainedtenants, tenantprofiles, namespacerequests]
    verbs: [create, delete, deletecollection, get, list, patch, update, watch]
{{- range list "adopt" "restore" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "tenure.labels" $ | nindent 4 }}
rules:
  - apiGroups: [tenure.dev]
    resources: [platformtenants]
    verbs: [{{ . }}]
{{- end }}
