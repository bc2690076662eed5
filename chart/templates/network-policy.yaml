{{- /* Takes (list $ SUFFIX COMPONENTS SPEC). */}}
{{- define "shardfleet.networkPolicy" }}
{{- $ := first . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "shardfleet.metadata" (list $ (index . 1)) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "shardfleet.selector" $ | nindent 6 }}
    matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: {{ index . 2 | toJson }}}
  {{- last . | toYaml | nindent 2 }}
{{- end }}

{{- define "shardfleet.defaultEgress" }}
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
# By port, since no peer names the API server on every network.
- ports: [{port: 443, protocol: TCP}, {port: 6443, protocol: TCP}]
# Any port on the internet. The rest holds other tenants' pods and the node's metadata service.
- to:
  - ipBlock:
      cidr: 0.0.0.0/0
      except: [10.0.0.0/8, 100.64.0.0/10, 168.63.129.16/32, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
{{- end }}

{{- /* Where a module may connect to, from a shard or from a run's pod. Takes networkPolicy. JSON. */}}
{{- define "shardfleet.moduleEgress" }}
{{- concat (.egress | default (include "shardfleet.defaultEgress" . | fromYamlArray)) (.extraEgress | default list) | toJson }}
{{- end }}

{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $own := include "shardfleet.selector" $ | fromYaml }}
{{- $metrics := dict "ports" (list (dict "port" "metrics")) }}
{{- with .metricsFrom }}{{ $_ := set $metrics "from" . }}{{ end }}
{{- $admission := dict "ports" (list (dict "port" "admission")) }}
{{- $shards := dict "podSelector" (dict "matchLabels" (merge (dict "app.kubernetes.io/component" "shard") $own)) }}
{{- $hooks := dict "podSelector" (dict "matchLabels" (merge (dict "app.kubernetes.io/component" "hook") $own)) }}
{{- $egress := append (include "shardfleet.moduleEgress" . | fromJsonArray) (dict "to" (list $hooks)) }}

{{- include "shardfleet.networkPolicy" (list $ "shards" (list "shard") (dict "policyTypes" (list "Ingress" "Egress") "ingress" (list $metrics) "egress" $egress)) }}
{{- include "shardfleet.networkPolicy" (list $ "webhook" (list "webhook" "keeper" "stop") (dict "policyTypes" (list "Ingress") "ingress" (list $metrics $admission))) }}
{{- include "shardfleet.networkPolicy" (list $ "hooks" (list "hook") (dict "policyTypes" (list "Ingress") "ingress" (list (dict "from" (list $shards))))) }}
{{- end }}
{{- end }}
