apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shardpools.shardfleet.io
  annotations:
    # Removing a CRD deletes its objects, so no uninstall or prune may do it.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: shardfleet.io
  scope: Namespaced
  names:
    kind: ShardPool
    listKind: ShardPoolList
    plural: shardpools
    singular: shardpool
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.shards
        statusReplicasPath: .status.liveShards
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - {name: Shards, type: integer, jsonPath: .spec.shards}
    - {name: Live, type: integer, jsonPath: .status.liveShards}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: >-
          A ShardPool sets the size of a ShardRing's pool, for a HorizontalPodAutoscaler or KEDA, which
          can scale only what is in their own namespace. It has the ring's name, and is in the ring's
          leaseNamespace.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: The size that is asked for.
            type: object
            properties:
              shards:
                description: It is copied to the ring's spec.pool.shards. If it is left out, it is filled in from there.
                type: integer
                format: int32
                minimum: 1
                maximum: 1000
          status:
            description: Copied from the ring's status.pool.
            type: object
            properties:
              liveShards: {type: integer, description: How many of the pool's shards have a leader.}
              selector: {type: string, description: The label selector of the pool's pods.}
