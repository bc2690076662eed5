# The controller that docs/guides/shard-a-controller.md starts from: tests/peers/plain.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: widget-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: widget-controller, namespace: widget-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widget-controller}
rules:
- apiGroups: ["", example.com, coordination.k8s.io]
  resources: [widgets, widgets/status, configmaps, events, leases]
  verbs: [get, list, watch, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: widget-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: widget-controller}
subjects: [{kind: ServiceAccount, name: widget-controller, namespace: widget-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: widget-controller, namespace: widget-system}
spec:
  selector: {matchLabels: {app: widget-controller}}
  template:
    metadata: {labels: {app: widget-controller}}
    spec:
      serviceAccountName: widget-controller
      containers:
      - name: manager
        image: localhost/manager:bare
        args:
        - --api-version=example.com/v1
        - --leader-elect
        - --leader-election-id=widget-controller-leader
        - --health-probe-bind-address=:8081
        env:
        - name: PROBE_SHARD
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['shardfleet.io/shard']"}}
        ports: [{name: health, containerPort: 8081}]
        readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 2, timeoutSeconds: 10}
        securityContext:
          runAsUser: 2000
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
