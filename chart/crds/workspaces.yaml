apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspaces.shardfleet.io
  # Removing this definition would delete every Workspace, and so destroy what they manage.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: shardfleet.io
  scope: Namespaced
  names:
    kind: Workspace
    listKind: WorkspaceList
    plural: workspaces
    singular: workspace
    categories: [shardfleet]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    # By these a Workspace finds another that uses its state. Kubernetes 1.30 drops them.
    selectableFields:
    - jsonPath: .status.atProvider.backendDigest
    - jsonPath: .status.atProvider.workspace
    - jsonPath: .status.atProvider.lineage
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Synced, type: string, jsonPath: '.status.conditions[?(@.type=="Synced")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Synced")].reason'}
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Shard, type: string, jsonPath: .status.shard}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - name: Message
      type: string
      priority: 1
      jsonPath: '.status.conditions[?(@.type=="Synced")].message'
    schema:
      openAPIV3Schema:
        description: A root module that OpenTofu or Terraform keeps applied.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata:
            type: object
            properties:
              # It is a label value on the state's Secrets.
              name: {type: string, maxLength: 63}
          spec:
            description: The module, and how it is kept applied.
            type: object
            required: [forProvider]
            properties:
              forProvider:
                description: The module and its inputs.
                type: object
                required: [source, module]
                x-kubernetes-validations:
                - rule: self.source == 'Remote' || !has(self.entrypoint) || self.entrypoint == ''
                  message: entrypoint needs source Remote
                properties:
                  source:
                    description: Whether module is the text of the module, or its address.
                    type: string
                    enum: [Inline, Remote]
                  module:
                    description: >-
                      The text of main.tf if Inline. If Remote, a git address such as
                      git::https://example.com/infra.git//network?ref=v1, or that of an archive.
                    type: string
                    minLength: 1
                  inlineFormat:
                    description: The syntax of an Inline module; HCL by default.
                    type: string
                    enum: [HCL, JSON]
                  entrypoint:
                    description: The root module's directory inside a Remote module.
                    type: string
                    maxLength: 1024
                    x-kubernetes-validations:
                    - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                      message: must be a relative path without ".."
                  vars:
                    description: Variables. They beat varmap and varFiles.
                    type: array
                    items:
                      type: object
                      required: [key, value]
                      properties:
                        key:
                          description: The variable's name.
                          type: string
                          pattern: '^[^=\s]+$'
                        value:
                          description: Its value, read as -var reads it.
                          type: string
                  varmap:
                    description: Variables of any type. They beat varFiles.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  varFiles:
                    description: Files of variables, read at each run. A later one beats an earlier.
                    type: array
                    maxItems: 100
                    items:
                      type: object
                      required: [source]
                      x-kubernetes-validations:
                      - rule: >-
                          has(self.secretKeyRef) == (self.source == 'SecretKey') &&
                          has(self.configMapKeyRef) == (self.source == 'ConfigMapKey')
                        message: SecretKey needs secretKeyRef, and ConfigMapKey needs configMapKeyRef
                      properties:
                        source:
                          description: Whether the file is in a ConfigMap or in a Secret.
                          type: string
                          enum: [ConfigMapKey, SecretKey]
                        format:
                          description: HCL by default.
                          type: string
                          enum: [HCL, JSON]
                        configMapKeyRef: &keyRef
                          description: A key of an object in the Workspace's namespace.
                          type: object
                          required: [name, key]
                          properties:
                            name: &objectName
                              description: The object's name.
                              type: string
                              maxLength: 253
                              pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                            key:
                              description: The key in its data.
                              type: string
                              minLength: 1
                            namespace: &ownNamespace
                              description: If given, it must be the Workspace's own.
                              type: string
                        secretKeyRef: *keyRef
                  env:
                    description: Environment variables, read at each run.
                    type: array
                    maxItems: 200
                    items:
                      type: object
                      required: [name]
                      x-kubernetes-validations:
                      - rule: >-
                          (has(self.value) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) +
                          (has(self.secretKeyRef) ? 1 : 0) <= 1
                        message: give only one of value, configMapKeyRef and secretKeyRef
                      properties:
                        name:
                          description: The variable's name.
                          type: string
                          pattern: '^[A-Za-z_][-.A-Za-z0-9_]*$'
                        value:
                          description: Its value, which every reader of the Workspace can see.
                          type: string
                        configMapKeyRef: *keyRef
                        secretKeyRef: *keyRef
                  initArgs: &arguments
                    description: More arguments for that command.
                    type: array
                    items: {type: string}
                  planArgs: *arguments
                  applyArgs: *arguments
                  destroyArgs: *arguments
              providerConfigRef:
                description: By default the ProviderConfig "default" of this namespace, if it exists.
                type: object
                required: [name]
                properties:
                  kind:
                    description: ProviderConfig by default, which is one of this namespace.
                    type: string
                    enum: [ProviderConfig, ClusterProviderConfig]
                  name: *objectName
              writeConnectionSecretToRef:
                description: A Secret that gets every output, the sensitive ones too.
                type: object
                required: [name]
                properties:
                  name: *objectName
                  namespace: *ownNamespace
              deletionPolicy:
                description: Whether deleting the Workspace destroys its resources.
                type: string
                enum: [Delete, Orphan]
                default: Delete
              requireState:
                description: >-
                  Adopt existing resources, and never start from nothing. While no state is found,
                  nothing is applied and the reason is StateMissing.
                type: boolean
              afterCutOff:
                description: >-
                  What happens after a run that was creating resources ends with no final state.
                  Hold, the default, waits for that state or for a person. Continue runs again, and
                  may make those resources twice.
                type: string
                enum: [Hold, Continue]
              applyPolicy:
                description: >-
                  Which plans are applied. Automatic, the default, applies all. ApproveDestructive
                  waits for approval of one that destroys or replaces a resource, and Approve of any.
                  PlanOnly reports changes and applies none. It covers the destroy at deletion too.
                type: string
                enum: [Automatic, ApproveDestructive, Approve, PlanOnly]
              runner:
                description: >-
                  The pod of each run, where the controller's executor is Pod. Its settings bound
                  each of these.
                type: object
                properties:
                  serviceAccountName:
                    description: The identity of the module and of its providers.
                    type: string
                    maxLength: 253
                  image:
                    description: One that is built on the shard's, with more tools or providers.
                    type: string
                    maxLength: 1024
                  resources:
                    description: As in a container. What is left out keeps its default.
                    type: object
                    properties:
                      requests:
                        description: What the scheduler sets aside, such as cpu and memory.
                        type: object
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                      limits:
                        description: The most that the run may use.
                        type: object
                        additionalProperties:
                          x-kubernetes-int-or-string: true
              retryLimit:
                description: >-
                  Stop after this many failed runs in a row, until something changes. 0 and 1 both
                  mean that there is no retry. By default there is no limit.
                type: integer
                format: int32
                minimum: 0
              dependsOn:
                description: >-
                  Workspaces of this namespace that are applied before this one, and destroyed after.
                type: array
                maxItems: 100
                items:
                  type: object
                  required: [name]
                  properties:
                    name: *objectName
              driftCheckInterval:
                description: The time between plans, such as 30m. By default the controller's.
                type: string
                maxLength: 32
                x-kubernetes-validations: &atLeastASecond
                - rule: duration(self) >= duration('1s')
                  message: must be a duration of at least 1s, such as 30m
              timeout:
                description: When a run is interrupted, such as 1h. By default the controller's.
                type: string
                maxLength: 32
                x-kubernetes-validations: *atLeastASecond
          status:
            description: What its runs have done, and what it waits for.
            type: object
            properties:
              shard:
                description: The shard that last worked on it.
                type: string
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
                format: int64
              phase:
                description: >-
                  What the run under way is doing: WaitingForMemory, WaitingForPod, Initializing,
                  Planning, Applying or Destroying. It is missing between runs, and in a drift check
                  that finds nothing.
                type: string
              pod:
                description: The pod of the run under way, where the controller's executor is Pod.
                type: object
                properties:
                  name:
                    description: It is in the namespace of the Workspace's state.
                    type: string
                  run:
                    description: The id of its run.
                    type: string
                  tenant:
                    description: Whose limit on runs it counts against.
                    type: string
                  deadline:
                    description: If the pod is lost, when its run can no longer be going on.
                    type: string
                    format: date-time
                  report:
                    description: Which of the pod's reports the status shows.
                    type: integer
                    format: int64
                  events:
                    description: How many of its Events have been recorded.
                    type: integer
                    format: int64
              plan:
                description: The plan that waits for approval or, under PlanOnly, the drift.
                type: object
                properties:
                  id:
                    description: Put it in the annotation shardfleet.io/approve to apply the plan.
                    type: string
                  run:
                    description: The run that has its readable text.
                    type: string
                  add: &resourceCount
                    description: How many resources. A replacement counts in add and in destroy.
                    type: integer
                    format: int64
                  change: *resourceCount
                  destroy: *resourceCount
                  resources:
                    description: The first 100 resources that it touches.
                    type: array
                    items:
                      type: object
                      properties:
                        address:
                          description: The resource's address in the module.
                          type: string
                        action:
                          description: The tool's word, such as create, update, replace or delete.
                          type: string
              runs:
                description: Ten recent runs, newest first. A drift check with no news is not listed.
                type: array
                items:
                  type: object
                  properties:
                    id:
                      description: Put it in the annotation shardfleet.io/cancel to interrupt the run.
                      type: string
                    operation:
                      description: apply or destroy; or plan, for a run that ended with its plan.
                      type: string
                    result:
                      description: >-
                        Running, Succeeded, NoChanges, Planned, Failed, Cancelled, Interrupted or
                        CutOff.
                      type: string
                    reason:
                      description: Why it did not succeed, as in the Synced condition.
                      type: string
                    startedAt:
                      description: When it began.
                      type: string
                      format: date-time
                    endedAt:
                      description: When it ended, if its shard lived to say.
                      type: string
                      format: date-time
                    commit:
                      description: The commit of a module from git.
                      type: string
                    plan:
                      description: The id of its plan, if the applyPolicy called for one.
                      type: string
                    generation:
                      description: The generation of the spec that it ran with.
                      type: integer
                      format: int64
                    add: *resourceCount
                    change: *resourceCount
                    destroy: *resourceCount
                    digest:
                      description: A digest of the Workspace and its inputs, to tell a retry by.
                      type: string
                    failures:
                      description: Failed runs in a row with that digest, up to this one.
                      type: integer
                      format: int64
              held:
                description: The run that ended with no final state, while the Workspace is held.
                type: object
                properties:
                  run:
                    description: Its id. Put it in the annotation shardfleet.io/resume to go on.
                    type: string
                  resources:
                    description: The first 100 resources that it was creating.
                    type: array
                    items:
                      type: object
                      properties:
                        address:
                          description: The resource's address in the module.
                          type: string
                        id:
                          description: Its id, if the tool reported that it was made.
                          type: string
              atProvider:
                description: The outputs, and where the state is.
                type: object
                properties:
                  outputs:
                    description: The outputs that are not sensitive.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  withheldOutputs:
                    description: Outputs that are sensitive, quote a Secret, or are too large.
                    type: array
                    items: {type: string}
                  stateSecret:
                    description: The Secret that holds the state, or the record of its runs.
                    type: string
                  lineage:
                    description: The identity of the state, by which its loss is noticed.
                    type: string
                  serial:
                    description: The state's version as last seen, by which an older one is noticed.
                    type: integer
                    format: int64
                  backend:
                    description: The type of the backend that holds the state; secrets is built in.
                    type: string
                  backendDigest:
                    description: A digest of the settings that say where that backend is.
                    type: string
                  workspace:
                    description: The tool's workspace, which a module sees as terraform.workspace.
                    type: string
                  externalName:
                    description: The external name as it was at the last run.
                    type: string
                  lastRun:
                    description: >-
                      The run from which drift checks are counted. It is missing while a
                      run is due or failing.
                    type: object
                    properties:
                      digest:
                        description: A digest of the spec, labels and annotations that it ran with.
                        type: string
                      endedAt:
                        description: When it ended.
                        type: string
                        format: date-time
                  destroyed:
                    description: The destroy has finished, and the state may be removed.
                    type: boolean
              conditions:
                description: >-
                  Ready says that it has been applied, and Synced that its last run succeeded.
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
