apiVersion: fieldwarden.io/v1
kind: Projection
kinds:
- view:
    apiVersion: example.com/v1
    kind: Banner
    plural: banners
    singular: banner
    shortNames: [bn]
    categories: [all]
    scope: Namespaced
    schema:
      type: object
      properties:
        spec:
          type: object
          properties:
            text: {type: string}
            team: {type: string}
        status:
          type: object
          properties:
            phase: {type: string}
    columns:
    - {name: Text, type: string, jsonPath: .spec.text, description: What it says., priority: 1}
  backing:
    apiVersion: v1
    kind: ConfigMap
    plural: configmaps
    namePrefix: banner.
    labels: {banner: "true"}
    template:
      metadata:
        labels: {name: $(name)}
      data:
        origin: $(namespace)/$(name)
  fields:
  - {view: .spec.text, backing: '.data["banner.txt"]'}
  - {view: .spec.team, backing: '.metadata.labels["example.com/team"]'}
  - {view: .status.phase, backing: .data.phase}
- view:
    apiVersion: example.com/v1
    kind: Tier
    plural: tiers
    scope: Cluster
    schema:
      type: object
      properties:
        spec:
          type: object
          properties:
            rank: {type: integer}
    scale: {specReplicasPath: .spec.rank, statusReplicasPath: .status.rank}
  backing:
    apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    plural: priorityclasses
    namePrefix: tier-
  fields:
  - {view: .spec.rank, backing: .value}
