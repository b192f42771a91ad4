{{/* The portal and the worker. A release that was upgraded with --reuse-values may have none of their values. */}}

{{/* By value, the Secrets that hold their credentials. */}}
{{- define "tenure.portalSecrets" -}}
{{- dict "portal.oidc.existingSecret" ((.Values.portal).oidc).existingSecret "registry.existingSecret" (.Values.registry).existingSecret "temporal.existingSecret" (.Values.temporal).existingSecret | toJson -}}
{{- end -}}

{{/* Their part of checks.yaml, which Helm renders too late to keep a Deployment from meeting a missing value. */}}
{{- define "tenure.checkPortal" -}}
{{- $portal := .Values.portal | default dict -}}
{{- $worker := .Values.worker | default dict -}}
{{- range $name, $values := dict "portal" $portal "worker" $worker -}}
  {{- if and $values.enabled (not (hasKey $values "podLabels")) -}}
    {{- fail (printf "%s.enabled is true, but its other values lack their defaults, which --reuse-values does not bring to an older release: use --reset-then-reuse-values" $name) -}}
  {{- end -}}
{{- end -}}
{{- if $portal.enabled -}}
  {{- if not .Values.identity.enabled -}}
    {{- fail "portal.enabled is true, and people sign in with Keycloak: set identity.enabled, with its url and realm" -}}
  {{- end -}}
  {{- if not (regexMatch "^(https://[^/?#@]+|http://(localhost|127[.]0[.]0[.]1|\\[::1\\])(:[0-9]+)?)/?$" $portal.url) -}}
    {{- fail (printf "portal.url is %q: set it to where browsers reach the portal, such as https://tenure.example, with no path; http is only for localhost" $portal.url) -}}
  {{- end -}}
  {{- if not $portal.oidc.existingSecret -}}
    {{- fail (printf "portal.enabled is true: set portal.oidc.existingSecret to a Secret with the clientSecret of Keycloak's client %s" $portal.oidc.clientId) -}}
  {{- end -}}
  {{- if eq (int $portal.port) (int $portal.metricsPort) -}}
    {{- fail (printf "portal.port and portal.metricsPort are both %d: give each its own" (int $portal.port)) -}}
  {{- end -}}
{{- end -}}
{{- if $worker.enabled -}}
  {{- if not (.Values.registry).existingSecret -}}
    {{- fail "worker.enabled is true: set registry.existingSecret to a Secret whose key url is that of a PostgreSQL database" -}}
  {{- end -}}
  {{- if not (.Values.temporal).address -}}
    {{- fail "worker.enabled is true: set temporal.address to the HOST:PORT of Temporal's frontend" -}}
  {{- end -}}
  {{- if and .Values.temporal.existingSecret (not .Values.temporal.tls) -}}
    {{- fail "temporal.existingSecret is set, but temporal.tls is false, so an API key would be sent in the clear: set temporal.tls to true" -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* How both reach the registry and Temporal. */}}
{{- define "tenure.registryEnv" -}}
- name: REGISTRY_URL
  valueFrom:
    secretKeyRef: {name: {{ quote .Values.registry.existingSecret }}, key: url}
- name: REGISTRY_NAME
  value: {{ quote .Values.registry.name }}
- name: TEMPORAL_ADDRESS
  value: {{ quote .Values.temporal.address }}
- name: TEMPORAL_NAMESPACE
  value: {{ quote .Values.temporal.namespace }}
- name: TEMPORAL_TLS
  value: {{ quote .Values.temporal.tls }}
{{- with $secret := .Values.temporal.existingSecret }}
{{- range $variable, $key := dict "API_KEY" "apiKey" "TLS_SERVER_CA_CERT_DATA" "ca.crt" "TLS_CLIENT_CERT_DATA" "tls.crt" "TLS_CLIENT_KEY_DATA" "tls.key" }}
- name: TEMPORAL_{{ $variable }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: {{ $key }}, optional: true}
{{- end }}
{{- end }}
{{- end -}}

{{- define "tenure.registryVolume" -}}
name: registry
secret:
  secretName: {{ quote .Values.registry.existingSecret }}
  items: [{key: ca.crt, path: ca.crt}]
  optional: true
{{- end -}}

{{/* A ServiceAccount, bound to the ClusterRole of its name. Takes (dict "root" $ "component" "portal"). */}}
{{- define "tenure.boundAccount" -}}
{{- $name := printf "%s-%s" (include "tenure.fullname" .root) .component -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenure.componentMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ toJson .root.Release.Namespace }}}
{{- end -}}
