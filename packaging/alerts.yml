# Prometheus alert rules. They expect every conductor to be scraped under the job name "wrought".
groups:
  - name: wrought
    rules:
      - alert: WroughtConductorDown
        expr: up{job="wrought"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer. In a cluster, the others have taken its nodes."
      - alert: WroughtDown
        expr: absent(up{job="wrought"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No conductor answers. Running servers are not affected, but none can be provisioned.
      - alert: WroughtDatabaseDown
        expr: wrought_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot read its database. Work goes on by itself once it can."
      - alert: WroughtNodesFailed
        expr: max by (state) (wrought_nodes{state=~".* failed|error"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} nodes are in {{ $labels.state }}. Run wrought explain on one."
      - alert: WroughtBmcsSilent
        expr: max(wrought_nodes_in_maintenance{fault="power failure"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The BMCs of {{ $value }} nodes do not answer. The nodes leave maintenance when they do."
      - alert: WroughtWorkQueued
        expr: max by (queue) (wrought_queue_depth) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Work has waited in the queue {{ $labels.queue }} for an hour. Raise its limit, or add a conductor."
      - alert: WroughtApiErrors
        expr: rate(wrought_errors_total{source="api"}[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} answers with 5xx. Its log has the request ids."
