# What the comparison with the real server makes workloads of. A piece goes on top of the base.
- apiVersion: apps/v1
  kind: Deployment
  resource: deployments
  scale: true
  base: &replicated
    spec:
      selector: {matchLabels: {app: web}}
      template: &template
        metadata: {labels: {app: web}}
        spec: {containers: [{name: app, image: "app:1"}]}
  pieces:
  - spec: {replicas: 0}
  - spec: {replicas: 3}
  - spec: {replicas: -1}
  - spec: {strategy: {type: Recreate}}
  - spec: {strategy: {type: Sideways}}
  - spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}}
  - spec: {strategy: {rollingUpdate: {maxSurge: 2}}}
  - spec: {minReadySeconds: 700}
  - spec: {selector: {matchLabels: {app: other}}}
  - &relabelled {spec: {selector: {matchLabels: {tier: front}}, template: {metadata: {labels: {tier: front}}}}}
  - &newImage {spec: {template: {spec: {containers: [{name: app, image: "app:2"}]}}}}
  - &noImage {spec: {template: {spec: {containers: [{name: app}]}}}}
  - spec: {template: {spec: {containers: []}}}
  - spec: {template: {spec: {containers: [{name: side, workingDir: /tmp}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: app}, {name: side, image: "registry.example:5000/side"}]}}}
  - spec: {template: {spec: {containers: [{name: Bad_Name, image: "app:latest"}]}}}
  - spec: {template: {spec: {initContainers: [{name: app, image: "app:1"}]}}}
  - spec: {template: {spec: {restartPolicy: Never}}}
  - spec: {template: {spec: {serviceAccountName: robot}}}
  - spec: {template: {spec: {serviceAccount: old}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", env: [{name: A, value: "1"}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", env: [{name: A, value: "1", valueFrom: {configMapKeyRef: {name: c}}}]}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", ports: [{name: http, containerPort: 80}]}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", ports: [{name: http, containerPort: 81}, {name: http, containerPort: 70000}]}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", resources: {limits: {cpu: "0.5"}, requests: {cpu: "0.0001"}}}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", resources: {limits: {memory: 1Mi}, requests: {memory: 1Gi}}}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", livenessProbe: {httpGet: {port: http}}, lifecycle: {preStop: {httpGet: {port: 80}}}}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", livenessProbe: {tcpSocket: {port: 80}}, readinessProbe: {grpc: {port: 81}}}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", startupProbe: {periodSeconds: 1}}]}}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", volumeMounts: [{name: data, mountPath: /data}]}]}}}
  - spec: {template: {spec: {volumes: [{name: data}]}}}
  - spec: {template: {spec: {volumes: [{name: data, configMap: {name: c}}]}}}
  - spec: {template: {spec: {volumes: [{name: data, secret: {}}]}}}
  - spec:
      template:
        spec:
          volumes:
          - {name: host, hostPath: {path: /var}}
          - {name: keys, secret: {secretName: s}}
          - {name: facts, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
          - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
          - {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
  statuses:
  - status: {replicas: 2}
  - status: {conditions: [{type: Available, status: "True"}]}
- apiVersion: apps/v1
  kind: ReplicaSet
  resource: replicasets
  scale: true
  base: *replicated
  pieces: [*relabelled, *newImage, *noImage, {spec: {replicas: 2}}]
  statuses: [{status: {replicas: 2}}]
- apiVersion: apps/v1
  kind: StatefulSet
  resource: statefulsets
  scale: true
  base: *replicated
  pieces:
  - *relabelled
  - *newImage
  - *noImage
  - spec: {replicas: 2}
  - spec: {serviceName: web}
  - spec: {podManagementPolicy: Parallel}
  - spec: {updateStrategy: {type: OnDelete}}
  - spec: {updateStrategy: {type: RollingUpdate}}
  - spec:
      template: {spec: {containers: [{name: app, image: "app:1", volumeMounts: [{name: data, mountPath: /data}]}]}}
      volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  statuses: [{status: {replicas: 2}}]
- apiVersion: apps/v1
  kind: DaemonSet
  resource: daemonsets
  base: *replicated
  pieces: [*relabelled, *newImage, *noImage, {spec: {updateStrategy: {type: OnDelete}}}, {spec: {minReadySeconds: 1}}]
  statuses: [{status: {numberReady: 2}}]
- apiVersion: v1
  kind: ReplicationController
  resource: replicationcontrollers
  scale: true
  base: {spec: {template: *template}}
  pieces: [*newImage, *noImage]
  statuses: [{status: {replicas: 2}}]
- apiVersion: v1
  kind: PodTemplate
  resource: podtemplates
  base: {template: *template}
  pieces: [{template: {spec: {hostname: other}}}]
- apiVersion: batch/v1
  kind: Job
  resource: jobs
  base: &job
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:1"}]}}}
  pieces:
  - *newImage
  - *noImage
  - spec: {parallelism: 2}
  - spec: {completions: 3}
  - spec: {suspend: true}
  - spec: {suspend: true, template: {spec: {nodeSelector: {disk: fast}}}}
  - spec: {template: {metadata: {labels: {app: web}}}}
  - spec: {template: {spec: {restartPolicy: Always}}}
  - spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}}}
  - spec: {manualSelector: true, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}}}
  statuses: [{status: {succeeded: 1}}]
