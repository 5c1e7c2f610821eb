apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  annotations:
    fieldwarden.io/view-owners: v1:{"managers":[{"manager":"alice","operation":"Apply","apiVersion":"apps.cozystack.io/v1alpha1","time":"2026-12-25T09:06:55Z","fields":{"f:metadata":{"f:annotations":{"f:note":{}},"f:finalizers":{"v:\"example.com/backup\"":{}},"f:generateName":{},"f:labels":{"f:example.com/tier":{},"f:team":{}},"f:ownerReferences":{"k:{\"uid\":\"1234\"}":{}}},"f:spec":{"f:replicas":{}}}}],"checksums":{"main":{"whole":"Hv3e2lLiPIC7RBsp","fields":"ASaoSSfg4dlOaoGyZ5D7fYcln2Gb8jtUqLmTp8C3vwnogkVI"},"status":{"whole":"RBNvo1WzZ4oRRq0W","fields":""}}}
    fieldwarden.io/view-state: v1:{"generateName":"d","ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"parent","uid":"1234"}],"pending":{"status":"5b24bcc71580aa3f737828ec","owners":"v1:{\"managers\":[{\"manager\":\"alice\",\"operation\":\"Apply\",\"apiVersion\":\"apps.cozystack.io/v1alpha1\",\"time\":\"2026-12-25T09:06:55Z\",\"fields\":{\"f:metadata\":{\"f:annotations\":{\"f:note\":{}},\"f:finalizers\":{\"v:\\\"example.com/backup\\\"\":{}},\"f:generateName\":{},\"f:labels\":{\"f:example.com/tier\":{},\"f:team\":{}},\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"1234\\\"}\":{}}},\"f:spec\":{\"f:replicas\":{}}}},{\"manager\":\"operator\",\"operation\":\"Apply\",\"apiVersion\":\"apps.cozystack.io/v1alpha1\",\"subresource\":\"status\",\"time\":\"2026-12-25T09:06:57Z\",\"fields\":{\"f:status\":{\"f:version\":{}}}}],\"checksums\":{\"main\":{\"whole\":\"Hv3e2lLiPIC7RBsp\",\"fields\":\"ASaoSSfg4dlOaoGyZ5D7fYcln2Gb8jtUqLmTp8C3vwnogkVI\"},\"status\":{\"whole\":\"TlbZjX42/EBm/6WW\",\"fields\":\"wDNKHQ==\"}}}"}}
    view.fieldwarden.io/note: hello
  finalizers:
  - example.com.view.fieldwarden.io/backup
  labels:
    apps.cozystack.io/application.kind: Redis
    example.com.view.fieldwarden.io/tier: gold
    view.fieldwarden.io/team: a
  name: redis-db
spec:
  chart:
    spec:
      chart: redis
      sourceRef:
        kind: HelmRepository
        name: apps
        namespace: flux-system
  interval: 5m
  releaseName: redis-db
  values:
    replicas: 2
