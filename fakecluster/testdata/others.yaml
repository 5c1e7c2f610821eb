# The other built-in kinds that are compared with the real server. They have few rules in the fake.
- {apiVersion: v1, kind: Namespace, resource: namespaces, clusterScoped: true, statuses: [{status: {conditions: [{type: A, status: "True"}]}}]}
- {apiVersion: v1, kind: ServiceAccount, resource: serviceaccounts, pieces: [{automountServiceAccountToken: false}]}
- {apiVersion: v1, kind: Node, resource: nodes, clusterScoped: true, pieces: [{spec: {unschedulable: true}}], statuses: [{status: {capacity: {cpu: "2"}}}]}
- {apiVersion: v1, kind: Endpoints, resource: endpoints, base: {subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}}
- {apiVersion: v1, kind: LimitRange, resource: limitranges, base: {spec: {limits: [{type: Pod, max: {cpu: "1"}}]}}}
- {apiVersion: v1, kind: ResourceQuota, resource: resourcequotas, base: {spec: {hard: {count/things.example.com: "1"}}}, statuses: [{status: {used: {count/things.example.com: "0"}}}]}
- apiVersion: v1
  kind: PersistentVolumeClaim
  resource: persistentvolumeclaims
  base: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  pieces: [{spec: {volumeName: one}}, {spec: {storageClassName: fast}}, {spec: {accessModes: []}}]
  statuses: [{status: {phase: Bound}}]
- apiVersion: v1
  kind: PersistentVolume
  resource: persistentvolumes
  clusterScoped: true
  base: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}
  pieces: [{spec: {accessModes: [], capacity: null}}]
  statuses: [{status: {message: text}}]
- apiVersion: v1
  kind: Event
  resource: events
  base: {involvedObject: {kind: Pod, namespace: judged, name: web}, reason: Seen, message: text}
  pieces: [{count: 2}, {involvedObject: {namespace: elsewhere}}]
- apiVersion: events.k8s.io/v1
  kind: Event
  resource: events
  base:
    regarding: {kind: Pod, namespace: judged, name: web}
    eventTime: "2024-01-01T00:00:00.000000Z"
    type: Warning
    reason: Refused
    action: Apply
    note: text
    reportingController: example.com/tool
    reportingInstance: one
  pieces: [{action: ""}, {type: Odd}, {note: other}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  resource: roles
  base: &rules {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
  pieces: &badRules [{rules: [{apiGroups: [""], resources: [pods]}, {verbs: [get]}]}, {rules: [{verbs: [get], nonResourceURLs: [/a]}]}, {rules: [{verbs: [get], resources: [pods], nonResourceURLs: [/a]}]}]
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, resource: clusterroles, clusterScoped: true, base: *rules, pieces: *badRules}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  resource: rolebindings
  base: &binding {roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: someone}]}
  pieces: &bindings [{roleRef: {name: edit}}, {roleRef: {kind: Role}}, {subjects: [{kind: ServiceAccount, name: a}, {kind: Robot}]}]
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, resource: clusterrolebindings, clusterScoped: true, base: *binding, pieces: *bindings}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  resource: horizontalpodautoscalers
  base: &autoscaler {spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
  pieces: [{spec: {minReplicas: 2}}, {spec: {minReplicas: 4}}, {spec: {scaleTargetRef: {kind: "", name: ""}}}]
  statuses: [{status: {desiredReplicas: 2}}]
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  resource: horizontalpodautoscalers
  base: *autoscaler
  pieces: [{spec: {targetCPUUtilizationPercentage: 50}}]
  statuses: [{status: {desiredReplicas: 2}}]
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  resource: ingresses
  base: {spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}
  pieces:
  - spec: {ingressClassName: other}
  - spec: {defaultBackend: null}
  - spec:
      rules:
      - http: {paths: []}
      - http:
          paths:
          - {path: /, backend: &backend {service: {name: web, port: {number: 80}}}}
          - {path: a, pathType: Prefix, backend: *backend}
          - {pathType: ImplementationSpecific, backend: *backend}
  statuses: [{status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}]
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, resource: ingressclasses, clusterScoped: true, base: {spec: {controller: example.com/a}}, pieces: [{spec: {controller: example.com/b}}]}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, resource: networkpolicies, base: {spec: {podSelector: {}}}, pieces: [{spec: {egress: [{ports: [{port: 53}]}]}}]}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, resource: endpointslices, base: {addressType: IPv4, ports: [{port: 80}]}, pieces: [{addressType: IPv6}]}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, resource: poddisruptionbudgets, base: {spec: {minAvailable: 1}}, pieces: [{spec: {minAvailable: 2}}, {spec: {maxUnavailable: 1}}], statuses: [{status: {expectedPods: 2}}]}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, resource: leases, base: {spec: {holderIdentity: one}}, pieces: [{spec: {holderIdentity: two}}, {spec: {leaseDurationSeconds: 0}}]}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, resource: priorityclasses, clusterScoped: true, base: {value: 1}, pieces: [{value: 2}, {description: text}]}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, resource: runtimeclasses, clusterScoped: true, base: {handler: one}, pieces: [{handler: two}]}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  resource: storageclasses
  clusterScoped: true
  base: {provisioner: example.com/disk}
  pieces: [{parameters: {a: b}}, {reclaimPolicy: Retain}, {volumeBindingMode: WaitForFirstConsumer}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  resource: validatingwebhookconfigurations
  clusterScoped: true
  base: &webhooks
    webhooks:
    - name: check.example.com
      clientConfig: {service: {namespace: judged, name: hook}}
      sideEffects: None
      admissionReviewVersions: [v1]
      rules: [{apiGroups: [unserved.example.com], apiVersions: [v1], resources: [things], operations: [CREATE]}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, resource: mutatingwebhookconfigurations, clusterScoped: true, base: *webhooks}
