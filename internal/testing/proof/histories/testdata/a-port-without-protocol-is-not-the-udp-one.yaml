kind: Service
events:
- {do: run, object: &manifest {spec: {ports: [{name: tcp, port: 443}]}}}
- {do: apply, by: kubectl, object: {spec: {ports: [{name: udp, port: 443, protocol: UDP}]}}}
- {do: drop, by: kubectl}
- {do: run, object: *manifest}
- {do: run, object: *manifest, flags: [revert]}
