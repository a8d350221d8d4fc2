//! A scenario as a workload: it is played once, and what came from outside is read from its record.

use std::collections::BTreeMap;

use duly_core::Policy;
use duly_slurm::Failure;

use super::Site;
use crate::trial::{Event, Workload};
use crate::{InquiryError, Line, Memory, Play, Scenario, play_with_accounts};

pub fn read_scenario(
    scenario: &Scenario,
    (cluster, accounts): Site,
) -> Result<Workload, InquiryError> {
    // It has no rule, so it refuses nothing that another policy might take.
    let policy = Policy::shipped("easy").unwrap_or_default();
    let (mut memory, mut courses, mut refusals) = (Memory::default(), Vec::new(), Vec::new());
    let mut settings = Vec::new();
    let mut report = |line: &Line, out: &[u8], refusal: Option<Failure>| match refusal {
        Some(Failure { lines, causes, .. }) => {
            refusals.push((line.number, causes.into_iter().chain(lines).next().unwrap_or_default()))
        }
        // An `sbatch` that prints has only tried its job.
        None => {
            let course = line.course().filter(|_| out.is_empty());
            courses.extend(course.map(|it| (it, line.nature.clone())));
            settings.extend(line.setting().map(|it| (line.at, Event::World(it.to_vec()))));
        }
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
    for (job, (course, nature)) in workload.jobs.iter_mut().zip(courses) {
        (job.course, job.courses) = (course, BTreeMap::new());
        job.nature = Some(Box::new(nature));
    }
    workload.events.extend(settings);
    workload.events.sort_by_key(|(at, _)| *at);
    workload.notes.clear();
    if let Some((line, cause)) = refusals.first() {
        workload.leave_out(
            refusals.len(),
            &format!("refused commands, of which line {line} is the first ({cause})"),
        );
    }
    Ok(workload)
}
