apiVersion: v1
kind: ConfigMap
metadata:
  name: phrases
data:
  hello: Hello
---
apiVersion: example.com/v1
kind: Greeting
metadata:
  name: world
spec:
  who: World
  phrases: phrases
