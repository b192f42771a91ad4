{{- $pod := dict "root" . "component" "controller" }}
{{- $controller := .Values.controller }}
{{- $secrets := dict }}
{{- range $name, $_ := include "tenure.providers" . | fromJson }}
{{- $provider := get $.Values $name }}
{{- if and $provider.enabled $provider.existingSecret }}
{{- $_ := set $secrets $name $provider.existingSecret }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenure.componentMetadata" $pod | nindent 2 }}
spec:
  replicas: {{ int $controller.replicas }}
  selector:
    matchLabels:
      {{- include "tenure.componentSelector" $pod | nindent 6 }}
  template:
    metadata:
      {{- include "tenure.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "tenure.podSpec" $pod | nindent 6 }}
      containers:
        - {{ include "tenure.container" $pod | indent 10 | trim }}
          args:
            - --config=/etc/tenure/config/config.json
            - --metrics-addr=[::]:{{ int $controller.metricsPort }}
            - --log-format={{ .Values.log.format }}
            - --providers-dir=/etc/tenure/providers
            - --lease-seconds={{ int $controller.leaseSeconds }}
            - --stuck-after-seconds={{ int $controller.stuckAfterSeconds }}
          ports:
            - {name: metrics, containerPort: {{ int $controller.metricsPort }}}
          volumeMounts:
            - {name: config, mountPath: /etc/tenure/config, readOnly: true}
            {{- range $name, $_ := $secrets }}
            - {name: {{ $name }}, mountPath: /etc/tenure/providers/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "tenure.fullname" . }}-config
        {{- range $name, $secret := $secrets }}
        - name: {{ $name }}
          secret:
            secretName: {{ quote $secret }}
            {{- /* Its absence then degrades one provider, where it would keep the pod from starting. */}}
            optional: true
        {{- end }}
