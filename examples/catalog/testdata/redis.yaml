apiVersion: cozystack.io/v1alpha1
kind: ApplicationDefinition
metadata: {name: redis}
spec:
  application:
    kind: Redis
    plural: redises
    singular: redis
    openAPISchema: |-
      {"type": "object", "properties": {
        "replicas": {"type": "integer", "default": 5},
        "size": {"type": "string", "default": "1Gi", "x-form": {"widget": "slider"}}}}
  release:
    prefix: redis-
    labels: {example.com/shard: tenants}
    chartRef: {kind: OCIRepository, name: redis, namespace: charts}
