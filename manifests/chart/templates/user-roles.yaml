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
  # The rest is what `kubectl tenure` reads.
  - apiGroups: [tenure.dev]
    resources: [namespacetenants]
    verbs: [get, list]
  {{- if .Values.openbao.enabled }}
  - apiGroups: [openbao.org]
    resources: [openbaotenants]
    verbs: [get, list]
  {{- end }}
  - apiGroups: [""]
    resources: [namespaces, resourcequotas, limitranges]
    verbs: [get, list]
  {{- if include "tenure.canSuspend" . | eq "true" }}
  - apiGroups: [""]
    resources: [pods]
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
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get]
  # A ClusterRole cannot name the install's namespace, so these are limited by name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-config, {{ $name }}-store-isolation]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}-controller]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ $name }}-webhook]
    verbs: [get]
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
