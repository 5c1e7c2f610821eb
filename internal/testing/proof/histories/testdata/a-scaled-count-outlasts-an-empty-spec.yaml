kind: Blank
events:
- {do: run, object: {spec: {}}}
- {do: scale, by: kube-controller-manager, object: {spec: {replicas: 3}}}
- {do: run, object: {spec: {color: red}}}
