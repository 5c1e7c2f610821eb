# The serving certificate, from cert-manager. Without cert-manager, leave this file out,
# make the Secret yourself, and put its CA into the caBundle of each APIService.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: fieldwarden-self-signed, namespace: fieldwarden}
spec:
  selfSigned: {}
---
# A CA of its own, so that the caBundle stays valid while a renewed certificate reaches the pods.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: fieldwarden-ca, namespace: fieldwarden}
spec:
  isCA: true
  commonName: fieldwarden-ca
  duration: 87600h
  secretName: fieldwarden-ca
  issuerRef: {name: fieldwarden-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: fieldwarden-ca, namespace: fieldwarden}
spec:
  ca: {secretName: fieldwarden-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: fieldwarden-projector, namespace: fieldwarden}
spec:
  dnsNames: [fieldwarden-projector.fieldwarden.svc]
  secretName: fieldwarden-projector-tls
  issuerRef: {name: fieldwarden-ca}
