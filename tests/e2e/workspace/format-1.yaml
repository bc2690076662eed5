# State format 1, whole and in parts. Every release must open these Secrets: never edit them.
apiVersion: v1
kind: Secret
metadata:
  name: tfstate.whole
  labels: {shardfleet.io/workspace: whole, shardfleet.io/state: head}
  finalizers: [shardfleet.io/state]
stringData:
  manifest: '{"format":1,"write":"0123456789abcdef","applied":true,"lineage":"00000000-0000-4000-8000-000000000001"}'
  tfstate: '{"version":4,"terraform_version":"1.11.5","serial":1,"lineage":"00000000-0000-4000-8000-000000000001","outputs":{},"resources":[{"mode":"managed","type":"terraform_data","name":"a","provider":"provider[\"terraform.io/builtin/terraform\"]","instances":[{"schema_version":0,"attributes":{"id":"frozen","input":null,"output":null,"triggers_replace":null}}]}]}'
---
apiVersion: v1
kind: Secret
metadata:
  name: tfstate.parted
  labels: {shardfleet.io/workspace: parted, shardfleet.io/state: head}
  finalizers: [shardfleet.io/state]
stringData:
  manifest: '{"format":1,"write":"0123456789abcdef","applied":true,"lineage":"00000000-0000-4000-8000-000000000001","parts":{"slot":"b","count":2,"sha256":"c1509237ed3ddc1497597e9f80720d8a3fe782052672306e7c9fce66e0801aff"}}'
---
apiVersion: v1
kind: Secret
metadata:
  name: tfstate-a-00.parted
  labels: {shardfleet.io/workspace: parted, shardfleet.io/state: part}
  finalizers: [shardfleet.io/state]
stringData:
  part: 'what a save that was cut off left behind'
---
apiVersion: v1
kind: Secret
metadata:
  name: tfstate-b-00.parted
  labels: {shardfleet.io/workspace: parted, shardfleet.io/state: part}
  finalizers: [shardfleet.io/state]
stringData:
  part: '{"version":4,"terraform_version":"1.11.5","serial":1,"lineage":"00000000-0000-4000-8000-000000000001","outputs":{},"resources":[{"mode":"managed","type":"terraform_data","name":"a","provider":"provide'
---
apiVersion: v1
kind: Secret
metadata:
  name: tfstate-b-01.parted
  labels: {shardfleet.io/workspace: parted, shardfleet.io/state: part}
  finalizers: [shardfleet.io/state]
stringData:
  part: 'r[\"terraform.io/builtin/terraform\"]","instances":[{"schema_version":0,"attributes":{"id":"frozen","input":null,"output":null,"triggers_replace":null}}]}]}'
