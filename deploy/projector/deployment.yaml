apiVersion: apps/v1
kind: Deployment
metadata: {name: fieldwarden-projector, namespace: fieldwarden}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fieldwarden-projector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fieldwarden-projector}
    spec:
      serviceAccountName: fieldwarden-projector
      # The delay below, and then the longest request.
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: fieldwarden-projector}
      containers:
      - name: projector
        image: fieldwarden-projector
        args:
        - --projection=/etc/projection/projection.yaml
        - --tls-cert-file=/etc/tls/tls.crt
        - --tls-private-key-file=/etc/tls/tls.key
        - --shutdown-delay-duration=5s
        ports:
        - {name: https, containerPort: 8443}
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          initialDelaySeconds: 10
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: projection, mountPath: /etc/projection, readOnly: true}
        - {name: tls, mountPath: /etc/tls, readOnly: true}
      volumes:
      - name: projection
        configMap: {name: projection}
      - name: tls
        secret: {secretName: fieldwarden-projector-tls}
---
apiVersion: v1
kind: Service
metadata: {name: fieldwarden-projector, namespace: fieldwarden}
spec:
  selector: {app.kubernetes.io/name: fieldwarden-projector}
  ports:
  - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: fieldwarden-projector, namespace: fieldwarden}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fieldwarden-projector}
