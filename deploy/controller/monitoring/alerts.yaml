# A Prometheus rule file. For the Prometheus operator, this is the spec of a PrometheusRule.
# Scrape with honor_labels, or the pod's namespace replaces that of the drifted object.
groups:
- name: fieldwarden
  rules:
  - alert: FieldwardenDrift
    expr: sum by (namespace, kind) (fieldwarden_drifted_objects) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} objects of kind {{ $labels.kind }} in "{{ $labels.namespace }}" were edited by hand.'
      description: '"fieldwarden drift" lists the fields. Revert them, hold them, or put them in Git.'
  - alert: FieldwardenApplyWedged
    expr: sum by (namespace, kind) (fieldwarden_wedged_objects) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: 'A deploy of {{ $value }} objects of kind {{ $labels.kind }} in "{{ $labels.namespace }}" can fail.'
      description: '"fieldwarden audit" prints the fix for each.'
  - alert: FieldwardenEditKeepsComingBack
    expr: sum by (reason) (increase(fieldwarden_events_total{reason=~"FieldFight|RevertBackedOff"}[1h])) > 0
    labels: {severity: warning}
    annotations:
      summary: Two writers keep undoing each other's change.
      description: 'The Events with the reason {{ $labels.reason }} name the object and the field.'
  - alert: FieldwardenRevertsFail
    expr: sum(increase(fieldwarden_reverts_total{result="failed"}[15m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The controller cannot revert some drift.
      description: The Events with the reason RevertFailed say why.
  - alert: FieldwardenRevertCapReached
    expr: sum(increase(fieldwarden_reverts_total{result="capped"}[10m])) > 0
    labels: {severity: critical}
    annotations:
      summary: More reverts are due than --max-reverts-per-minute allows.
      description: Check that the policy and the namespaces' labels ask for no more than you meant.
  - alert: FieldwardenKindNotWatched
    expr: max(fieldwarden_watched_kinds{state="failing"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The controller cannot watch {{ $value }} kinds.
      description: Its log names each kind and the cause.
  - alert: FieldwardenNoLeader
    expr: max by (job) (fieldwarden_leader) == 0 or absent(fieldwarden_leader)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of fieldwarden-controller is reporting drift.
      description: Look at the controller's pods and at its Lease.
