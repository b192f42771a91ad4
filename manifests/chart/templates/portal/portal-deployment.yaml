{{- if (.Values.portal).enabled }}
{{- include "tenure.checkPortal" . }}
{{- $pod := dict "root" . "component" "portal" }}
{{- $portal := .Values.portal }}
{{- /* Without a worker, a stored request would never be carried out. */}}
{{- $writes := (.Values.worker).enabled }}
{{- if $writes }}{{ $_ := set $pod "env" (include "tenure.registryEnv" .) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenure.componentMetadata" $pod | nindent 2 }}
spec:
  replicas: {{ int $portal.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "tenure.componentSelector" $pod | nindent 6 }}
  template:
    metadata:
      {{- include "tenure.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "tenure.podSpec" $pod | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $portal.drainSeconds 30 }}
      containers:
        - {{ include "tenure.container" $pod | indent 10 | trim }}
          args:
            - --config=/etc/tenure/config/config.json
            - --metrics-addr=[::]:{{ int $portal.metricsPort }}
            - --log-format={{ .Values.log.format }}
            - --listen-addr=[::]:{{ int $portal.port }}
            - --drain-seconds={{ int $portal.drainSeconds }}
            - --requests-per-minute={{ int $portal.requestsPerMinute }}
            - {{ print "--url=" (trimSuffix "/" $portal.url) | quote }}
            - --oidc-dir=/etc/tenure/oidc
            - {{ print "--oidc-client-id=" $portal.oidc.clientId | quote }}
            {{- range $portal.oidc.audiences }}
            - {{ print "--oidc-audience=" . | quote }}
            {{- end }}
            - {{ print "--oidc-username-claim=" $portal.oidc.usernameClaim | quote }}
            - {{ print "--oidc-username-prefix=" $portal.oidc.usernamePrefix | quote }}
            - {{ print "--oidc-groups-claim=" $portal.oidc.groupsClaim | quote }}
            - {{ print "--kubeconfig-client-id=" $portal.kubeconfig.clientId | quote }}
            {{- with $portal.kubeconfig.server }}
            - {{ print "--kubeconfig-server=" . | quote }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ int $portal.port }}}
            - {name: metrics, containerPort: {{ int $portal.metricsPort }}}
          volumeMounts:
            - {name: config, mountPath: /etc/tenure/config, readOnly: true}
            - {name: oidc, mountPath: /etc/tenure/oidc, readOnly: true}
            {{- if $writes }}
            - {name: registry, mountPath: /etc/tenure/registry, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "tenure.fullname" . }}-config
        - name: oidc
          secret:
            secretName: {{ quote $portal.oidc.existingSecret }}
        {{- if $writes }}
        - {{ include "tenure.registryVolume" . | indent 10 | trim }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.componentMetadata" $pod | nindent 2 }}
spec:
  selector:
    {{- include "tenure.componentSelector" $pod | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
