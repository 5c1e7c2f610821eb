kind: Service
events:
- {do: run, object: {spec: {ports: [{name: udp, port: 443, protocol: UDP}]}}}
- {do: run, object: {spec: {ports: [{name: tcp, port: 443}]}}, flags: ["ignore=.spec.ports[port=443,protocol=UDP]"]}
