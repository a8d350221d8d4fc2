//! Looking up promises that are about to be made: whose they are, and whether they are news.

use std::collections::BTreeMap;

use duly_core::{Caller, JobFilter, JobId, JobQuery, JobRef, JobView, Subject, Time};
use duly_slurm::syntax::parse_job_ref;
use serde::{Deserialize, Serialize};

use super::SUBJECTS_AT_ONCE;
use crate::card::no_such_job;
use crate::{Chronicle, InquiryError, Pledge, Stamp, pledges};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// `JOB`, or the array task `JOB_INDEX`.
    pub job: String,
    pub by: Option<Stamp>,
    pub contract: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub job: u64,
    /// The job has had a promise for this time, under this contract if it names one.
    pub is_recorded: bool,
}

/// For each claim, what was found or why its job was not.
pub fn look_up(
    chronicle: &dyn Chronicle,
    caller: &Caller,
    claims: &[Claim],
) -> Result<Vec<Result<Finding, String>>, InquiryError> {
    let (sight, mut findings) = (chronicle.state().sight(caller), Vec::new());
    for claims in claims.chunks(SUBJECTS_AT_ONCE) {
        let named =
            claims.iter().map(|claim| parse_job_ref(&claim.job).map_err(|it| it.to_string()));
        let named: Vec<_> = named.collect();
        let filter =
            JobFilter { jobs: named.iter().flatten().cloned().collect(), ..JobFilter::default() };
        let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
        let mut records =
            if query.filter.jobs.is_empty() { Vec::new() } else { chronicle.jobs(&query)? };
        records.retain(|it| sight.sees_job(&it.spec));
        let find = |(claim, named): (&Claim, Result<JobRef, String>)| {
            identify(chronicle, &claim.job, &named?, &records)
        };
        let jobs: Vec<_> = claims.iter().zip(named).map(find).collect();

        let subjects: Vec<_> = jobs.iter().flatten().copied().map(Subject::Job).collect();
        let pledges: BTreeMap<_, _> =
            pledges(chronicle, &subjects)?.into_iter().map(|it| (it.subject.clone(), it)).collect();
        findings.extend(claims.iter().zip(jobs).map(|(claim, job)| {
            let pledge = pledges.get(&Subject::Job(job.clone()?));
            Ok(Finding {
                job: job?.0,
                is_recorded: pledge.is_some_and(|it| has(it, claim, caller)),
            })
        }));
    }
    Ok(findings)
}

fn identify(
    chronicle: &dyn Chronicle,
    label: &str,
    named: &JobRef,
    records: &[JobView],
) -> Result<JobId, String> {
    let is_named = |record: &&JobView| match (&named.tasks, &record.array) {
        (None, _) => record.id == named.id,
        (Some(tasks), array) => {
            let array = array.as_ref().filter(|_| !label.contains('+'));
            array.is_some_and(|it| it.id == named.id && !it.indexes.is_disjoint(tasks))
        }
    };
    let record = records.iter().find(is_named).ok_or_else(|| no_such_job(chronicle, label))?;
    let live_tasks = chronicle.state().job(record.id).and_then(|job| job.tasks.as_ref());
    // The record that keeps the array's id also stands for the array.
    let is_alone =
        record.id != record.origin() && live_tasks.is_none_or(|it| it.indexes.len() == 1);
    match named.tasks.as_ref().is_none_or(|tasks| tasks.len() == 1 && is_alone) {
        true => Ok(record.id),
        false => Err(format!(
            "{label} has no id of its own; a promise to job {} is for its first task",
            named.id
        )),
    }
}

fn has(pledge: &Pledge, claim: &Claim, caller: &Caller) -> bool {
    let contract = claim.contract.as_deref();
    let mut promises = pledge.terms.iter().map(|term| &term.promise);
    pledge.shows_contracts_to(caller)
        && promises.any(|it| {
            claim.by.is_some_and(|by| by.0.as_seconds() == it.by.as_seconds())
                && (contract.is_none() || contract == it.contract.as_deref())
        })
}
