# Each request gets this code from both servers, and the same answer. With onlyCode, the words may differ.
# Every write is a dry run unless it says stored. "token" is the service account access/operator, with a token from that server.

# Namespaces
- {do: POST /api/v1/namespaces/missing/configmaps, code: 404, body: {metadata: {name: a}}}
- {do: APPLY /api/v1/namespaces/missing/configmaps/a, code: 404, body: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}
- {do: DELETE /api/v1/namespaces/default, code: 403}
- {do: DELETE /api/v1/namespaces/leaving, code: 200, stored: true}
- {do: POST /api/v1/namespaces/leaving/configmaps, code: 403, body: {metadata: {name: a}}}

# RBAC
- {as: ann, do: GET /api/v1/namespaces/access/configmaps/limits, code: 200}
- {as: token, do: GET /api/v1/namespaces/access/configmaps/limits, code: 200}
- {as: token, do: GET /api/v1/namespaces/default/configmaps, code: 403}
- {as: ann, do: GET /api/v1/configmaps, code: 403}
- {as: ann, do: DELETE /api/v1/namespaces/access/configmaps/limits, code: 403}
- {as: ann, do: GET /api/v1/namespaces/access/pods/web, code: 200}
- {as: ann, do: GET /api/v1/namespaces/access/pods/web/status, code: 403}
- {as: ann, do: GET /api/v1/namespaces/access/pods, code: 403}
- {as: ann, do: GET /apis/apps/v1/namespaces/access/deployments/web/scale, code: 200}
- {as: ann, do: GET /apis/apps/v1/namespaces/access/deployments/web, code: 403}
- {as: ann, do: APPLY /api/v1/namespaces/access/secrets/new, code: 403, body: {apiVersion: v1, kind: Secret, metadata: {name: new}}}
- as: ann
  do: APPLY /apis/conformance.fieldwarden.io/v1/namespaces/access/widgets/new
  code: 403
  body: {apiVersion: conformance.fieldwarden.io/v1, kind: Widget, metadata: {name: new}, spec: {model: basic}}
- {as: ann, do: GET /apis/apps, code: 200}
- {as: ann, do: GET /metrics, code: 403}
- {as: lost, do: GET /api/v1/namespaces/access/pods, code: 403}
- {as: "system:kube-scheduler", do: GET /api/v1/namespaces/access/pods/web, code: 200}
- {as: token as ann, do: GET /api/v1/namespaces/access/configmaps/limits, code: 403}
- {as: token for others, do: GET /api/v1/namespaces/access/configmaps/limits, code: 401}

# Escalation
- as: ann
  do: POST /apis/rbac.authorization.k8s.io/v1/namespaces/access/roles
  code: 201
  body: {metadata: {name: a}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}
- as: ann
  do: POST /apis/rbac.authorization.k8s.io/v1/namespaces/access/roles
  code: 403
  body: &greedy {metadata: {name: a}, rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [get, delete]}]}
- {as: maker, do: POST /apis/rbac.authorization.k8s.io/v1/namespaces/access/roles, code: 201, body: *greedy}
- {as: maker, do: POST /apis/rbac.authorization.k8s.io/v1/clusterroles, code: 403, body: *greedy}
- as: maker
  do: POST /apis/rbac.authorization.k8s.io/v1/clusterroles
  code: 403
  body: {metadata: {name: a}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}
- {as: ann, do: PATCH /apis/rbac.authorization.k8s.io/v1/namespaces/access/roles/strong, code: 403, body: {metadata: {labels: {a: b}}}}
- {as: ann, do: PATCH /apis/rbac.authorization.k8s.io/v1/namespaces/access/roles/strong, code: 200, body: {metadata: {finalizers: [a.io/b]}}}
- as: ann
  do: &bind POST /apis/rbac.authorization.k8s.io/v1/namespaces/access/rolebindings
  code: 403
  body: {metadata: {name: a}, roleRef: {kind: Role, name: strong}}
- {as: ann, do: *bind, code: 201, body: {metadata: {name: a}, roleRef: {kind: Role, name: operator}}}
- {as: ann, do: *bind, code: 201, body: {metadata: {name: a}, roleRef: {kind: ClusterRole, name: "system:node"}}}
- {as: ann, do: *bind, code: 403, body: {metadata: {name: a}, roleRef: {kind: ClusterRole, name: cluster-admin}}}
- {as: ann, do: *bind, code: 404, onlyCode: true, body: {metadata: {name: a}, roleRef: {kind: Role, name: missing}}}

# Reviews
- {as: ann, do: POST /apis/authentication.k8s.io/v1/selfsubjectreviews, code: 201, body: {}}
- {as: token, do: POST /apis/authentication.k8s.io/v1/selfsubjectreviews, code: 201, body: {}}
- as: token
  do: &self POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews
  code: 201
  body: {spec: {resourceAttributes: &read {namespace: access, resource: configmaps, verb: get}}}
- {as: lost, do: *self, code: 201, body: {spec: {resourceAttributes: *read}}}
- {as: ann, do: *self, code: 201, body: {spec: {nonResourceAttributes: {path: /metrics, verb: get}}}}
- {as: ann, do: *self, code: 422, onlyCode: true, body: {spec: {}}}
- {do: POST /apis/authorization.k8s.io/v1/subjectaccessreviews, code: 201, body: {spec: {user: ann, resourceAttributes: *read}}}
- {as: ann, do: POST /apis/authorization.k8s.io/v1/subjectaccessreviews, code: 403, body: {spec: {user: ann, resourceAttributes: *read}}}
- do: POST /apis/authorization.k8s.io/v1/namespaces/access/localsubjectaccessreviews
  code: 201
  body: {spec: {user: bob, resourceAttributes: *read}}
