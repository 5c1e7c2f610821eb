# Serves Redis as a view of Flux's HelmRelease.
apiVersion: fieldwarden.io/v1
kind: Projection
kinds:
- view:
    apiVersion: apps.cozystack.io/v1alpha1
    kind: Redis
    plural: redises
    schema:
      type: object
      description: A managed Redis.
      properties:
        spec:
          type: object
          properties:
            replicas:
              description: The number of Redis servers.
              type: integer
              format: int64
              minimum: 0
            version:
              description: The major version of Redis.
              type: string
              enum: [v7, v8]
            size:
              description: The size of each server's volume, such as 1Gi.
              type: string
            storageClass:
              type: string
            external:
              description: Whether clients outside the cluster can connect.
              type: boolean
            authEnabled:
              type: boolean
            maxMemoryBytes:
              type: integer
              format: int64
            resources:
              type: object
              properties:
                cpu: {x-kubernetes-int-or-string: true}
                memory: {x-kubernetes-int-or-string: true}
            config:
              description: Further lines of redis.conf.
              type: object
              additionalProperties: {type: string}
            users:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [name]
              items:
                type: object
                required: [name]
                properties:
                  name: {type: string}
                  rules: {type: string}
        status:
          type: object
          properties:
            chart: {type: string}
            observedGeneration: {type: integer, format: int64}
            version:
              description: The chart version that was last tried.
              type: string
            conditions:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [type]
              items:
                type: object
                required: [type, status]
                properties:
                  type: {type: string}
                  status: {type: string}
                  reason: {type: string}
                  message: {type: string}
                  lastTransitionTime: {type: string, format: date-time}
                  observedGeneration: {type: integer, format: int64}
    columns:
    - {name: Replicas, type: integer, jsonPath: .spec.replicas}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  backing:
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    plural: helmreleases
    namePrefix: redis-
    labels:
      apps.cozystack.io/application.kind: Redis
    template:
      spec:
        interval: 5m
        releaseName: redis-$(name)
        chart:
          spec:
            chart: redis
            sourceRef: {kind: HelmRepository, name: apps, namespace: flux-system}
  fields:
  - {view: .spec, backing: .spec.values}
  - {view: .status.observedGeneration, backing: .status.observedGeneration}
  - {view: .status.conditions, backing: .status.conditions}
  - {view: .status.chart, backing: .status.helmChart}
  - {view: .status.version, backing: .status.lastAttemptedRevision}
