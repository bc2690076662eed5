{{- /*
A namespace where rights are granted is created if it is missing, and then belongs to its tenant:
no upgrade or uninstall removes it. `helm template` cannot see the cluster, and so creates none.
*/}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- $names := list }}
{{- range list "shards-rbac.yaml" "webhook-rbac.yaml" }}
  {{- range include (print $.Template.BasePath "/" .) $ | splitList "\n---\n" }}
    {{- $names = append $names (fromYaml . | default dict | dig "metadata" "namespace" "") }}
  {{- end }}
{{- end }}
{{- range without (uniq $names) "" .Release.Namespace }}
{{- if not (lookup "v1" "Namespace" "" .) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- end }}
{{- end }}
