# kubectl apply -f crd.yaml && kubectl apply -f blog.yaml
# shardfleet run --config config.yaml
controllers:
- name: blog
  for: {apiVersion: example.com/v1, resource: blogs}
  owns:
  - {apiVersion: v1, resource: configmaps, updateStrategy: InPlace}
  hooks:
    sync: {exec: [./hook.py]}
    finalize: {exec: [./hook.py]}