- {as: lost, do: POST /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, code: 201, body: {spec: {namespace: access}}}
- {as: ann, do: POST /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, code: 201, body: {spec: {namespace: access}}}
- {do: POST /apis/authentication.k8s.io/v1/tokenreviews, code: 201, body: {spec: {token: wrong}}}
- {do: POST /apis/authentication.k8s.io/v1/tokenreviews, code: 201, body: {spec: {token: $TOKEN}}}
- {do: POST /api/v1/namespaces/access/serviceaccounts/operator/token, code: 422, onlyCode: true, body: {spec: {expirationSeconds: 5}}}

# Webhooks
- {do: POST /api/v1/namespaces/access/configmaps, code: 201, body: {metadata: &stamped {name: a, labels: {hooked: stamp}}}}
- {do: PATCH /api/v1/namespaces/access/configmaps/limits, code: 200, body: {metadata: {labels: {hooked: stamp}}}}
- {do: APPLY /api/v1/namespaces/access/configmaps/a, code: 201, body: {apiVersion: v1, kind: ConfigMap, metadata: *stamped}}
- do: POST /apis/conformance.fieldwarden.io/v1/namespaces/access/widgets
  code: 201
  body: {apiVersion: conformance.fieldwarden.io/v1, kind: Widget, metadata: *stamped, spec: {model: basic}}
- do: POST /apis/autoscaling/v2/namespaces/access/horizontalpodautoscalers
  code: 201
  body: {metadata: *stamped, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
- {do: DELETE /api/v1/namespaces/access/configmaps/kept, code: 400}
- {do: POST /api/v1/namespaces/access/pods/web/eviction, code: 400, body: {apiVersion: policy/v1, kind: Eviction, metadata: {name: web}}}
- {do: POST /api/v1/namespaces/access/configmaps, code: 500, onlyCode: true, body: {metadata: {name: a, labels: {hooked: service}}}}
- do: POST /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations
  code: 422
  onlyCode: true
  body: {metadata: {name: a}, webhooks: [{name: a.example.com, clientConfig: {url: "https://127.0.0.1:1"}}]}
- {do: POST /api/v1/namespaces/access/configmaps, code: 201, body: {metadata: {name: a, labels: {hooked: count}}}}

# Plugins that fill in objects
- {do: POST /api/v1/namespaces/access/pods, code: 403, body: {metadata: {name: a}, spec: {containers: &containers [{name: a, image: a}], priority: 5}}}
- {do: POST /api/v1/namespaces/access/pods, code: 403, body: {metadata: {name: a}, spec: {containers: *containers, preemptionPolicy: Never}}}
- {do: POST /api/v1/namespaces/access/pods, code: 403, body: {metadata: {name: a}, spec: {containers: *containers, priorityClassName: missing}}}
- do: POST /api/v1/namespaces/access/pods
  code: 201
  body: {metadata: {name: a}, spec: {containers: *containers, priorityClassName: system-node-critical, tolerations: [{operator: Exists}]}}
- {do: POST /apis/scheduling.k8s.io/v1/priorityclasses, code: 201, stored: true, body: {metadata: {name: usual}, value: 7, globalDefault: true}}
- {do: POST /api/v1/namespaces/access/pods, code: 201, body: {metadata: {name: a}, spec: {containers: *containers}}}
- do: POST /apis/storage.k8s.io/v1/storageclasses
  code: 201
  stored: true
  body: {metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.com/disks}
- do: POST /api/v1/namespaces/access/persistentvolumeclaims
  code: 201
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- do: POST /apis/networking.k8s.io/v1/ingressclasses
  code: 201
  stored: true
  body: {metadata: {name: usual, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: {controller: example.com/proxy}}
- do: POST /apis/networking.k8s.io/v1/namespaces/access/ingresses
  code: 201
  body: {metadata: {name: a}, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
- {do: POST /api/v1/nodes, code: 201, body: {metadata: {name: a}}}

# Policies
- {do: PATCH /apis/apps/v1/namespaces/access/deployments/web, code: 422, body: {spec: {replicas: 4}}}
- {as: ann, do: PATCH /apis/apps/v1/namespaces/access/deployments/web/scale, code: 422, body: {spec: {replicas: 4}}}
- {do: PATCH /api/v1/namespaces/access/configmaps/limits, code: 200, stored: true, body: {data: {replicas: "4"}}}
- {do: PATCH /apis/apps/v1/namespaces/access/deployments/web, code: 200, body: {spec: {replicas: 4}}}
- {do: DELETE /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/replicas, code: 200, stored: true}
- {do: PATCH /apis/apps/v1/namespaces/access/deployments/web, code: 200, body: {spec: {replicas: 9}}}
- {do: GET /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/replicas, code: 200}
- do: POST /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies
  code: 422
  body:
    metadata: {name: a}
    spec:
      matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}
      validations: [{expression: unknown.name}]

# A token ends with its account.
- {do: DELETE /api/v1/namespaces/access/serviceaccounts/operator, code: 200, stored: true}
- {as: token for later, do: GET /api/v1/namespaces/access/configmaps/limits, code: 401}

# Size. $MB is a million bytes.
- {do: &large POST /api/v1/namespaces/access/podtemplates, code: 201, stored: true, onlyCode: true, body: {metadata: {name: a}, template: {spec: {containers: [{name: a, image: a, args: [$MB]}]}}}}
- {do: *large, code: 500, stored: true, body: {metadata: {name: b}, template: {spec: {containers: [{name: a, image: a, args: [$MB, $MB]}]}}}}
- {do: *large, code: 500, stored: true, onlyCode: true, body: {metadata: {name: c}, template: {spec: {containers: [{name: a, image: a, args: [$MB, $MB, $MB]}]}}}}
