apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shardrings.shardfleet.io
  annotations:
    # Removing a CRD deletes its objects, so no uninstall or prune may do it.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: shardfleet.io
  scope: Cluster
  names:
    kind: ShardRing
    listKind: ShardRingList
    plural: shardrings
    singular: shardring
    shortNames: [ring]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.pool.shards
        statusReplicasPath: .status.pool.liveShards
        labelSelectorPath: .status.pool.selector
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Live, type: integer, jsonPath: .status.liveShards}
    - {name: Strays, type: integer, jsonPath: .status.strayObjects}
    - {name: Degraded, type: string, jsonPath: '.status.conditions[?(@.type=="Degraded")].status'}
    - {name: Protocol, type: string, jsonPath: .spec.protocol}
    - {name: Label, type: string, jsonPath: .status.labelKey, priority: 1}
    - {name: Pool, type: integer, jsonPath: .spec.pool.shards, priority: 1}
    - {name: Wanted, type: integer, jsonPath: .status.pool.wantedShards, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: A ShardRing spreads the objects of one program over that program's shards.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
          message: a ring's name must be a DNS label (no dots, at most 63 characters), as it goes into label keys
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What is sharded, and by which rules.
            type: object
            required: [leaseNamespace, resources]
            x-kubernetes-validations:
            - rule: has(self.labelKey) == has(oldSelf.labelKey) && (!has(self.labelKey) || self.labelKey == oldSelf.labelKey)
              message: labelKey cannot be changed; create another ring
            - rule: self.protocol != 'ControllerRing' || !has(self.labelKey)
              message: protocol ControllerRing has a label key of its own; remove labelKey
            - rule: self.protocol != 'LeaderElection' || (has(self.shards) && size(self.shards) > 0 && self.shards.all(s, has(s.leases)))
              message: protocol LeaderElection needs every shard listed in spec.shards, with its leases
            - rule: self.protocol == 'LeaderElection' || !has(self.shards) || self.shards.all(s, !has(s.leases))
              message: a shard's leases are for protocol LeaderElection only
            - rule: self.protocol == 'Native' || !has(self.balance) || self.balance == 'Hash'
              message: balance Load needs protocol Native, as other shards do not measure their load
            - rule: self.protocol == 'LeaderElection' || !has(self.unshardedLeases)
              message: unshardedLeases is for protocol LeaderElection only
            - rule: self.protocol == 'Native' || !has(self.pool)
              message: a pool is for protocol Native only
            properties:
              leaseNamespace:
                description: The namespace of the shards' Leases. Cannot be changed.
                type: string
                maxLength: 63
                pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: leaseNamespace cannot be changed; create another ring
              resources:
                description: The resources whose objects are spread over the shards.
                type: array
                minItems: 1
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [group, resource]
                items:
                  type: object
                  required: [resource]
                  properties:
                    group:
                      description: The API group, without a version. Empty for the core group.
                      type: string
                      default: ""
                      maxLength: 253
                      pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$'
                    resource:
                      description: The plural name, in lower case.
                      type: string
                      maxLength: 63
                      pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'
                    owns:
                      description: The resources of its children, which follow their controller owner.
                      type: array
                      maxItems: 32
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [group, resource]
                      items:
                        type: object
                        required: [resource]
                        properties:
                          group:
                            description: The API group, without a version. Empty for the core group.
                            type: string
                            default: ""
                            maxLength: 253
                            pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$'
                          resource:
                            description: The plural name, in lower case.
                            type: string
                            maxLength: 63
                            pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'
              labelKey:
                description: >-
                  The label that names an object's shard; by default shard.shardfleet.io/<ring>.
                  Cannot be changed.
                type: string
                maxLength: 317
                pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                x-kubernetes-validations:
                - rule: "!self.startsWith('drain.shardfleet.io/')"
                  message: labels under drain.shardfleet.io/ mark handoffs; choose another labelKey
              namespaceSelector:
                description: >-
                  The namespaces whose unlabelled objects are given a shard; by default all but
                  kube-system. An object that has a shard keeps being looked after.
                type: object
                x-kubernetes-map-type: atomic
                properties: &selector
                  matchLabels:
                    description: Labels that must all be there, with these values.
                    type: object
                    maxProperties: 64
                    x-kubernetes-validations:
                    - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: each key must be a label key
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                  matchExpressions:
                    description: Requirements that must all be met.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      required: [key, operator]
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                      properties:
                        key:
                          description: The label's key.
                          type: string
                          maxLength: 317
                          pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                        operator:
                          description: How the label is compared with the values.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          description: For In and NotIn.
                          type: array
                          items:
                            type: string
                            maxLength: 63
                            pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
              objectSelector:
                description: >-
                  The labels that an object needs before it is given a shard; by default none. An
                  object that has a shard keeps being looked after.
                type: object
                x-kubernetes-map-type: atomic
                properties: *selector
              tenantLabel:
                description: >-
                  The label that names an object's tenant, read from its Namespace, or from a
                  cluster-scoped object itself. By default the tenant is the namespace's name.
                type: string
                maxLength: 317
                pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
              shardsPerTenant:
                description: >-
                  How many shared shards one tenant's objects are spread over; by default all.
                  1 keeps a tenant together.
                type: integer
                format: int32
                minimum: 1
              failoverAfter:
                description: How long a shard may have no leader before its objects leave, as in 10s or 2m.
                type: string
                default: 10s
                maxLength: 32
                pattern: '^(0|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$'
              balance:
                description: >-
                  Hash, the default, places each object by its name alone. Load also moves objects
                  from a busy shard to others, by the worker time that they take, and lets an idle
                  shard take queued work. It needs protocol Native.
                type: string
                enum: [Hash, Load]
              rebalancePolicy:
                description: >-
                  Automatic, the default, moves objects to a shard that joins or gains weight. With
                  Never they move only on a drain, a pin, a dedication or a failover.
                type: string
                enum: [Automatic, Never]
              protocol:
                description: >-
                  Native serves programs built on shardfleet. LeaderElection serves any controller
                  with a label-selector flag, and ControllerRing one built on the shard library of
                  kubernetes-controller-sharding. Cannot be changed.
                type: string
                default: Native
                enum: [Native, LeaderElection, ControllerRing]
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: protocol cannot be changed; create another ring
              shards:
                description: Shards that need saying. A running shard that is not listed is shared, with weight 1.
                type: array
                maxItems: 1024
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: The value of the shard label.
                      type: string
                      maxLength: 63
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                    weight:
                      description: Its share of the objects, against the other shards'. 0 empties it.
                      type: integer
                      format: int32
                      default: 1
                      minimum: 0
                      maximum: 1000000
                    tenants:
                      description: Dedicates the shard to these tenants, who then use no shared shard.
                      type: array
                      x-kubernetes-list-type: set
                      items: {type: string, minLength: 1, maxLength: 63}
                    leases:
                      description: For protocol LeaderElection, the Leases that show that the shard is alive.
                      type: array
                      minItems: 1
                      maxItems: 16
                      items:
                        type: object
                        required: [name]
                        properties:
                          namespace:
                            description: By default, leaseNamespace.
                            type: string
                            maxLength: 63
                            pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                          name:
                            description: The Lease's name.
                            type: string
                            maxLength: 253
                            pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
              pool:
                description: >-
                  The shards named shard-0 onwards, which replicas started with --pool share out
                  among themselves.
                type: object
                properties:
                  shards:
                    description: >-
                      How many shards the pool has. `kubectl scale` sets it. Leave it out of a manifest
                      if an autoscaler is to choose: the pool then keeps its size, and starts at
                      autoscale.min or 1.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1000
                  spares:
                    description: How many replicas the workload has beyond one for each shard.
                    type: integer
                    format: int32
                    default: 1
                    minimum: 0
                    maximum: 1000
                  scaleTargetRef:
                    description: >-
                      The workload that runs the pool's replicas. The webhook keeps it at shards + spares
                      replicas, through its scale subresource.
                    type: object
                    required: [kind, name]
                    properties:
                      apiVersion:
                        description: Its API group and version.
                        type: string
                        default: apps/v1
                        maxLength: 317
                        pattern: '^(v1|[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z][a-z0-9]*)$'
                      kind:
                        description: Its kind, such as Deployment.
                        type: string
                        maxLength: 63
                        pattern: '^[A-Z][A-Za-z0-9]*$'
                      name:
                        description: Its name.
                        type: string
                        maxLength: 253
                        pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                      namespace:
                        description: By default, leaseNamespace.
                        type: string
                        maxLength: 63
                        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                  autoscale:
                    description: Has the webhook set `shards` to the number that the load calls for.
                    type: object
                    required: [max]
                    x-kubernetes-validations:
                    - rule: self.min <= self.max
                      message: min must not be more than max
                    properties:
                      min:
                        description: The fewest shards.
                        type: integer
                        format: int32
                        default: 1
                        minimum: 1
                        maximum: 1000
                      max:
                        description: The most shards.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 1000
                      targetWait:
                        description: How long a change may wait for a worker, as in 5s or 2m.
                        type: string
                        default: 5s
                        maxLength: 32
                        pattern: '^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$'
                        x-kubernetes-validations:
                        - rule: self.matches('[1-9]')
                          message: targetWait must be more than 0
              unshardedLeases:
                description: >-
                  For protocol LeaderElection, the Leases of a controller that works on the objects
                  with no shard label. They are not labelled while it runs. Flux's need no listing.
                type: array
                maxItems: 16
                items:
                  type: object
                  required: [name]
                  properties:
                    namespace:
                      description: By default, leaseNamespace.
                      type: string
                      maxLength: 63
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                    name:
                      description: The Lease's name.
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
          status:
            description: The fleet, as the webhook's leader sees it.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
                format: int64
              labelKey: {type: string, description: The label that names an object's shard.}
              liveShards: {type: integer, description: How many shards have a leader.}
              strayObjects: {type: integer, description: How many objects have no worker.}
              shards:
                description: The shards that have a Lease, or that the spec lists.
                type: array
                items:
                  type: object
                  required: [name, state]
                  properties:
                    name:
                      description: The value of the shard label.
                      type: string
                    state:
                      description: >-
                        Only a Live shard gets new objects. Those of one that is Down are failed over.
                      type: string
                      enum: [Live, Stopping, Waiting, FailingOver, Down]
                    leader: {type: string, description: The holder of its Lease.}
                    weight:
                      description: Its share of the objects, against the other shards'.
                      type: integer
                    dedicated:
                      description: It serves only certain tenants.
                      type: boolean
                    draining:
                      description: Its objects are being moved off it.
                      type: boolean
              pool:
                description: The pool, if the spec has one.
                type: object
                properties:
                  size:
                    description: The number of shards that the webhook has acted on.
                    type: integer
                  liveShards: {type: integer, description: How many of those have a leader.}
                  retiring:
                    description: The shards past that size which some object still names. Each keeps a leader.
                    type: array
                    items: {type: string}
                  replicas: {type: integer, description: How many replicas the workload has.}
                  spares: {type: integer, description: How many of them lead no shard.}
                  selector: {type: string, description: The label selector of the workload's pods.}
                  wantedShards: {type: integer, description: How many shards the load calls for.}
                  reason: {type: string, description: 'Why that many, in one word.'}
                  message: {type: string, description: Why that many.}
              conditions:
                description: >-
                  Ready says that the ring is served and admission answers, Assigned that every
                  object has a worker, Degraded that objects are not getting where they belong, and
                  Scaled that a pool has its size or is on the way there.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type:
                      description: Which condition it is.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum: ["True", "False", Unknown]
                    reason:
                      description: Why, in one word. docs/troubleshooting.md says what to do about each.
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it is about.
                      type: integer
                      format: int64
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                      format: date-time
