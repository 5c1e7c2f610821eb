namePrefix: prod-
resources:
- account.yaml
