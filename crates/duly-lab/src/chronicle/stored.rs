//! The record in a store.

use std::ops::ControlFlow;
use std::sync::Arc;

use duly_core::{Cluster, Entry, Fact, JobQuery, JobView, Name, State, Subject, Time, Uid};
use duly_store::mention::{self, Topic};
use duly_store::{History, Horizon, Kind, StoreError, Telemetry};

use super::Chronicle;

/// A store as it stood after `length` entries, though a writer may have gone on since.
pub struct StoredChronicle<'a> {
    pub history: &'a History,
    pub state: &'a State,
    pub length: u64,
    pub is_wanted: &'a dyn Fn() -> bool,
}

impl StoredChronicle<'_> {
    fn history(&self) -> Result<&History, StoreError> {
        self.is_wanted().then_some(self.history).ok_or(StoreError::Abandoned)
    }
}

impl Chronicle for StoredChronicle<'_> {
    fn state(&self) -> &State {
        self.state
    }

    fn length(&self) -> u64 {
        self.length
    }

    fn horizon(&self) -> Result<Option<Horizon>, StoreError> {
        self.history()?.horizon()
    }

    fn entries(&self, from: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let left = self.length.saturating_sub(from.saturating_sub(1));
        self.history()?.entries(from, left.min(limit as u64) as usize)
    }

    fn entries_about(&self, subject: &Subject) -> Result<Vec<(u64, Entry)>, StoreError> {
        let (subjects, mut found) = (std::slice::from_ref(subject), Vec::new());
        let topics = [Topic::Course, Topic::Slot, Topic::Forecast, Topic::Anomaly];
        self.history()?.each_about(subjects, &topics, self.length, |seq, mut entry| {
            mention::narrow(&mut entry, subject);
            found.push((seq, entry));
        })?;
        Ok(found)
    }

    fn courses_of(&self, subjects: &[Subject]) -> Result<Vec<(u64, Entry)>, StoreError> {
        let mut found = Vec::new();
        let keep = |seq, entry| found.push((seq, entry));
        self.history()?.each_about(subjects, &[Topic::Course], self.length, keep)?;
        Ok(found)
    }

    fn each_of_course(
        &self,
        subject: &Subject,
        visit: &mut dyn FnMut(Entry),
    ) -> Result<(), StoreError> {
        let subjects = std::slice::from_ref(subject);
        self.history()?.each_about(subjects, &[Topic::Course], self.length, |_, it| visit(it))
    }

    fn promised(&self, since: Time, until: Time) -> Result<Vec<Subject>, StoreError> {
        self.history()?.promised(since, until, self.length)
    }

    fn state_after(&self, length: u64) -> Result<State, StoreError> {
        self.history()?.state_after(length.min(self.length), self.is_wanted)
    }

    fn cluster_after(&self, length: u64) -> Result<Arc<Cluster>, StoreError> {
        let seq = self.history()?.configuration(length.min(self.length))?;
        let entries = seq.map(|seq| self.entries(seq, 1)).transpose()?.unwrap_or_default();
        let mut facts = entries.into_iter().flat_map(|entry| entry.facts).rev();
        let cluster = facts.find_map(|fact| match fact {
            Fact::Configured(cluster) => Some(cluster),
            _ => None,
        });
        Ok(cluster.unwrap_or_else(|| Arc::clone(State::default().cluster())))
    }

    fn jobs(&self, query: &JobQuery) -> Result<Vec<JobView>, StoreError> {
        let mut jobs: Vec<_> = self.state.views(query).collect();
        each_finished(self.state, self.history()?, query, |job| {
            jobs.push(job);
            ControlFlow::Continue(())
        })?;
        Ok(jobs)
    }

    fn each_ended_after(
        &self,
        query: &JobQuery,
        place: duly_store::Place,
        visit: &mut dyn FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.history()?.each_after(query, place, |job| {
            match had_finished(self.state, query, &job) {
                true => visit(job),
                false => ControlFlow::Continue(()),
            }
        })
    }

    fn each_job(
        &self,
        query: &JobQuery,
        visit: &mut dyn FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        match self.state.views(query).try_for_each(&mut *visit) {
            ControlFlow::Break(()) => Ok(()),
            ControlFlow::Continue(()) => each_finished(self.state, self.history()?, query, visit),
        }
    }

    fn newest(
        &self,
        among: duly_store::Among,
        before: duly_core::JobId,
        count: usize,
    ) -> Result<Vec<JobView>, StoreError> {
        self.history()?.newest(among, before.min(self.state.next_job_id()), count)
    }

    fn user_name(&self, uid: Uid) -> Option<Name> {
        match self.history.kind() {
            Kind::Live => Some(nix::unistd::User::from_uid(uid.0.into()).ok()??.name.into()),
            _ => (uid == Uid(0)).then(|| "root".into()),
        }
    }

    fn telemetry(&self) -> &dyn Telemetry {
        self.history.telemetry()
    }

    fn paper(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.history()?.papers(name)?.remove(name))
    }

    fn is_foreign(&self) -> bool {
        self.history.kind().is_foreign()
    }

    fn is_wanted(&self) -> bool {
        (self.is_wanted)()
    }
}

/// Visits the records that history had as of `state`.
pub fn each_finished(
    state: &State,
    history: &History,
    query: &JobQuery,
    mut visit: impl FnMut(JobView) -> ControlFlow<()>,
) -> Result<(), StoreError> {
    history.each(query, |job| match had_finished(state, query, &job) {
        true => visit(job),
        false => ControlFlow::Continue(()),
    })
}

/// Whether a record of history, a job's last or an earlier attempt's, was there as of `state`,
/// and is of a kind that the query asks for.
pub(crate) fn had_finished(state: &State, query: &JobQuery, record: &JobView) -> bool {
    match state.job(record.id) {
        None => state.has_issued(record.id),
        Some(live) => query.earlier_attempts && record.restarts < live.restarts,
    }
}
