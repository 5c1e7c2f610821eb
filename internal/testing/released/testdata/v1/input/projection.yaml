apiVersion: fieldwarden.io/v1
kind: Projection
kinds:
- view:
    apiVersion: example.com/v1
    kind: Banner
    plural: banners
    schema:
      type: object
      properties:
        spec:
          type: object
          properties:
            lines: {type: object, additionalProperties: {type: string}}
        status:
          type: object
          properties:
            phase: {type: string}
  backing:
    apiVersion: v1
    kind: ConfigMap
    plural: configmaps
    namePrefix: banner-
    labels: {example.com/kind: Banner}
  fields:
  - {view: .spec.lines, backing: .data}
  - {view: .status.phase, backing: '.metadata.annotations["example.com/phase"]'}
- view:
    apiVersion: example.com/v1
    kind: Worker
    plural: workers
    schema:
      type: object
      properties:
        spec:
          type: object
          properties:
            replicas: {type: integer, format: int32}
        status:
          type: object
          properties:
            replicas: {type: integer, format: int32}
  backing:
    apiVersion: apps/v1
    kind: Deployment
    plural: deployments
    namePrefix: worker-
    template:
      spec:
        selector: {matchLabels: {app: $(name)}}
        template:
          metadata: {labels: {app: $(name)}}
          spec: {containers: [{name: main, image: "worker:1"}]}
  fields:
  - {view: .spec.replicas, backing: .spec.replicas}
  - {view: .status.replicas, backing: .status.replicas}
