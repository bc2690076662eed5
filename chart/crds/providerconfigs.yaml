apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerconfigs.shardfleet.io
  # Without their ProviderConfigs, Workspaces can be neither applied nor destroyed.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: shardfleet.io
  scope: Namespaced
  names:
    kind: ProviderConfig
    listKind: ProviderConfigList
    plural: providerconfigs
    singular: providerconfig
    categories: [shardfleet]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: Configuration and credentials that Workspaces of one namespace share.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What each Workspace that uses it is given.
            type: object
            properties:
              configuration:
                description: HCL that is added to the root module, such as provider blocks.
                type: string
              backendFile:
                description: Settings for the module's own backend, as for init -backend-config.
                type: string
              pluginCache:
                description: Whether downloaded providers are kept between runs.
                type: boolean
                default: true
              credentials:
                description: Files that are written beside the root module at each run.
                type: array
                maxItems: 100
                items:
                  type: object
                  required: [filename, source]
                  x-kubernetes-validations:
                  - rule: has(self.secretRef) == (self.source == 'Secret')
                    message: source Secret needs secretRef, and None takes none
                  properties:
                    filename:
                      description: >-
                        A name without a directory. git reads .git-credentials, and the tool reads
                        .tofurc or .terraformrc.
                      type: string
                      maxLength: 255
                      pattern: '^[.]?[^./][^/]*$'
                    source:
                      description: The shard's own environment and files are not offered.
                      type: string
                      enum: [Secret, None]
                    secretRef:
                      description: The Secret that has the content.
                      type: object
                      required: [name, key]
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                          maxLength: 253
                          pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                        key:
                          description: The key in its data.
                          type: string
                          minLength: 1
                        namespace:
                          description: If given, it must be the ProviderConfig's own.
                          type: string
