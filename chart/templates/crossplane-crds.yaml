{{- /*
They accept what the providers' own definitions accept. A field that they do not know is kept, so
that the shard can refuse it by name. The status and the columns are those of our own Workspace.
*/}}
{{- if (.Values.crossplane | default dict).installCRDs }}
{{- $ours := first (.Files.Get "crds/workspaces.yaml" | fromYaml).spec.versions }}
{{- $status := deepCopy $ours.schema.openAPIV3Schema.properties.status }}
{{- $_ := set $status.properties.atProvider "x-kubernetes-preserve-unknown-fields" true }}
{{- range $group := include "shardfleet.crossplaneGroups" . | fromJsonArray }}
{{- $namespaced := contains ".m." $group }}
{{- $keyRef := include "shardfleet.crossplaneKeyRef" $namespaced | fromYaml | toJson }}

{{- include "shardfleet.crossplaneCRD" (list $group "Workspace" $namespaced "managed") }}
    selectableFields: {{ toJson $ours.selectableFields }}
    additionalPrinterColumns: {{ toJson $ours.additionalPrinterColumns }}
    schema:
      openAPIV3Schema:
        description: A root module that a shard keeps applied.
        type: object
        required: [spec]
        properties:
          status: {{ toJson $status }}
          spec:
            description: What is wanted.
            type: object
            required: [forProvider]
            x-kubernetes-preserve-unknown-fields: true
            properties:
              forProvider:
                description: The module and its inputs.
                type: object
                required: [source, module]
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  source: {description: Where the module is., type: string, enum: [Inline, Remote, Flux]}
                  module:
                    description: Its text if Inline, its address if Remote, or KIND::NAMESPACE/NAME if Flux.
                    type: string
                  inlineFormat: {description: The syntax of an Inline module., type: string, enum: [HCL, JSON]}
                  entrypoint:
                    description: The root module's directory in what is fetched.
                    type: string
                  vars:
                    description: Variables. varFiles beat them.
                    type: array
                    items:
                      type: object
                      required: [key, value]
                      properties:
                        key: {description: The variable's name., type: string}
                        value: {description: As for -var., type: string}
                  varFiles:
                    description: Files of variables. varmap beats them.
                    type: array
                    items:
                      type: object
                      required: [source]
                      properties:
                        source: {description: Which reference holds the file., type: string, enum: [ConfigMapKey, SecretKey]}
                        format: {description: The file's syntax., type: string, enum: [HCL, JSON], default: HCL}
                        configMapKeyRef: {{ $keyRef }}
                        secretKeyRef: {{ $keyRef }}
                  varmap:
                    description: Variables of any type.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  env:
                    description: The tool's environment.
                    type: array
                    items:
                      type: object
                      required: [name]
                      properties:
                        name: {description: The variable's name., type: string}
                        value: {description: Used in place of a reference., type: string}
                        configMapKeyRef: {{ $keyRef }}
                        secretKeyRef: {{ $keyRef }}
                  {{- range list "init" "plan" "apply" "destroy" }}
                  {{ . }}Args: {description: More arguments for {{ . }}., type: array, items: {type: string}}
                  {{- end }}
                  enable{{ hasPrefix "tf." $group | ternary "Terraform" "Tofu" }}CLILogging:
                    description: Whether the tool's output also goes to the shard's log.
                    type: boolean
                  remotePullPolicy:
                    description: IfNotPresent stays with the first commit that was fetched from an address.
                    type: string
                    enum: [Always, IfNotPresent]
              providerConfigRef:
                description: The config whose credentials and backend it uses.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                default: {name: default{{ if $namespaced }}, kind: ClusterProviderConfig{{ end }}}
                required: [name]
                properties:
                  name: {description: The config's name., type: string}
                  {{- if $namespaced }}
                  kind: {description: Which kind of config it is., type: string, enum: [ClusterProviderConfig, ProviderConfig]}
                  {{- end }}
              writeConnectionSecretToRef:
                description: A Secret for all outputs, sensitive or not.
                type: object
                required: [name{{ if not $namespaced }}, namespace{{ end }}]
                properties:
                  name: {description: The Secret's name., type: string}
                  namespace: {description: Its namespace., type: string}
              managementPolicies:
                description: What may be done to the resources. An empty list pauses the Workspace.
                type: array
                default: ["*"]
                items: {type: string, enum: ["*", Observe, Create, Update, Delete, LateInitialize]}
              {{- if not $namespaced }}
              deletionPolicy:
                description: Orphan leaves the resources when the Workspace is deleted.
                type: string
                enum: [Delete, Orphan]
                default: Delete
              {{- end }}

{{- range $kind := $namespaced | ternary (list "ProviderConfig" "ClusterProviderConfig") (list "ProviderConfig") }}
{{- $local := and $namespaced (eq $kind "ProviderConfig") }}
{{- include "shardfleet.crossplaneCRD" (list $group $kind $local "provider") }}
    schema:
      openAPIV3Schema:
        description: What the Workspaces that name it share.
        type: object
        required: [spec]
        properties:
          status:
            description: Whether it is in use.
            type: object
            properties:
              users: {description: How many Workspaces hold up its deletion., type: integer}
              conditions: {{ toJson $status.properties.conditions }}
          spec:
            description: What is added to each run.
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              configuration: {description: HCL for the root module., type: string}
              backendFile: {description: Settings for the declared backend., type: string}
              pluginCache: {description: False downloads the providers at every run., type: boolean, default: true}
              credentials:
                description: Files beside the root module.
                type: array
                items:
                  type: object
                  required: [filename, source]
                  properties:
                    filename: {description: The file's name., type: string}
                    source: {description: Where its content comes from., type: string, enum: [None, Secret, Environment, Filesystem]}
                    secretRef: {{ include "shardfleet.crossplaneKeyRef" $local | fromYaml | toJson }}
                    env:
                      description: A variable in the shard's environment.
                      type: object
                      required: [name]
                      properties: {name: {description: Its name., type: string}}
                    fs:
                      description: A file in the shard's container.
                      type: object
                      required: [path]
                      properties: {path: {description: Its path., type: string}}
{{- end }}
{{- end }}
{{- end }}
