# What both servers hold before the requests of requests.yaml. $URL and $CA are the test's webhook server.
- {apiVersion: v1, kind: Namespace, metadata: {name: access, labels: {guarded: "yes"}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: leaving}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: access, name: operator}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: access, name: limits}, data: {replicas: "3"}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: access, name: kept, labels: {hooked: refuse-delete}}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: access, name: web}
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}
- apiVersion: v1
  kind: Pod
  metadata: {namespace: access, name: web}
  spec: {containers: [{name: a, image: a}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {namespace: access, name: operator}
  rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create]}
  - {apiGroups: [""], resources: [secrets], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], resourceNames: [web], verbs: [get, list]}
  - {apiGroups: [apps], resources: ["*/scale"], verbs: ["*"]}
  - {apiGroups: [conformance.fieldwarden.io], resources: [widgets], verbs: [patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: ["system:node"], verbs: [bind]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {namespace: access, name: strong}
  rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: access, name: operator}
  roleRef: {kind: Role, name: operator}
  subjects: [{kind: ServiceAccount, name: operator}, {kind: User, name: ann}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: access, name: dangling}
  roleRef: {kind: ClusterRole, name: missing}
  subjects: [{kind: User, name: lost}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: role-maker}
  rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [create]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create, escalate]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: role-maker}
  roleRef: {kind: ClusterRole, name: role-maker}
  subjects: [{kind: User, name: maker}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: stamp}
  webhooks:
  - name: stamp.example.com
    clientConfig: {url: $URL/stamp, caBundle: $CA}
    sideEffects: None
    admissionReviewVersions: [v1]
    objectSelector: {matchLabels: {hooked: stamp}}
    rules:
    - {operations: [CREATE, UPDATE], apiGroups: ["", conformance.fieldwarden.io], apiVersions: [v1], resources: [configmaps, widgets]}
    - {operations: [CREATE], apiGroups: [autoscaling], apiVersions: [v1], resources: [horizontalpodautoscalers]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: counts}
  webhooks:
  - &counting
    name: again.example.com
    clientConfig: {url: $URL/count, caBundle: $CA}
    sideEffects: None
    admissionReviewVersions: [v1]
    reinvocationPolicy: IfNeeded
    objectSelector: {matchLabels: {hooked: count}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  - {<<: *counting, name: once.example.com, reinvocationPolicy: Never}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: refuse}
  webhooks:
  - name: delete.example.com
    clientConfig: {url: $URL/refuse, caBundle: $CA}
    sideEffects: None
    admissionReviewVersions: [v1]
    objectSelector: {matchLabels: {hooked: refuse-delete}}
    rules: [{operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  - name: evict.example.com
    clientConfig: {url: $URL/refuse, caBundle: $CA}
    sideEffects: None
    admissionReviewVersions: [v1]
    namespaceSelector: {matchLabels: {guarded: "yes"}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/eviction]}]
  - name: service.example.com
    clientConfig: {service: {namespace: access, name: nowhere}}
    sideEffects: None
    admissionReviewVersions: [v1]
    objectSelector: {matchLabels: {hooked: service}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: replicas}
  spec:
    paramKind: {apiVersion: v1, kind: ConfigMap}
    matchConstraints:
      resourceRules: [{operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, deployments/scale]}]
    variables: [{name: limit, expression: int(params.data.replicas)}]
    validations:
    - expression: object.spec.replicas <= variables.limit && authorizer.requestResource.check('patch').allowed()
      messageExpression: >-
        request.userInfo.username + ' may have ' + string(variables.limit) + ' in ' + namespaceObject.metadata.name
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: replicas}
  spec:
    policyName: replicas
    validationActions: [Deny]
    paramRef: {name: limits, parameterNotFoundAction: Deny}
    matchResources: {namespaceSelector: {matchLabels: {guarded: "yes"}}}
