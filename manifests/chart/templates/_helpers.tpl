{{/*
The prefix of every object's name. Helm allows release names that a Service may not have (long,
dotted, or led by a digit); those are rewritten, with a hash to keep them distinct.
*/}}
{{- define "tenure.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-tenure" .Release.Name) (contains "tenure" .Release.Name) -}}
{{- if regexMatch "^[a-z][-a-z0-9]{0,51}$" $name -}}
{{- $name -}}
{{- else -}}
{{- printf "tenure-%s-%s" (.Release.Name | replace "." "-" | trunc 36) (.Release.Name | sha256sum | trunc 8) -}}
{{- end -}}
{{- end -}}

{{- define "tenure.selectorLabels" -}}
app.kubernetes.io/name: tenure
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tenure.labels" -}}
{{ include "tenure.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "tenure.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{/* The Secret that holds the serving certificate, unless the webhook manages its own. */}}
{{- define "tenure.tlsSecretName" -}}
{{ .Values.webhook.tls.secretName | default (printf "%s-tls" (include "tenure.fullname" .)) }}
{{- end -}}

{{/* The `annotations:` block of both webhook configurations. */}}
{{- define "tenure.webhookAnnotations" -}}
annotations:
  {{- /* AKS would otherwise edit each namespaceSelector, and the next upgrade would conflict. */}}
  admissions.enforcer/disabled: "true"
{{- if eq .Values.webhook.tls.mode "certManager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "tenure.fullname" . }}-webhook
{{- else if eq .Values.webhook.tls.mode "managed" }}
  tenure.dev/managed-ca: "true"
{{- end -}}
{{- end -}}
