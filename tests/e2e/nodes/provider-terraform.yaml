# What docs/guides/move-from-provider-terraform.md starts from, with a pod that only waits.
apiVersion: v1
kind: Namespace
metadata: {name: crossplane-system}
---
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata: {name: provider-terraform}
---
apiVersion: pkg.crossplane.io/v1
kind: ProviderRevision
metadata:
  name: provider-terraform-1
  labels: {pkg.crossplane.io/package: provider-terraform}
---
apiVersion: tf.upbound.io/v1beta1
kind: ProviderConfig
metadata: {name: default}
spec: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: provider-terraform, namespace: crossplane-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: default, namespace: crossplane-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: provider-terraform, namespace: crossplane-system}
spec:
  selector: {matchLabels: {pkg.crossplane.io/provider: provider-terraform}}
  template:
    metadata: {labels: {pkg.crossplane.io/provider: provider-terraform}}
    spec:
      containers:
      - name: package-runtime
        image: localhost/shardfleet:dev
        command: [tini, --, sleep, infinity]
        volumeMounts: [{name: tf, mountPath: /tf}]
      volumes: [{name: tf, emptyDir: {}}]
