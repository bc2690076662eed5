apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: blogs.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Blog, plural: blogs}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Published, type: integer, jsonPath: .status.published}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [title]
            properties:
              title: {type: string}
              posts: {type: object, additionalProperties: {type: string}}
          status:
            type: object
            properties:
              published: {type: integer}
              observedGeneration: {type: integer}
