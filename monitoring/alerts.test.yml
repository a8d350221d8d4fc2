# Each alert fires on trouble, and stays quiet on the like without it.
# Run: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  # A cluster with every kind of trouble.
  - interval: 1m
    input_series:
      - {series: 'duly_ready', values: 1x30 stale}
      - {series: 'duly_healthy', values: 1x170 0x10}
      - {series: 'duly_scrape_complete', values: 1x170 0x10}
      - {series: 'duly_store_failed_commits_total', values: 0x170 1+1x9}
      - {series: 'duly_store_commit_duration_seconds_sum', values: 0+50x180}
      - {series: 'duly_store_commit_duration_seconds_count', values: 0+100x180}
      - {series: 'duly_pass_duration_seconds_sum', values: 0+55x180}
      - {series: 'duly_nodes{state="unreachable"}', values: 0x170 2x10}
      - {series: 'duly_cpus{state="unavailable"}', values: 20x180}
      - {series: 'duly_cpus{state="used"}', values: 10x180}
      - {series: 'duly_jobs_ended_total{outcome="node_failed"}', values: 0x160 1+1x19}
      - {series: 'duly_jobs{state="ready"}', values: 9x180}
      - {series: 'duly_cpus{state="free"}', values: 70x180}
      - {series: 'duly_jobs_started_total', values: 7x180}
      - {series: 'duly_queue_oldest_wait_seconds', values: 259200+60x180}
      - {series: 'duly_promises{state="at_risk"}', values: 0x170 1x10}
      - {series: 'duly_promises_settled_total{outcome="missed"}', values: 0x170 1x10}
      - {series: 'duly_forecasts_held_total{bound="p90"}', values: 0+5x180}
      - {series: 'duly_forecasts_scored_total', values: 0+10x180}
      - {series: 'duly_findings{kind="switch"}', values: 1x180}
      - {series: 'duly_nodes_unmeasured', values: 3x180}
      - {series: 'duly_fairness_groups{finding="flagged"}', values: 1x180}
      - {series: 'duly_budgets{state="spent"}', values: 1x180}
      - {series: 'duly_http_requests_total{route="/api/v1/jobs",code="503"}', values: 0+20x180}
      - {series: 'duly_http_requests_total{route="/api/v1/jobs",code="200"}', values: 0+80x180}
    alert_rule_test:
      - alertname: DulyControllerAbsent
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'No Duly controller leads, or none can be scraped.'
              description: "Running jobs go on, and none starts. See the controller's log, and whether the scrape's token has expired."
      - alertname: DulySchedulingStalled
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'The controller answers, and does not schedule.'
              description: '/healthz says why. Look for a locked or unreachable database, or a full disk.'
      - alertname: DulyStoreFailing
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'Commits to the store keep failing.'
              description: "Nothing that failed was acknowledged. The controller's log has the cause."
      - alertname: DulyMetricsPartial
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'The controller cannot read its record in time for a scrape.'
              description: 'No alert about jobs, nodes or promises can fire. Look for a locked or slow database.'
      - alertname: DulyCommitsSlow
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'Commits take over 250 ms on average.'
              description: "Every submission and start waits for one. Look at the store's disk or database."
      - alertname: DulyPassesSlow
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Scheduling passes take most of the engine's time."
              description: 'Commands will be slow. A policy that gives every job a slot costs more as the queue grows.'
      - alertname: DulyNodesUnreachable
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, state: unreachable}
            exp_annotations:
              summary: "Some nodes' agents are out of touch."
              description: '`sinfo` shows which.'
      - alertname: DulyCapacityLost
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'Over a tenth of the CPUs are out of service.'
              description: '`sinfo -R` gives the reasons.'
      - alertname: DulyNodesFailJobs
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, outcome: node_failed}
            exp_annotations:
              summary: 'Nodes are losing jobs, or cannot launch them.'
              description: '`sacct -a -s NF,F -o jobid,nodelist,reason` shows where.'
      - alertname: DulyIdleWhileJobsWait
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'Half of the CPUs are free, jobs wait, and none starts.'
              description: '`duly why JOB` says what the first of them waits for.'
      - alertname: DulyJobStarved
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'A job that may start has waited for over three days.'
              description: "The dashboard's overview names it, and `duly why JOB` explains it."
      - alertname: DulyPromiseAtRisk
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, state: at_risk}
            exp_annotations:
              summary: 'The plan cannot keep a promise.'
              description: 'There may be time to act. `duly ledger check` lists them.'
      - alertname: DulyPromiseMissed
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: critical, outcome: missed}
            exp_annotations:
              summary: 'A promise was missed in the last hour.'
              description: '`duly ledger check` lists them, and `duly audit JOB` gives the cause.'
      - alertname: DulyForecastsOptimistic
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: 'Under three quarters of jobs start by their safe forecast.'
              description: 'Nine in ten should. Calibration corrects this by itself, unless the load keeps changing.'
      - alertname: DulyHardwareSlowsJobs
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, kind: switch}
            exp_annotations:
              summary: 'A node, a switch or a file system is slowing jobs down.'
              description: '`duly findings` gives the evidence and the likely neighbours.'
      - alertname: DulyTelemetryStale
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'Some nodes are in touch, and have no fresh readings.'
              description: "Findings, advice and placement away from pressure do without them. See the agents' and the controller's logs."
      - alertname: DulyFairnessDrift
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: info, finding: flagged}
            exp_annotations:
              summary: 'The regular audit finds that some groups wait longer than they should.'
              description: '`duly fairness` names them.'
      - alertname: DulyBudgetRunningOut
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: info, state: spent}
            exp_annotations:
              summary: 'Some accounts have used most or all of their budgets.'
              description: '`duly cost --budgets` names them.'
      - alertname: DulyApiFailing
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Over 5% of HTTP requests fail on the server's side."
              description: 'The controller may be overloaded, or its store away.'

  # One whose troubles are small, brief or over.
  - interval: 1m
    input_series:
      - {series: 'duly_ready', values: 1x180}
      - {series: 'duly_healthy', values: 1x179 0}
      - {series: 'duly_scrape_complete', values: 1x178 0x1}
      - {series: 'duly_store_failed_commits_total', values: 0x175 1x5}
      - {series: 'duly_store_commit_duration_seconds_sum', values: 0+1x180}
      - {series: 'duly_store_commit_duration_seconds_count', values: 0+100x180}
      - {series: 'duly_pass_duration_seconds_sum', values: 0+6x180}
      - {series: 'duly_nodes{state="unreachable"}', values: 0x178 2x1}
      - {series: 'duly_cpus{state="unavailable"}', values: 5x180}
      - {series: 'duly_jobs_ended_total{outcome="node_failed"}', values: 0x170 1x10}
      - {series: 'duly_jobs{state="ready"}', values: 0x180}
      - {series: 'duly_cpus{state="free"}', values: 95x180}
      - {series: 'duly_jobs_started_total', values: 7x180}
      - {series: 'duly_queue_oldest_wait_seconds', values: 0+60x180}
      - {series: 'duly_promises{state="at_risk"}', values: 0x180}
      - {series: 'duly_promises_settled_total{outcome="missed"}', values: 0x10 1x170}
      - {series: 'duly_forecasts_held_total{bound="p90"}', values: 0+9x180}
      - {series: 'duly_forecasts_scored_total', values: 0+10x180}
      - {series: 'duly_findings{kind="straggler"}', values: 1x180}
      - {series: 'duly_nodes_unmeasured', values: 0x178 3x1}
      - {series: 'duly_fairness_groups{finding="flagged"}', values: 0x180}
      - {series: 'duly_budgets{state="within"}', values: 3x180}
      - {series: 'duly_http_requests_total{route="/readyz",code="503"}', values: 0+20x180}
      - {series: 'duly_http_requests_total{route="/api/v1/jobs",code="200"}', values: 0+80x180}
    alert_rule_test:
      - {alertname: DulyControllerAbsent, eval_time: 3h}
      - {alertname: DulySchedulingStalled, eval_time: 3h}
      - {alertname: DulyStoreFailing, eval_time: 3h}
      - {alertname: DulyMetricsPartial, eval_time: 3h}
      - {alertname: DulyCommitsSlow, eval_time: 3h}
      - {alertname: DulyPassesSlow, eval_time: 3h}
      - {alertname: DulyNodesUnreachable, eval_time: 3h}
      - {alertname: DulyCapacityLost, eval_time: 3h}
      - {alertname: DulyNodesFailJobs, eval_time: 3h}
      - {alertname: DulyIdleWhileJobsWait, eval_time: 3h}
      - {alertname: DulyJobStarved, eval_time: 3h}
      - {alertname: DulyPromiseAtRisk, eval_time: 3h}
      - {alertname: DulyPromiseMissed, eval_time: 3h}
      - {alertname: DulyForecastsOptimistic, eval_time: 3h}
      - {alertname: DulyHardwareSlowsJobs, eval_time: 3h}
      - {alertname: DulyTelemetryStale, eval_time: 3h}
      - {alertname: DulyFairnessDrift, eval_time: 3h}
      - {alertname: DulyBudgetRunningOut, eval_time: 3h}
      - {alertname: DulyApiFailing, eval_time: 3h}
