apiVersion: v2
name: shardfleet
description: Runs a Kubernetes controller as a fleet of shards
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
