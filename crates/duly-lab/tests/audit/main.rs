//! Audits and advice, on days that are played in memory.

mod advice;
mod fairness;
mod late_news;
mod planted;
mod reports;
mod review;
mod stages;
mod why;

use std::path::Path;

use duly_core::{Policy, State};
use duly_lab::{
    Audit, AuditRequest, Audited, Chronicle, Memory, Play, Scenario, Work, audit, play,
};
use duly_slurm::conf::{self, Conf};

/// No line of the day may be refused.
fn played(config: &str, policy: &str, day: &str) -> (Memory, State) {
    let no_file = &mut |_: &Path| Err(std::io::ErrorKind::NotFound.into());
    let Conf { cluster, .. } = conf::read(Path::new("slurm.conf"), config, no_file).unwrap();
    let mut memory = Memory::default();
    let finale = play(Play {
        forecasts: false,
        scenario: &Scenario::parse(day).unwrap(),
        cluster,
        policy: Policy::shipped(policy).unwrap(),
        configure: &|| Err("no other configuration".to_owned()),
        recorder: Some(&mut memory),
        report: &mut |line, _, refusal| assert!(refusal.is_none(), "{line:?}: {refusal:?}\n{day}"),
    });
    let state = finale.unwrap().state;
    (memory, state)
}

fn request(job: u64) -> AuditRequest {
    AuditRequest { subject: Audited::Job(job.to_string()), by: None, account: None }
}

fn audited(chronicle: &dyn Chronicle, job: u64) -> Audit {
    audit(chronicle, &request(job), &Work::default()).unwrap()
}
