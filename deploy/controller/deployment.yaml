apiVersion: apps/v1
kind: Deployment
metadata: {name: fieldwarden-controller, namespace: fieldwarden-system}
spec:
  # A leader and a standby.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fieldwarden-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fieldwarden-controller}
    spec:
      serviceAccountName: fieldwarden-controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: fieldwarden-controller}
      containers:
      - name: controller
        image: fieldwarden-controller
        args:
        - --leader-elect
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: probes, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 50m, memory: 200Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: fieldwarden-controller
  namespace: fieldwarden-system
  labels: {app.kubernetes.io/name: fieldwarden-controller}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: fieldwarden-controller}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: fieldwarden-controller, namespace: fieldwarden-system}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fieldwarden-controller}
