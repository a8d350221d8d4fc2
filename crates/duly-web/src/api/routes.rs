//! The table of routes.

use std::sync::LazyLock;

use axum::http::Method;

use super::params::{JOB, LIMIT, POSITION};
use super::route::Route;
use super::{acts, cost, events, insights, jobs, nodes, reports, submit, usage};

const GET: Method = Method::GET;
const POST: Method = Method::POST;

pub(super) static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    vec![
        Route::new(GET, "/me", reports::me).named("show_me", "Say whom the token stands for"),
        Route::new(GET, "/jobs", jobs::list)
            .named("list_jobs", "List the jobs that wait or run, and then those that have ended")
            .with(jobs::FILTERS),
        Route::new(POST, "/jobs", submit::submit)
            .named("submit_job", "Submit a script, as sbatch does")
            .with(&[submit::KEY])
            .with_body::<submit::Submit>(),
        Route::new(GET, "/jobs/{job}", reports::card)
            .named("show_card", "Show all that is known of a job")
            .with(&[JOB]),
        Route::new(POST, "/jobs/{job}/cancel", acts::cancel)
            .named("cancel_job", "Cancel a job, an array or one of its tasks")
            .with(&[JOB]),
        Route::new(GET, "/jobs/{job}/script", jobs::script)
            .named("show_script", "Give a job's script to its owner or an administrator")
            .with(&[JOB])
            .with_full_token(),
        Route::new(GET, "/jobs/{job}/why", reports::why)
            .named("show_why", "Say why a job waits, and what would start it sooner")
            .with(&[JOB]),
        Route::new(GET, "/jobs/{job}/audit", reports::audit)
            .named("audit_job", "Show by replay what caused a missed promise or a long wait")
            .with(&[JOB, reports::BY, reports::AUDIENCE]),
        Route::new(GET, "/jobs/{job}/usage", usage::of_job)
            .named("show_job_usage", "Give what a job was measured to use, in all and over time")
            .with(usage::OF_JOB),
        Route::new(GET, "/jobs/{job}/advice", insights::advice)
            .named("show_advice", "Say what a job like this one had better ask for")
            .with(&[JOB]),
        Route::new(GET, "/jobs/{job}/cost", cost::bill)
            .named("show_bill", "Give what a job has been billed, and the estimate for the rest")
            .with(&[JOB]),
        Route::new(POST, "/jobs/{job}/promises", acts::promise)
            .named("make_promise", "Promise a job a start, or record a promise made elsewhere")
            .with(&[JOB])
            .with_body::<acts::Wish>(),
        Route::new(GET, "/promises", reports::ledger)
            .named("show_ledger", "List and total the promises that were kept and missed")
            .with(reports::LEDGER_SCOPE),
        Route::new(GET, "/nodes", nodes::list)
            .named("list_nodes", "List the nodes, with what is in use on each")
            .with(nodes::FILTERS),
        Route::new(GET, "/nodes/{node}", nodes::show)
            .named("show_node", "Show one node")
            .with(&[nodes::NODE]),
        Route::new(GET, "/nodes/{node}/usage", usage::of_node)
            .named("show_node_usage", "Give what was measured of a node over time")
            .with(usage::OF_NODE),
        Route::new(GET, "/availability", insights::availability)
            .named("show_availability", "Say what is free in each partition, now and as forecast"),
        Route::new(GET, "/fragmentation", nodes::fragmentation).named(
            "show_fragmentation",
            "Say how much of what is free the usual jobs could not use",
        ),
        Route::new(GET, "/cost", cost::report)
            .named("report_cost", "Give what a period's jobs have cost, in groups")
            .with(cost::SCOPE),
        Route::new(GET, "/cost/budgets", cost::budgets)
            .named("list_budgets", "List the budgets, with what is spent and left"),
        Route::new(GET, "/cost/prices", cost::prices).named("list_prices", "List the prices"),
        Route::new(GET, "/findings", insights::findings)
            .named("list_findings", "List stragglers and anomalies, with their evidence")
            .with(insights::FINDINGS),
        Route::new(GET, "/fairness", insights::fairness)
            .named("audit_fairness", "Show how each group waited, and what it received")
            .with(insights::PERIODS),
        Route::new(GET, "/fairness/drift", insights::drift)
            .named("show_drift", "Give the controller's last regular audit of fairness"),
        Route::new(GET, "/policy", reports::policy)
            .named("show_policy", "Say which policy is in force, and how its rollout stands"),
        Route::new(GET, "/policy/log", reports::policy_log)
            .named("show_policy_log", "List the changes of policy, the latest first")
            .with(&[LIMIT, POSITION]),
        Route::new(GET, "/policy/versions/{version}", reports::policy_version)
            .named("show_policy_version", "Give the text of one version of the policy")
            .with(&[reports::VERSION]),
        Route::new(GET, "/events", events::list)
            .named(
                "list_events",
                "List what happened or, with Accept: text/event-stream, follow it",
            )
            .with(events::PARAMS),
    ]
});
