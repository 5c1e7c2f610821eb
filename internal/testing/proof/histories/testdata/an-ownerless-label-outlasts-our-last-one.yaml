kind: Service
events:
- {do: run, object: {metadata: {labels: {example.com/team: blue, tier: green}}, spec: {ports: [{name: p53t, port: 53}]}}}
- {do: update, by: kubectl-edit, object: {metadata: {labels: {tier: blue}}, spec: {ports: []}}}
- {do: drop, by: kubectl-edit}
- {do: run, object: {metadata: {labels: {}}, spec: {ports: [{name: web, port: 53, protocol: TCP}]}}, follow: true, verify: true}
