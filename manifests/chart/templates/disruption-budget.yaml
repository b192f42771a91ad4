{{- if and .Values.webhook.podDisruptionBudget.enabled (gt (int .Values.webhook.replicas) 1) }}
{{- $pod := dict "root" . "component" "webhook" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tenure.componentMetadata" $pod | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tenure.componentSelector" $pod | nindent 6 }}
{{- end }}
