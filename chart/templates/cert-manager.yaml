{{- if .Values.webhook.certManager.enabled }}
{{- $prefix := include "shardfleet.name" . }}
{{- $issuer := .Values.webhook.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (print $prefix "-ca") }}
# A long-lived CA signs the serving certificate, so a renewal does not change whom to trust.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "shardfleet.metadata" (list $ "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "shardfleet.metadata" (list $ "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $prefix }}-ca
  secretName: {{ $prefix }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $prefix }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "shardfleet.metadata" (list $ "ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $prefix }}-ca}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "shardfleet.metadata" (list $ "webhook") | nindent 2 }}
spec:
  secretName: {{ $prefix }}-webhook-tls
  dnsNames: [{{ $prefix }}-webhook.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ toJson $issuer }}
{{- end }}
