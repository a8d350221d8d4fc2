# Alerts for a Duly cluster. The thresholds are starting points: change them to suit the site.
groups:
  - name: duly
    rules:
      - alert: DulyControllerAbsent
        expr: 'absent(duly_ready)'
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: 'No Duly controller leads, or none can be scraped.'
          description: "Running jobs go on, and none starts. See the controller's log, and whether the scrape's token has expired."

      - alert: DulySchedulingStalled
        expr: 'duly_healthy == 0'
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The controller answers, and does not schedule.'
          description: '/healthz says why. Look for a locked or unreachable database, or a full disk.'

      - alert: DulyStoreFailing
        expr: 'increase(duly_store_failed_commits_total[10m]) > 2'
        labels: {severity: critical}
        annotations:
          summary: 'Commits to the store keep failing.'
          description: "Nothing that failed was acknowledged. The controller's log has the cause."

      - alert: DulyMetricsPartial
        expr: 'duly_scrape_complete == 0'
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The controller cannot read its record in time for a scrape.'
          description: 'No alert about jobs, nodes or promises can fire. Look for a locked or slow database.'

      - alert: DulyCommitsSlow
        expr: >-
          rate(duly_store_commit_duration_seconds_sum[10m])
          / rate(duly_store_commit_duration_seconds_count[10m]) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Commits take over 250 ms on average.'
          description: "Every submission and start waits for one. Look at the store's disk or database."

      - alert: DulyPassesSlow
        expr: 'rate(duly_pass_duration_seconds_sum[10m]) > 0.8'
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Scheduling passes take most of the engine's time."
          description: 'Commands will be slow. A policy that gives every job a slot costs more as the queue grows.'

      - alert: DulyNodesUnreachable
        expr: 'duly_nodes{state="unreachable"} > 0'
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some nodes' agents are out of touch."
          description: '`sinfo` shows which.'

      - alert: DulyCapacityLost
        expr: 'sum without (state) (duly_cpus{state="unavailable"}) / sum without (state) (duly_cpus) > 0.1'
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Over a tenth of the CPUs are out of service.'
          description: '`sinfo -R` gives the reasons.'

      - alert: DulyNodesFailJobs
        expr: 'increase(duly_jobs_ended_total{outcome="node_failed"}[30m]) > 5'
        labels: {severity: warning}
        annotations:
          summary: 'Nodes are losing jobs, or cannot launch them.'
          description: '`sacct -a -s NF,F -o jobid,nodelist,reason` shows where.'

      - alert: DulyIdleWhileJobsWait
        expr: >-
          sum without (state) (duly_jobs{state="ready"}) > 0
          and sum without (state) (duly_cpus{state="free"})
          / sum without (state) (duly_cpus) > 0.5
          and increase(duly_jobs_started_total[30m]) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'Half of the CPUs are free, jobs wait, and none starts.'
          description: '`duly why JOB` says what the first of them waits for.'

      - alert: DulyJobStarved
        expr: 'duly_queue_oldest_wait_seconds > 3 * 86400'
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'A job that may start has waited for over three days.'
          description: "The dashboard's overview names it, and `duly why JOB` explains it."

      - alert: DulyPromiseAtRisk
        expr: 'duly_promises{state="at_risk"} > 0'
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'The plan cannot keep a promise.'
          description: 'There may be time to act. `duly ledger check` lists them.'

      - alert: DulyPromiseMissed
        expr: 'increase(duly_promises_settled_total{outcome="missed"}[1h]) > 0'
        labels: {severity: critical}
        annotations:
          summary: 'A promise was missed in the last hour.'
          description: '`duly ledger check` lists them, and `duly audit JOB` gives the cause.'

      - alert: DulyForecastsOptimistic
        expr: >-
          sum without (bound) (increase(duly_forecasts_held_total{bound="p90"}[1d]))
          / increase(duly_forecasts_scored_total[1d]) < 0.75
          and increase(duly_forecasts_scored_total[1d]) >= 100
        for: 1h
        labels: {severity: info}
        annotations:
          summary: 'Under three quarters of jobs start by their safe forecast.'
          description: 'Nine in ten should. Calibration corrects this by itself, unless the load keeps changing.'

      - alert: DulyHardwareSlowsJobs
        expr: 'duly_findings{kind=~"switch|file_system|slow_node"} > 0'
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A node, a switch or a file system is slowing jobs down.'
          description: '`duly findings` gives the evidence and the likely neighbours.'

      - alert: DulyTelemetryStale
        expr: 'duly_nodes_unmeasured > 0'
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Some nodes are in touch, and have no fresh readings.'
          description: "Findings, advice and placement away from pressure do without them. See the agents' and the controller's logs."

      - alert: DulyFairnessDrift
        expr: 'duly_fairness_groups > 0'
        for: 1h
        labels: {severity: info}
        annotations:
          summary: 'The regular audit finds that some groups wait longer than they should.'
          description: '`duly fairness` names them.'

      - alert: DulyBudgetRunningOut
        expr: 'duly_budgets{state=~"warning|spent"} > 0'
        for: 10m
        labels: {severity: info}
        annotations:
          summary: 'Some accounts have used most or all of their budgets.'
          description: '`duly cost --budgets` names them.'

      - alert: DulyApiFailing
        expr: >-
          sum without (route, code) (rate(duly_http_requests_total{code=~"5..", route!~"/healthz|/readyz"}[10m]))
          / sum without (route, code) (rate(duly_http_requests_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of HTTP requests fail on the server's side."
          description: 'The controller may be overloaded, or its store away.'
