apiVersion: example.com/v1
kind: Blog
metadata:
  name: news
spec:
  title: News
  posts:
    hello: Hello & welcome.
    sharding: This controller runs as a fleet.
