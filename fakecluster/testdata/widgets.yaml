# What the comparison with the real server makes custom resources of.
- apiVersion: conformance.fieldwarden.io/v1
  kind: Widget
  resource: widgets
  scale: true
  base: {spec: {model: basic}}
  pieces:
  - spec: {model: large}
  - spec: {size: 1}
  - spec: {size: 2}
  - spec: {size: 9007199254740993}
  - spec: {size: null}
  - spec: {size: -1}
  - spec: {replicas: 1}
  - spec: {replicas: 2}
  - spec: {colour: red}
  - spec: {colour: blue}
  - spec: {note: null}
  - spec: {note: text}
  - spec: {min: 2}
  - spec: {max: 1}
  - spec: {max: 3}
  - spec: {serial: one}
  - spec: {serial: two}
  - spec: {settings: {}}
  - spec: {settings: {p: "1"}}
  - spec: {settings: {p: "2", q: "1"}}
  - spec: {selector: {p: "1"}}
  - spec: {selector: {q: "1"}}
  - spec: {args: [p]}
  - spec: {args: [p, q]}
  - spec: {tags: []}
  - spec: {tags: [p]}
  - spec: {tags: [q, p]}
  - spec: {parts: []}
  - spec: {parts: [{name: p, count: 1}]}
  - spec: {parts: [{name: p, finish: matt}]}
  - spec: {parts: [{name: p, count: 2}, {name: q}]}
  - spec: {parts: [{name: q, count: 1}, {name: p}]}
  - spec: {ports: [{port: 53}]}
  - spec: {ports: [{port: 53, protocol: UDP}, {port: 80, protocol: TCP}]}
  - spec: {extra: {deep: {p: [1, two]}}}
  - spec: {extra: {deep: {q: 1.5}}}
  - spec: {unknown: 1}
  - status: {phase: Failed}
  statuses:
  - status: {phase: Pending}
  - status: {phase: Ready}
  - status: {replicas: 1}
  - status: {conditions: [{type: A, status: "True"}]}
  - status: {conditions: [{type: A, status: "False"}, {type: B}]}
  - status: {conditions: [{type: B, status: "True"}]}
