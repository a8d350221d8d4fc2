//! Whom an entry is about. Every index of the journal follows from this.

use duly_core::{Entry, Fact, JobId, Subject, Time};

/// Its numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// A subject's making, and all that bears on its promises.
    Course = 1,
    Slot = 2,
    Forecast = 3,
    Anomaly = 4,
}

/// Stands for the site itself, as no job has this id. Its course has the acts, the configurations
/// and the closures of nodes.
pub const SITE: Subject = Subject::Job(JobId::MIN);
/// Nor has any this one. Its course has the policy's versions and the steps of rollouts.
pub const POLICY: Subject = Subject::Job(JobId::MAX);
/// Nor this. It is mentioned by every finding in the telemetry.
pub const ANOMALIES: Subject = Subject::Job(JobId(JobId::MAX.0 - 1));

pub fn each(entry: &Entry, mut visit: impl FnMut(Topic, Subject)) {
    for fact in &entry.facts {
        let mut of_job = |topic, job: &JobId| visit(topic, Subject::Job(*job));
        match fact {
            Fact::Submitted(submitted) => of_job(Topic::Course, &submitted.job),
            Fact::Amended(amended) => of_job(Topic::Course, &amended.job),
            Fact::Revived(revived) => of_job(Topic::Course, &revived.job),
            Fact::Sliced(sliced) => of_job(Topic::Course, &sliced.job),
            Fact::MoveOrdered(order) => {
                let jobs = [Some(order.job), order.berth.makes_way_for];
                jobs.iter().flatten().for_each(|it| of_job(Topic::Course, it));
            }
            Fact::TasksSplit { job, .. }
            | Fact::Launched { job }
            | Fact::Gauged { job, .. }
            | Fact::LimitChanged { job, .. }
            | Fact::LimitCut { job, .. }
            | Fact::Promised { job, .. }
            | Fact::PromiseRisk { job, .. }
            | Fact::PromiseVoided { job } => of_job(Topic::Course, job),
            Fact::Forced { broken, .. } => broken.iter().for_each(|it| of_job(Topic::Course, it)),
            Fact::SlotHeld { job, .. } | Fact::SlotDropped { job } => of_job(Topic::Slot, job),
            Fact::Forecasted(all) => all.iter().for_each(|(job, _)| of_job(Topic::Forecast, job)),
            Fact::Foretold(all) => all.iter().for_each(|it| of_job(Topic::Forecast, &it.job)),
            Fact::Audited(finding) => visit(Topic::Course, finding.subject.clone()),
            Fact::Noticed(anomaly) => {
                for party in anomaly.parties() {
                    [party.job, party.origin()].iter().for_each(|it| of_job(Topic::Anomaly, it));
                }
                visit(Topic::Anomaly, ANOMALIES);
            }
            Fact::Acted(_)
            | Fact::Configured(_)
            | Fact::NodeClosed { .. }
            | Fact::NodeOpened { .. } => visit(Topic::Course, SITE),
            Fact::PolicyActivated(_) | Fact::Steered(_) => visit(Topic::Course, POLICY),
            Fact::Reserved { reservation, .. } => {
                visit(Topic::Course, Subject::Reservation(reservation.name.clone()))
            }
            Fact::Unreserved { name, .. } | Fact::ReservationReady { name } => {
                visit(Topic::Course, Subject::Reservation(name.clone()))
            }
            _ => {}
        }
    }
}

/// The starts that it promises. A reservation that begins in the past is promised for now.
pub fn promises(entry: &Entry) -> impl Iterator<Item = (Time, Subject)> {
    entry.facts.iter().filter_map(|fact| match fact {
        Fact::Promised { job, promise } => Some((promise.by, Subject::Job(*job))),
        Fact::Reserved { reservation, .. } => {
            Some((reservation.start.max(entry.at), Subject::Reservation(reservation.name.clone())))
        }
        _ => None,
    })
}

/// Takes out other jobs' slots, forecasts and ranks, which may be a whole queue's.
pub fn narrow(entry: &mut Entry, subject: &Subject) {
    let is_subject = |job: &JobId| *subject == Subject::Job(*job);
    entry.facts.retain_mut(|fact| match fact {
        Fact::SlotHeld { job, .. } | Fact::SlotDropped { job } => is_subject(job),
        Fact::Forecasted(all) => {
            all.retain(|(job, _)| is_subject(job));
            all.shrink_to_fit();
            !all.is_empty()
        }
        Fact::Foretold(all) => {
            all.retain(|it| is_subject(&it.job));
            all.shrink_to_fit();
            !all.is_empty()
        }
        Fact::Reranked { .. } | Fact::Reviewed(_) => false,
        _ => true,
    });
    entry.facts.shrink_to_fit();
}
