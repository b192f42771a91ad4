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
{{- range $value, $name := include "tenure.portalSecrets" . | fromJson }}
{{- if has $name (values $providers | compact) }}
{{- fail (printf "%s is %s, the name of tenants' credentials, which the controller's token may read in any namespace: give it another name" $value $name) }}
{{- end }}
{{- end }}
{{- $metricLabels := dict }}
{{- range (.Values.usage).tenantLabels }}
{{- $name := printf "label_%s" (regexReplaceAll "[^A-Za-z0-9]" . "_") }}
{{- if hasKey $metricLabels $name }}
{{- fail (printf "usage.tenantLabels: %q and %q both become %s; remove one" (get $metricLabels $name) . $name) }}
{{- end }}
{{- $_ := set $metricLabels $name . }}
{{- end }}
{{- range .Values.ownerSecretAnnotations }}
{{- if regexMatch "(^|[.])(tenure[.]dev|kubernetes[.]io)/" . }}
{{- fail (printf "ownerSecretAnnotations: %q means something to Tenure or Kubernetes; remove it" .) }}
{{- end }}
{{- end }}
{{- /* The controller writes the default profile later, when a refusal would reach only its log. */}}
{{- if .Values.defaultProfile.enabled }}
{{- $profile := .Values.defaultProfile.spec | default dict }}
{{- with $profile.deletionGracePeriod }}
{{- if not (regexMatch "^([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$" .) }}
{{- fail (printf "defaultProfile.spec.deletionGracePeriod: %q is not a duration; write hours, minutes and seconds, like 168h for a week" .) }}
{{- end }}
{{- end }}
{{- $amounts := dict "quota.hard" (dig "quota" "hard" dict $profile) "quotaCeiling" $profile.quotaCeiling }}
{{- $_ := set $amounts "storage" (pick ($profile.storage | default dict) "maxSize" "maxSizeCeiling") }}
{{- range $i, $limit := dig "limitRange" "limits" list $profile }}
{{- range $bound, $map := omit $limit "type" }}{{ $_ := set $amounts (printf "limitRange.limits[%d].%s" $i $bound) $map }}{{ end }}
{{- end }}
{{- range $field, $map := $amounts }}
{{- range $key, $amount := $map }}
{{- $pattern := ternary "^\\+?([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$" "^[0-9]+$" (kindIs "string" $amount) }}
{{- if not (regexMatch $pattern (toJson $amount | trimAll "\"")) }}
{{- fail (printf "defaultProfile.spec.%s[%s]: %s is not a quantity; write zero or more, like 4, 500m or 8Gi, and put a fraction in quotes" $field $key (toJson $amount)) }}
{{- end }}
{{- end }}
{{- end }}
{{- if not (has ($profile.ownerClusterRole | default (first .Values.ownerClusterRoles)) .Values.ownerClusterRoles) }}
{{- fail (printf "defaultProfile.spec.ownerClusterRole: %q is not in ownerClusterRoles; add it there" $profile.ownerClusterRole) }}
{{- end }}
{{- range $profile.workloadOperators }}
{{- if not (hasKey (include "tenure.operators" $ | fromJson) .) }}
{{- fail (printf "defaultProfile.spec.workloadOperators: %q is not in workloadOperators; add it there" .) }}
{{- end }}
{{- end }}
{{- range $profile.sharedSecrets }}
{{- if not (has . (include "tenure.sharedSecrets" $ | fromJson).sources) }}
{{- fail (printf "defaultProfile.spec.sharedSecrets: %q is not in sharedSecrets; add it there" .) }}
{{- end }}
{{- end }}
{{- $kinds := list }}
{{- range .Values.objectKinds }}{{ $kinds = append $kinds (pick . "apiVersion" "kind") }}{{ end }}
{{- range $i, $object := $profile.objects }}
{{- if not (has (pick . "apiVersion" "kind") $kinds) }}
{{- fail (printf "defaultProfile.spec.objects[%d]: %s is not in objectKinds; add it there" $i (pick . "apiVersion" "kind" | toJson)) }}
{{- end }}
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
