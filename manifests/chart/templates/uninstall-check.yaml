{{- /* The webhook refuses this ConfigMap while tenants exist, which stops `helm uninstall`. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tenure.fullname" . }}-uninstall-check
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tenure.labels" . | nindent 4 }}
    tenure.dev/uninstall-check: "true"
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
