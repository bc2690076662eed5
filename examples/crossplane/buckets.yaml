apiVersion: tf.upbound.io/v1beta1
kind: ProviderConfig
metadata: {name: terraform-config}
spec:
  configuration: |
    provider "aws" { region = "us-east-1" }
---
apiVersion: tf.upbound.io/v1beta1
kind: Workspace
metadata: {name: xbucket-shard0, labels: {sharding.upbound.io/key: shard0}}
spec:
  forProvider: {source: Inline, module: 'resource "aws_s3_bucket" "example" { bucket = "my-bucket0" }'}
  providerConfigRef: {name: terraform-config}
---
apiVersion: tf.upbound.io/v1beta1
kind: Workspace
metadata: {name: xbucket-shard1, labels: {sharding.upbound.io/key: shard1}}
spec:
  forProvider: {source: Inline, module: 'resource "aws_s3_bucket" "example" { bucket = "my-bucket1" }'}
  providerConfigRef: {name: terraform-config}
