{{- $pod := dict "root" . "component" "webhook" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.componentMetadata" $pod | nindent 2 }}
spec:
  {{- with .Values.webhook.service.externalName }}
  type: ExternalName
  externalName: {{ quote . }}
  {{- else }}
  selector:
    {{- include "tenure.componentSelector" $pod | nindent 4 }}
  {{- end }}
  ports:
    - {name: https, port: {{ int .Values.webhook.service.port }}, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.componentMetadata" (dict "root" . "component" "metrics") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* An unready replica is the one whose metrics are wanted. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "tenure.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
