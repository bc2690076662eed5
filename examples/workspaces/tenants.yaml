# Two tenants with a shard each, chosen by a label, and a third on the shard that takes the rest.
apiVersion: v1
kind: Namespace
metadata: {name: tenant-a}
---
apiVersion: shardfleet.io/v1alpha1
kind: Workspace
metadata:
  name: network
  namespace: tenant-a
  labels: {sharding.upbound.io/key: shard0}
spec:
  forProvider:
    source: Inline
    module: |
      variable "tenant" {}
      resource "terraform_data" "network" { input = "${var.tenant}-network" }
      output "name" { value = terraform_data.network.output }
    vars: [{key: tenant, value: tenant-a}]
---
apiVersion: v1
kind: Namespace
metadata: {name: tenant-b}
---
apiVersion: shardfleet.io/v1alpha1
kind: Workspace
metadata:
  name: network
  namespace: tenant-b
  labels: {sharding.upbound.io/key: shard1}
spec:
  forProvider:
    source: Inline
    module: |
      variable "tenant" {}
      resource "terraform_data" "network" { input = "${var.tenant}-network" }
      output "name" { value = terraform_data.network.output }
    vars: [{key: tenant, value: tenant-b}]
---
apiVersion: v1
kind: Namespace
metadata: {name: tenant-c}
---
apiVersion: shardfleet.io/v1alpha1
kind: Workspace
metadata:
  name: network
  namespace: tenant-c
spec:
  forProvider:
    source: Inline
    module: |
      variable "tenant" {}
      resource "terraform_data" "network" { input = "${var.tenant}-network" }
      output "name" { value = terraform_data.network.output }
    vars: [{key: tenant, value: tenant-c}]
