{{/* What the Deployments share. Each takes (dict "root" $ "component" "webhook"). */}}

{{- define "tenure.componentSelector" -}}
{{ include "tenure.selectorLabels" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{- define "tenure.componentMetadata" -}}
name: {{ include "tenure.fullname" .root }}-{{ .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "tenure.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{- define "tenure.podMetadata" -}}
{{- $values := get .root.Values .component -}}
{{- $labels := include "tenure.componentSelector" . | fromYaml -}}
{{- $config := include (print .root.Template.BasePath "/config.yaml") .root | sha256sum -}}
labels:
  {{- merge $labels $values.podLabels | toYaml | nindent 2 }}
annotations:
  {{- merge (dict "checksum/config" $config) $values.podAnnotations | toYaml | nindent 2 }}
{{- end -}}

{{- define "tenure.podSpec" -}}
{{- $values := get .root.Values .component -}}
serviceAccountName: {{ include "tenure.fullname" .root }}-{{ .component }}
enableServiceLinks: false
securityContext:
  {{- /* The image names a numeric user, and OpenShift refuses a pod that picks its own. */}}
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
topologySpreadConstraints:
{{- if $values.topologySpreadConstraints }}
  {{- toYaml $values.topologySpreadConstraints | nindent 2 }}
{{- else }}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "tenure.componentSelector" $ | nindent 8 }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* Also takes "command", and "env" as YAML. */}}
{{- define "tenure.container" -}}
{{- $values := get .root.Values .component -}}
name: {{ .component }}
image: {{ include "tenure.image" .root | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
command: [{{ .command | default (printf "tenure-%s" .component) }}]
env:
  - name: RUST_LOG
    value: {{ .root.Values.log.level | quote }}
  - name: POD_NAME
    valueFrom:
      fieldRef:
        fieldPath: metadata.name
  {{- with .env }}
  {{- . | nindent 2 }}
  {{- end }}
  {{- with $values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 10
  timeoutSeconds: 5
resources:
  {{- toYaml $values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}
