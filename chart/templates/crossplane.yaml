{{- /* What Crossplane's kinds need in order to outlast the provider that installed them. */}}
{{- with $groups := include "shardfleet.crossplaneGroups" . | fromJsonArray }}
{{- $prefix := include "shardfleet.name" $ }}
{{- $plurals := list "workspaces" "providerconfigs" "clusterproviderconfigs" }}

{{- /* Compositions create these kinds, by rights that Crossplane gives itself only for a provider. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}:compositions
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
    rbac.crossplane.io/aggregate-to-crossplane: "true"
rules:
- apiGroups: {{ toJson $groups }}
  resources: {{ toJson $plurals }}
  verbs: [get, list, watch, create, update, patch, delete]

{{- if dig "protectCRDs" true $.Values.crossplane }}
{{- $name := printf "%s.%s.crossplane-crds" $prefix $.Release.Namespace }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [apiextensions.k8s.io]
      apiVersions: ["*"]
      resources: [customresourcedefinitions]
      operations: [DELETE]
  validations:
  - expression: '!(oldObject.spec.group in {{ toJson $groups }} && oldObject.spec.names.plural in {{ toJson $plurals }})'
    reason: Forbidden
    message: >-
      deleting this CRD would delete all its objects, which shardfleet serves; if that is meant, set
      crossplane.protectCRDs to false in the release {{ $.Release.Name }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
