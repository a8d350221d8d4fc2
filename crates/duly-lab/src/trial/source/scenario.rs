//! A scenario as a workload: it is played once, and what came from outside is read from its record.

use std::collections::BTreeMap;

use duly_core::Policy;
use duly_slurm::Failure;

use super::Site;
use crate::trial::{Course, Workload};
use crate::{InquiryError, Line, Memory, Play, Scenario, play_with_accounts};

pub fn read_scenario(
    scenario: &Scenario,
    (cluster, accounts): Site,
) -> Result<Workload, InquiryError> {
    // It has no rule, so it refuses nothing that another policy might take.
    let policy = Policy::shipped("easy").unwrap_or_default();
    let (mut memory, mut run_times, mut refusals) = (Memory::default(), Vec::new(), Vec::new());
    let mut report = |line: &Line, out: &[u8], refusal: Option<Failure>| match refusal {
        Some(Failure { lines, causes, .. }) => {
            refusals.push((line.number, causes.into_iter().chain(lines).next().unwrap_or_default()))
        }
        // An `sbatch` that prints has only tried its job.
        None => run_times.extend(line.run_time().filter(|_| out.is_empty())),
    };
    let same = (cluster.clone(), policy.clone());
    let play = Play {
        scenario,
        cluster,
        policy,
        forecasts: false,
        configure: &|| Ok(same.clone()),
        recorder: Some(&mut memory),
        report: &mut report,
    };
    let state = play_with_accounts(accounts, play)?.state;
    let mut workload = Workload::of_history(&memory.chronicle(state), None, None)?;
    // The scenario says how long each job takes, whether or not it got to.
    for (job, runs) in workload.jobs.iter_mut().zip(run_times) {
        (job.course, job.courses) = (Course::completing(runs), BTreeMap::new());
    }
    workload.notes.clear();
    if let Some((line, cause)) = refusals.first() {
        workload.leave_out(
            refusals.len(),
            &format!("refused commands, of which line {line} is the first ({cause})"),
        );
    }
    Ok(workload)
}
