{{- /*
A busy API server queues all service accounts' requests together. This gives the fleet's Leases
the priority of Kubernetes' own, so that a flood of other requests cannot cost a term.
*/}}
{{- with .Values.flowSchema }}
{{- if .enabled }}
{{- $prefix := include "shardfleet.name" $ }}
{{- $accounts := list (print $prefix "-webhook") }}
{{- range include "shardfleet.shards" $ | fromJsonArray }}
  {{- $accounts = append $accounts .account | uniq }}
{{- end }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $prefix }}-leases
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: {{ .priorityLevel | default "leader-election" | quote }}
  matchingPrecedence: {{ .matchingPrecedence | default 250 | int }}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    {{- range $accounts }}
    - kind: ServiceAccount
      serviceAccount: {namespace: {{ quote $.Release.Namespace }}, name: {{ quote . }}}
    {{- end }}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      namespaces: [{{ quote $.Release.Namespace }}]
      verbs: ["*"]
{{- end }}
{{- end }}
