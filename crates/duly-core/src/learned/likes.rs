//! What one user's jobs of one name and size have shown: their speed on each class of hardware,
//! and their bandwidth.

use std::sync::Arc;

use imbl::OrdMap;

use super::Traits;
use crate::state::Standing;
use crate::{
    Economy, Ending, Flow, Job, JobId, JobSpec, Name, Outcome, Pace, Request, State, Time, Uid,
};

const MOST_LIKES: usize = 4096;
const MOST_CLASSES: usize = 8;
const RUNS_KEPT: usize = 6;
/// With fewer runs on a class, its speed is not known.
const LEAST_RUNS: usize = 3;
/// News of like jobs reaches so many of the submissions that already wait.
const MOST_RENEWED: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Likeness {
    pub owner: Uid,
    /// The digests of [`Traits`].
    pub name: u32,
    pub size: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Like {
    pub last_news: Time,
    /// For each class of hardware, its latest run times in seconds. The latest of both is first.
    pub runs: Vec<(Name, Vec<u32>)>,
    /// What jobs are told. It follows `runs` only in large steps, so that they stay twins.
    pub paces: Vec<Pace>,
    pub flows: Vec<Flow>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Likes(pub OrdMap<Likeness, Arc<Like>>);

impl Likeness {
    pub fn of(spec: &JobSpec, request: &Request) -> Self {
        let Traits { name, size, .. } = Traits::of(spec, request);
        Self { owner: spec.owner.uid, name, size }
    }
}

impl Like {
    fn add_run(&mut self, hardware: Name, run_s: u32) {
        let known = self.runs.iter().position(|(name, _)| *name == hardware);
        let mut runs = known.map(|place| self.runs.remove(place).1).unwrap_or_default();
        runs.insert(0, run_s);
        runs.truncate(RUNS_KEPT);
        self.runs.insert(0, (hardware, runs));
        self.runs.truncate(MOST_CLASSES);

        let paces = self.measured_paces();
        let is_near = |(old, new): (&Pace, &Pace)| {
            old.hardware == new.hardware && old.run_s.abs_diff(new.run_s) <= old.run_s / 6
        };
        if paces.len() != self.paces.len() || !self.paces.iter().zip(&paces).all(is_near) {
            self.paces = paces;
        }
    }

    /// Jobs of one name can differ in length for other causes. So a class counts as slower only if
    /// each of its runs took a tenth longer than any on the fastest.
    fn measured_paces(&self) -> Vec<Pace> {
        let known = self.runs.iter().filter(|(_, runs)| runs.len() >= LEAST_RUNS);
        let mut known: Vec<_> = known.cloned().collect();
        known.iter_mut().for_each(|(_, runs)| runs.sort_unstable());
        known.sort_unstable();
        let median = |runs: &[u32]| runs[runs.len() / 2];
        let Some(fastest) = known.iter().map(|(_, runs)| runs).min_by_key(|runs| median(runs))
        else {
            return Vec::new();
        };
        let longest = fastest[fastest.len() - 1];
        let is_slower = |runs: &[u32]| runs[0] > longest.saturating_add(longest / 10);
        let pace = |(hardware, runs): &(Name, Vec<u32>)| Pace {
            hardware: hardware.clone(),
            run_s: median(if is_slower(runs) { runs } else { fastest }),
        };
        let differ = known.iter().any(|(_, runs)| is_slower(runs));
        known.iter().filter(|_| differ).map(pace).collect()
    }
}

impl Likes {
    pub fn of(&self, spec: &JobSpec, request: &Request) -> Option<&Like> {
        (!self.0.is_empty()).then(|| self.0.get(&Likeness::of(spec, request)))?.map(|it| &**it)
    }

    /// Gives a request what its like jobs have shown, in the place of what it had of that.
    pub(crate) fn inform(&self, economy: &Economy, spec: &JobSpec, request: &mut Request) {
        let like = self.of(spec, request);
        if like.is_none() && request.wants.is_none() {
            return;
        }
        let flows = like.iter().filter(|_| economy.infers_bandwidth()).flat_map(|it| &it.flows);
        let unsaid = flows.filter(|flow| !request.states_rate_of(&flow.channel));
        let inferred: Vec<_> = unsaid.map(|it| Flow { is_inferred: true, ..it.clone() }).collect();
        request.change_wants(|wants| {
            let paces = like.filter(|_| economy.heeds_speeds()).map(|it| it.paces.clone());
            wants.paces = paces.unwrap_or_default();
            wants.bandwidth.retain(|flow| !flow.is_inferred);
            wants.bandwidth.extend(inferred);
            wants.bandwidth.sort_unstable();
        });
    }

    /// Returns whether jobs are to be told something else now.
    fn change(&mut self, likeness: Likeness, now: Time, change: impl FnOnce(&mut Like)) -> bool {
        if self.0.len() >= MOST_LIKES && !self.0.contains_key(&likeness) {
            let mut all: Vec<_> = self.0.iter().map(|(key, it)| (it.last_news, *key)).collect();
            all.sort_unstable();
            all[..MOST_LIKES / 8].iter().for_each(|(_, key)| drop(self.0.remove(key)));
        }
        let like = Arc::make_mut(self.0.entry(likeness).or_default());
        let before = (like.paces.clone(), like.flows.clone());
        like.last_news = now;
        change(like);
        (&before.0, &before.1) != (&like.paces, &like.flows)
    }
}

impl Request {
    /// By `--bandwidth`, or as a counted resource or a licence.
    pub fn states_rate_of(&self, channel: &Name) -> bool {
        self.wants().bandwidth.iter().any(|it| it.channel == *channel && !it.is_inferred)
            || self.gres.iter().any(|it| it.name == *channel)
            || self.licences.iter().any(|it| it.0 == *channel)
    }
}

impl State {
    /// The bandwidth that the job's like jobs were last found to use.
    pub fn flows_of_likes(&self, job: &Job) -> &[Flow] {
        self.learned.likes.of(&job.spec, &job.request).map_or(&[], |it| &it.flows)
    }

    /// Only a whole run on one class of hardware tells its speed.
    pub(super) fn learn_speed(&mut self, id: JobId, ending: &Ending) {
        let Some((job, run)) = self.job(id).and_then(|job| Some((job, job.run.as_deref()?))) else {
            return;
        };
        let fetching: i64 = run.datasets.iter().map(|it| it.transfer.as_seconds()).sum();
        let ran_s = (run.run_time(ending.at).as_seconds() - fetching).clamp(1, i32::MAX.into());
        let run_s = match ending.outcome {
            Outcome::Completed => ran_s as u32,
            // It needed longer, and nothing says how much.
            Outcome::TimedOut => ran_s as u32 * 2,
            _ => return,
        };
        let hardware = <[Name; 1]>::try_from(self.site.hardware_of(&run.allocation));
        if let (Ok([hardware]), 0) = (hardware, job.request.course().saves) {
            self.learn_of_likes(id, |like| like.add_run(hardware, run_s));
        }
    }

    pub(super) fn learn_flows(&mut self, id: JobId, flows: &[Flow]) {
        self.learn_of_likes(id, |like| like.flows = flows.to_vec());
    }

    /// The like jobs that wait are told too, unless they hold a slot that lasts. Any other stands
    /// until the next pass plans it again, or an array at the head of the queue would never learn.
    fn learn_of_likes(&mut self, id: JobId, change: impl FnOnce(&mut Like)) {
        let Some(Job { spec, request, .. }) = self.job(id).cloned() else { return };
        if !self.learned.likes.change(Likeness::of(&spec, &request), self.now, change) {
            return;
        }
        let key = |id| (spec.owner.uid, Arc::clone(&spec.name), id);
        let namesakes = self
            .namesakes
            .range(key(JobId::MIN)..=key(JobId::MAX))
            .map(|(key, ())| key)
            .take(MOST_RENEWED);
        let renewed = |job: &Job| {
            let waiting = self.jobs.get(&job.id)?.waiting.as_ref()?;
            let is_free = job.promise.is_none()
                && !(self.slots.contains_key(&waiting.rank) && self.slot_lasts(job.id))
                && waiting.standing != Standing::Doomed;
            let mut request = Request::clone(&job.request);
            self.learned.likes.inform(&self.site.policy.economy, &job.spec, &mut request);
            let slot = || self.slots.get(&waiting.rank).map(|held| held.slot.clone());
            (is_free && request != *job.request).then(|| (job.id, Arc::new(request), slot()))
        };
        let records = namesakes.flat_map(|(.., origin)| self.records_of(*origin));
        for (id, request, slot) in records.filter_map(renewed).collect::<Vec<_>>() {
            // Each waits, so this cannot fail.
            _ = self.change_waiting(id, |job| job.request = request);
            _ = slot.map(|slot| self.hold_slot(id, &slot));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paces(runs: &[(&str, &[u32])]) -> Vec<u32> {
        let mut like = Like::default();
        for (hardware, all) in runs {
            all.iter().for_each(|run_s| like.add_run((*hardware).into(), *run_s));
        }
        like.paces.iter().map(|it| it.run_s).collect()
    }

    #[test]
    fn a_class_is_slower_only_when_its_runs_leave_no_doubt() {
        assert_eq!(paces(&[("a", &[100, 110, 105]), ("b", &[300, 290, 310])]), [105, 300]);
        assert_eq!(paces(&[("a", &[100, 110, 105]), ("b", &[300, 290])]), [0_u32; 0]);
        assert_eq!(paces(&[("a", &[100, 400, 105]), ("b", &[300, 290, 310])]), [0_u32; 0]);
        assert_eq!(paces(&[("a", &[100, 100, 100]), ("b", &[105, 106, 107])]), [0_u32; 0]);
    }
}