- apiVersion: batch/v1
  kind: CronJob
  resource: cronjobs
  base: {spec: {schedule: "0 * * * *", jobTemplate: *job}}
  pieces:
  - spec: {schedule: "@daily"}
  - spec: {schedule: ""}
  - spec: {schedule: often}
  - spec: {concurrencyPolicy: Sometimes}
  - spec: {jobTemplate: *newImage}
  - spec: {jobTemplate: *noImage}
  statuses: [{status: {lastScheduleTime: "2024-01-01T00:00:00Z"}}]
- apiVersion: v1
  kind: Pod
  resource: pods
  base: {spec: {containers: [{name: app, image: "app:1"}]}}
  pieces:
  - spec: {containers: [{name: app, image: "app:2"}]}
  - spec: {containers: [{name: app}]}
  - spec: {containers: [{name: app, image: "app:1"}, {name: side, image: side}]}
  - spec: {containers: [{name: app, image: "app:1", resources: {limits: {cpu: "1", memory: 1Gi}}}]}
  - spec: {containers: [{name: app, image: "app:1", resources: {requests: {cpu: "1"}}}]}
  - spec: {hostNetwork: true, containers: [{name: app, image: "app:1", ports: [{containerPort: 80}]}]}
  - spec: {nodeName: one}
  - spec: {tolerations: [{key: k, operator: Exists}]}
  statuses:
  - status: {phase: Running, podIP: 192.0.2.1}
  - status: {conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Service
  resource: services
  base: {spec: {selector: {app: web}, ports: [{name: http, port: 80}]}}
  pieces:
  - spec: {type: ClusterIP}
  - spec: {type: NodePort}
  - spec: {type: LoadBalancer}
  - spec: {type: LoadBalancer, externalTrafficPolicy: Local}
  - spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false}
  - spec: {type: ExternalName, externalName: db.example.com}
  - spec: {type: ExternalName}
  - spec: {clusterIP: None}
  - spec: {clusterIP: None, selector: null}
  - spec: {sessionAffinity: ClientIP}
  - spec: {externalTrafficPolicy: Local}
  - spec: {ports: []}
  - spec: {ports: [{name: http, port: 81, targetPort: web}]}
  - spec: {ports: [{port: 80}, {port: 53, protocol: UDP}]}
  - spec: {ports: [{name: http, port: 80, nodePort: 80}]}
  - spec: {ports: [{name: http, port: 0}]}
  statuses: [{status: {conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2024-01-01T00:00:00Z"}]}}]
- apiVersion: v1
  kind: ConfigMap
  resource: configmaps
  base: {data: {a: "1"}}
  pieces:
  - data: {a: "2"}
  - data: {b: "1"}
  - data: {b: null}
  - data: {"bad key": "1"}
  - binaryData: {c: YQ==}
  - binaryData: {a: YQ==}
  - immutable: true
  - immutable: false
- apiVersion: v1
  kind: Secret
  resource: secrets
  base: {data: {a: YQ==}}
  pieces:
  - data: {a: Yg==}
  - stringData: {a: c}
  - stringData: {b: c}
  - stringData: {"bad key": c}
  - immutable: true
  - type: kubernetes.io/tls
  - type: kubernetes.io/basic-auth
  - type: kubernetes.io/ssh-auth
  - type: kubernetes.io/service-account-token
  - {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{"}}
  - {type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}
