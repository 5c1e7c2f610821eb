apiVersion: fieldwarden.io/v1
kind: Projection
kinds:
- view:
    apiVersion: example.com/v1
    kind: Budget
    plural: budgets
    schema:
      type: object
      properties:
        spec:
          type: object
          properties:
            team: {type: string}
            limits:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [type]
              items:
                type: object
                required: [type]
                properties:
                  type: {type: string}
                  max: {type: object, additionalProperties: {type: string}}
                  default: {type: object, additionalProperties: {type: string}}
                  defaultRequest: {type: object, additionalProperties: {type: string}}
  backing: {apiVersion: v1, kind: LimitRange, plural: limitranges}
  fields:
  - {view: .spec.limits, backing: .spec.limits}
  - {view: .spec.team, backing: .metadata.labels.team}
