# A stand-in for Flux's HelmRelease, with only what the examples need.
# Do not apply it to a cluster that has Flux.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmreleases.helm.toolkit.fluxcd.io
spec:
  group: helm.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: HelmRelease, plural: helmreleases, singular: helmrelease, shortNames: [hr]}
  versions:
  - name: v2
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [interval]
            properties:
              interval: {type: string}
              suspend: {type: boolean}
              releaseName: {type: string, maxLength: 53}
              chart: {type: object, x-kubernetes-preserve-unknown-fields: true}
              chartRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
              install: {type: object, x-kubernetes-preserve-unknown-fields: true}
              upgrade: {type: object, x-kubernetes-preserve-unknown-fields: true}
              valuesFrom: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              values: {x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              observedGeneration: {type: integer, format: int64}
              lastAttemptedRevision: {type: string}
              helmChart: {type: string}
              conditions:
                type: array
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer, format: int64}
