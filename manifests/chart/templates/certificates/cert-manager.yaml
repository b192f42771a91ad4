{{- if eq .Values.webhook.tls.mode "certManager" }}
{{- $full := include "tenure.fullname" . }}
{{- $tls := .Values.webhook.tls }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "tenure.componentMetadata" (dict "root" . "component" "webhook") | nindent 2 }}
spec:
  secretName: {{ include "tenure.tlsSecretName" . | quote }}
  dnsNames:
    - {{ $full }}-webhook.{{ .Release.Namespace }}.svc
  duration: {{ int64 $tls.certificateLifetimeSeconds }}s
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef:
    {{- $tls.issuerRef | default (dict "name" (printf "%s-issuer" $full)) | toYaml | nindent 4 }}
{{- if not $tls.issuerRef }}
{{- /* A self-signed leaf would change the trust at each renewal, ahead of the pods' volumes. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "tenure.componentMetadata" (dict "root" . "component" "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "tenure.componentMetadata" (dict "root" . "component" "issuer") | nindent 2 }}
spec:
  isCA: true
  commonName: tenure-ca
  secretName: {{ $full }}-issuer
  duration: {{ int64 $tls.caLifetimeSeconds }}s
  {{- /* With the key kept, a renewed CA still verifies the leaves that it signed before. */}}
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef:
    name: {{ $full }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "tenure.componentMetadata" (dict "root" . "component" "issuer") | nindent 2 }}
spec:
  ca:
    secretName: {{ $full }}-issuer
{{- end }}
{{- end }}
