apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterproviderconfigs.shardfleet.io
  # Without their configuration, Workspaces cannot be applied.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: shardfleet.io
  scope: Cluster
  names:
    kind: ClusterProviderConfig
    listKind: ClusterProviderConfigList
    plural: clusterproviderconfigs
    singular: clusterproviderconfig
    categories: [shardfleet]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Namespaces, type: string, jsonPath: .spec.allowedNamespaces}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Configuration and credentials that Workspaces of several namespaces share.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What each Workspace that uses it is given.
            type: object
            required: [allowedNamespaces]
            properties:
              allowedNamespaces:
                description: Whose Workspaces may use it. In a name, * stands for any text.
                type: array
                items: {type: string, maxLength: 63, pattern: '^[-*a-z0-9]+$'}
              configuration:
                description: HCL for every root module that uses it, such as provider blocks.
                type: string
              backendFile:
                description: Settings for the declared backend, as for init -backend-config.
                type: string
              pluginCache:
                description: If false, providers are downloaded at every run.
                type: boolean
                default: true
              credentials:
                description: Files for each run, which its module can read.
                type: array
                maxItems: 100
                items:
                  type: object
                  required: [filename, source]
                  x-kubernetes-validations:
                  - rule: >-
                      has(self.secretRef) == (self.source == 'Secret') &&
                      has(self.env) == (self.source == 'Environment') &&
                      has(self.fs) == (self.source == 'Filesystem')
                    message: Secret needs secretRef, Environment env, and Filesystem fs
                  properties:
                    filename:
                      description: A name without a directory.
                      type: string
                      maxLength: 255
                      pattern: '^[.]?[^./][^/]*$'
                    source:
                      description: Where the file's content comes from.
                      type: string
                      enum: [Secret, Environment, Filesystem, None]
                    secretRef:
                      description: The Secret that has the content.
                      type: object
                      required: [namespace, name, key]
                      properties:
                        namespace:
                          description: The Secret's namespace.
                          type: string
                          minLength: 1
                        name:
                          description: The Secret's name.
                          type: string
                          minLength: 1
                        key:
                          description: The key in its data.
                          type: string
                          minLength: 1
                    env:
                      description: A variable in the shard's environment.
                      type: object
                      required: [name]
                      properties:
                        name:
                          description: The variable's name.
                          type: string
                          minLength: 1
                    fs:
                      description: A file in the shard's container.
                      type: object
                      required: [path]
                      properties:
                        path:
                          description: The file's path.
                          type: string
                          minLength: 1
