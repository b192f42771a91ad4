{{- /* Mistakes that span several values, for which a schema's message would not give the remedy. */}}
{{- $tls := .Values.webhook.tls }}
{{- if and (eq $tls.mode "secret") (not (and $tls.secretName $tls.caBundle)) }}
{{- fail "webhook.tls.mode is secret: set webhook.tls.secretName to a kubernetes.io/tls Secret, and webhook.tls.caBundle to the PEM of its CA" }}
{{- end }}
{{- if and (ne $tls.mode "secret") $tls.caBundle }}
{{- fail (printf "webhook.tls.caBundle is set, but in mode %s it is published for you: remove it, or set webhook.tls.mode to secret" $tls.mode) }}
{{- end }}
{{- if and (eq $tls.mode "managed") $tls.secretName }}
{{- fail "webhook.tls.secretName is set, but mode managed does not use it: remove it, or set webhook.tls.mode to secret or certManager" }}
{{- end }}
{{- if eq (int .Values.webhook.port) (int .Values.webhook.metricsPort) }}
{{- fail (printf "webhook.port and webhook.metricsPort are both %d: give each its own" (int .Values.webhook.port)) }}
{{- end }}
{{- $storage := .Values.storage }}
{{- if and $storage.requireIsolation (hasKey $storage "isolationCheckSeconds") (not $storage.isolationCheckSeconds) }}
{{- fail "storage.requireIsolation is true, but storage.isolationCheckSeconds is 0, so no keys would ever be issued: set it to 86400, or turn requireIsolation off" }}
{{- end }}
{{- if and $storage.permissionsBoundary (ne $storage.credentials "iam") }}
{{- fail (printf "storage.permissionsBoundary is set, but with storage.credentials %s there is no IAM user to bound: remove it, or set credentials to iam" $storage.credentials) }}
{{- end }}
{{- if contains ":policy/tenure-" ($storage.permissionsBoundary | default "") }}
{{- fail (printf "storage.permissionsBoundary is %s, and Tenure's keys may change policies called tenure-*: give it another name" $storage.permissionsBoundary) }}
{{- end }}
{{- $providers := include "tenure.providers" . | fromJson }}
{{- range $part, $_ := $providers }}
{{- $name := (index $.Values $part).existingSecret }}
{{- if has $name (values $providers | compact) }}
{{- fail (printf "%s.existingSecret is %s, the name of tenants' credentials, which the controller's token may read in any namespace: give it another name" $part $name) }}
{{- end }}
{{- end }}
{{- /* Only a render that can read the cluster sees this, which helm template cannot. */}}
{{- $installed := lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-config" (include "tenure.fullname" .)) }}
{{- $old := get (dig "data" "config.json" "{}" $installed | fromJson) "installationId" }}
{{- if and $old (ne $old .Values.installationId) (ne $old .Values.abandonInstallationId) }}
{{- range (lookup "v1" "Namespace" "" "").items }}
{{- if eq (dig "metadata" "labels" "tenure.dev/installation" "" .) $old }}
{{- fail (printf "installationId would change from %q to %q, and Tenure would no longer recognise what its tenants have, such as namespace %s: set it back, or to abandon all of that, set abandonInstallationId to %q" $old $.Values.installationId .metadata.name $old) }}
{{- end }}
{{- end }}
{{- end }}
