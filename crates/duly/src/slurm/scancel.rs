//! `scancel`: cancels or signals jobs.

use std::ffi::OsString;
use std::process::ExitCode;

use duly_core::{JobQuery, JobRef, JobView, Uid};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::scancel::Order;
use duly_wire::Client;

use super::session::{self, client_failure};

const UNREACHED: &str = "slurm_load_jobs error";

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    session::finish(cancel(&arguments))
}

fn cancel(arguments: &[OsString]) -> Result<ExitCode, Stop> {
    let caller = Uid(rustix::process::geteuid().as_raw());
    let find_user = |name: &str| Some(Uid(nix::unistd::User::from_name(name).ok()??.uid.as_raw()));
    let order = Order::parse(arguments, |name| std::env::var_os(name), caller, find_user)?;
    let mut client = session::connect(order.dir.as_deref(), UNREACHED)?;
    if let Some(names) = &order.clusters {
        session::check_cluster(&mut client, "scancel", UNREACHED, names)?;
    }
    if order.verbose {
        order.announce(&chosen(&mut client, &order)?).iter().for_each(session::say);
    }
    let mut problems = Vec::new();
    for control in order.controls() {
        let answer = client.control(control);
        problems.extend(answer.map_err(|it| client_failure("scancel: error: Kill job error", it))?);
    }
    let mut report = order.report(&problems);
    if !order.steps.is_empty() {
        let mut query = JobQuery::default();
        query.filter.jobs.extend(order.steps.iter().flat_map(|it| it.filter.jobs.clone()));
        let jobs = client.jobs(&query).map_err(|error| client_failure(UNREACHED, error))?;
        order.report_unknown_steps(&jobs, &mut report);
    }
    if problems.is_empty() {
        session::show_notes(&order.notes);
    }
    Ok(session::fail(report))
}

/// The jobs that were named or, with filters, those that pass them now.
fn chosen(client: &mut Client, order: &Order) -> Result<Vec<JobRef>, Failure> {
    let Some(control) = &order.control else { return Ok(Vec::new()) };
    if !order.has_filters() {
        return Ok(control.filter.jobs.clone());
    }
    let query = JobQuery { filter: control.filter.clone(), ..JobQuery::default() };
    let jobs = client.jobs(&query).map_err(|error| client_failure(UNREACHED, error))?;
    let reference =
        |job: JobView| JobRef { id: job.origin(), tasks: job.array.map(|it| it.indexes) };
    Ok(jobs.into_iter().map(reference).collect())
}
