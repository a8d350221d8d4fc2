//! A simulated cluster's history, which dependencies, reports and the summary read.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Entry, Fact, JobId, JobQuery, JobView, Phase, StartReason, State, Subject, Time};

use super::read::EPOCH;
use crate::told::Tellings;
use crate::{JobTimes, Memory, Recorder, SimError, Told, subjects_to_audit};

pub struct Past<'a> {
    pub memory: Memory,
    /// Those whose promises may have been missed since this was last emptied.
    pub docket: RefCell<BTreeSet<Subject>>,
    before: State,
    backfilled: BTreeSet<JobId>,
    /// How often each job was sliced, and moved.
    interruptions: BTreeMap<JobId, (u32, u32)>,
    tellings: Tellings,
    next: Option<&'a mut dyn Recorder>,
}

impl Recorder for Past<'_> {
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError> {
        self.tellings.note(&entry);
        self.docket.get_mut().extend(subjects_to_audit(&self.before, &entry));
        for fact in &entry.facts {
            match fact {
                Fact::Started(it) if it.reason == StartReason::Backfill => {
                    self.backfilled.insert(it.job);
                }
                Fact::Sliced(it) => self.interruptions.entry(it.job).or_default().0 += 1,
                Fact::MoveOrdered(it) => self.interruptions.entry(it.job).or_default().1 += 1,
                _ => {}
            }
        }
        self.memory.record(entry.clone(), finished)?;
        self.next.as_mut().map_or(Ok(()), |next| next.record(entry, finished))
    }

    fn reached(&mut self, state: &State) {
        self.before = state.clone();
        self.memory.reached(state);
        self.next.iter_mut().for_each(|next| next.reached(state));
    }
}

impl<'a> Past<'a> {
    pub fn new(next: Option<&'a mut dyn Recorder>, has_forecasts: bool) -> Self {
        let tellings = Tellings::new(EPOCH, has_forecasts);
        let (memory, docket, before, backfilled, interruptions) = Default::default();
        Self { memory, docket, before, backfilled, interruptions, tellings, next }
    }

    /// One for each job id. Array tasks that never started share one.
    pub fn times(&self, state: &State) -> Vec<JobTimes> {
        let seconds = |time: Time| (time - EPOCH).as_seconds();
        let unfinished: Vec<_> = state.views(&JobQuery::default()).collect();
        let mut jobs = BTreeMap::new();
        for record in self.memory.finished().chain(&unfinished) {
            let (slices, moves) = self.interruptions.get(&record.id).copied().unwrap_or_default();
            let job = jobs.entry(record.id).or_insert(JobTimes {
                number: record.id.0 as i64,
                submit_s: seconds(record.submitted),
                start_s: None,
                end_s: None,
                run_s: 0,
                cpu_seconds: 0.0,
                was_backfilled: self.backfilled.contains(&record.id),
                slices,
                moves,
                told: Told::default(),
            });
            job.end_s = record.ending().map(|ending| seconds(ending.at));
            let Some(run) = &record.run else { continue };
            let until = match &record.phase {
                Phase::Ended(ending) => ending.at,
                Phase::Suspended(suspension) => suspension.since,
                _ => state.now(),
            };
            let run_s = (until - (run.started + run.suspended_for)).as_seconds();
            job.start_s.get_or_insert(seconds(run.started));
            job.run_s += run_s;
            job.cpu_seconds += record.size.cpus as f64 * run_s as f64;
        }
        let with_told = |(id, job): (JobId, JobTimes)| JobTimes {
            told: self.tellings.of(id, job.submit_s, job.start_s),
            ..job
        };
        jobs.into_iter().map(with_told).collect()
    }
}
