//! Acts that were forced before a submission, and that still had effect when it came.

use duly_core::{Entry, Fact, Subject};

use crate::Chronicle;
use crate::fork::{Halt, Tape, Undo, Work};

/// The latest is first, so that the earliest has the last word.
pub(super) fn before(
    chronicle: &dyn Chronicle,
    first_entry: u64,
    tape: &Tape,
    work: &Work,
) -> Result<Vec<Undo>, Halt> {
    let jobs = tape.start.running_jobs().map(|job| Subject::Job(job.id));
    let reservations = tape.start.header().reservations.into_iter();
    let mut subjects: Vec<_> =
        reservations.map(|it| Subject::Reservation(it.name.clone())).chain(jobs).collect();
    subjects.sort();
    work.spend(subjects.len() as u64)?;
    let is_forced = |entry: &Entry| entry.facts.iter().any(|it| matches!(it, Fact::Forced { .. }));
    let mut entries = chronicle.courses_of(&subjects)?;
    entries.retain(|(number, _)| *number < first_entry);
    let (mut undone, mut remade) = (Vec::new(), Vec::new());
    for (number, entry) in entries.iter().rev() {
        let earlier = is_forced(entry).then(|| chronicle.state_after(number - 1)).transpose()?;
        for fact in &entry.facts {
            match (fact, &earlier) {
                // What had that name before is another reservation.
                (Fact::Unreserved { name, .. }, _) => remade.push(name),
                (Fact::Reserved { reservation, .. }, Some(earlier))
                    if !remade.contains(&&reservation.name) =>
                {
                    let name = &reservation.name;
                    undone
                        .push(Undo::Reservation(name.clone(), earlier.reservation(name).cloned()));
                }
                (Fact::LimitChanged { job, .. }, Some(earlier)) => {
                    undone.extend(
                        earlier.job(*job).map(|it| Undo::Limit(*job, it.request.uncut_limit())),
                    );
                }
                _ => {}
            }
        }
    }
    undone.extend(suspensions(chronicle, tape)?);
    Ok(undone)
}

/// A suspension is not indexed, but its time is in the state.
fn suspensions(chronicle: &dyn Chronicle, tape: &Tape) -> Result<Vec<Undo>, Halt> {
    const MOST_AT_ONE_INSTANT: usize = 256;
    let mut undone = Vec::new();
    for job in tape.start.running_jobs() {
        let suspension = job.run.as_ref().and_then(|run| run.suspension);
        let Some(since) = suspension.filter(|it| it.is_held).map(|it| it.since) else { continue };
        let entries =
            chronicle.entries(chronicle.length_before(since)? + 1, MOST_AT_ONE_INSTANT)?;
        let was_forced = entries.iter().take_while(|entry| entry.at == since).any(|entry| {
            let has = |test: &dyn Fn(&Fact) -> bool| entry.facts.iter().any(test);
            has(&|it| matches!(it, Fact::Forced { .. }))
                && has(&|it| matches!(it, Fact::Suspended { job: id, .. } if *id == job.id))
        });
        undone.extend(was_forced.then_some(Undo::Suspension(job.id)));
    }
    Ok(undone)
}
