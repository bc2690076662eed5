# kubectl apply -f crd.yaml && kubectl apply -f greeting.yaml
# shardfleet run --config config.yaml      (sync.sh needs jq)
controllers:
- name: greeting
  for: {apiVersion: example.com/v1, resource: greetings}
  owns:
  - {apiVersion: v1, resource: configmaps, updateStrategy: InPlace}
  watches:
  - {apiVersion: v1, resource: configmaps, referencedBy: spec.phrases}
  hooks:
    sync: {exec: [./sync.sh]}
