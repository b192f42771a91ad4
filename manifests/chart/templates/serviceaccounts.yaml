{{- range list "webhook" "controller" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenure.componentMetadata" (dict "root" $ "component" .) | nindent 2 }}
{{- end }}
