{{- $pod := dict "root" . "component" "webhook" }}
{{- $webhook := .Values.webhook }}
{{- $managed := eq $webhook.tls.mode "managed" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenure.componentMetadata" $pod | nindent 2 }}
spec:
  replicas: {{ int $webhook.replicas }}
  strategy:
    rollingUpdate:
      {{- if $webhook.hostNetwork }}
      {{- /* A surge pod may find no node with the port free. */}}
      maxUnavailable: 1
      {{- else }}
      maxUnavailable: 0
      {{- end }}
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "tenure.componentSelector" $pod | nindent 6 }}
  template:
    metadata:
      {{- include "tenure.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "tenure.podSpec" $pod | nindent 6 }}
      {{- if $webhook.hostNetwork }}
      hostNetwork: true
      {{- end }}
      terminationGracePeriodSeconds: {{ add $webhook.drainSeconds $webhook.timeoutSeconds 15 }}
      containers:
        - {{ include "tenure.container" $pod | indent 10 | trim }}
          args:
            - --config=/etc/tenure/config/config.json
            - --metrics-addr=[::]:{{ int $webhook.metricsPort }}
            - --log-format={{ .Values.log.format }}
            - --listen-addr=[::]:{{ int $webhook.port }}
            - --drain-seconds={{ int $webhook.drainSeconds }}
            {{- if $managed }}
            - --certificate-lifetime={{ int64 $webhook.tls.certificateLifetimeSeconds }}
            - --ca-lifetime={{ int64 $webhook.tls.caLifetimeSeconds }}
            {{- else }}
            - --tls-dir=/etc/tenure/tls
            {{- end }}
          ports:
            - {name: https, containerPort: {{ int $webhook.port }}}
            - {name: metrics, containerPort: {{ int $webhook.metricsPort }}}
          volumeMounts:
            - {name: config, mountPath: /etc/tenure/config, readOnly: true}
            {{- if not $managed }}
            - {name: tls, mountPath: /etc/tenure/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "tenure.fullname" . }}-config
        {{- if not $managed }}
        - name: tls
          secret:
            secretName: {{ include "tenure.tlsSecretName" . | quote }}
        {{- end }}
