//! The first job that is blocked must hold a slot, or nothing protects it from backfill.

use duly_core::{Access, Condition, Measure, PartitionId, PartitionState, Span};

use super::jobs::Job;
use super::{Books, Rule, limits, request};

/// How many of a partition's best jobs are looked at, to keep the check linear.
const DEPTH: usize = 32;
/// A pass may end after so many starts, and leave the rest to the next.
const STARTS_OF_A_FULL_PASS: usize = 1000;

/// Whether a job that holds no slot is owed one.
enum Claim {
    Owed,
    /// It could not start even on an idle cluster, so the next job is first.
    Passed,
    Unclear,
}

impl Books {
    pub(super) fn check_first_blocked(&mut self) {
        self.pass.partitions.append(&mut self.pass.unfinished);
        if self.pass.started.len() >= STARTS_OF_A_FULL_PASS {
            self.pass.unfinished.append(&mut self.pass.partitions);
        }
        let policy = &self.site.policy;
        let slots = policy.sides().map(|it| it.slots).min().unwrap_or(0);
        let slots_are_spent =
            slots == 0 || (policy.persist && self.queue.slots.len() >= slots as usize);
        if slots_are_spent || policy.has_pools {
            return;
        }
        for &partition in self.pass.partitions.difference(&self.pass.vacated) {
            let line = self.queue.lines[partition.index()].iter().take(DEPTH);
            for rank in line.take_while(|rank| !self.queue.slots.contains_key(&rank.job)) {
                match self.claim(&self.jobs[&rank.job], partition) {
                    Claim::Passed => continue,
                    Claim::Unclear => {}
                    Claim::Owed => {
                        let (job, name) = (rank.job, &self.site.partition(partition).name);
                        let message = format!(
                            "job {job} is the first to wait in partition {name}, and has no slot"
                        );
                        self.broken.push((Rule::FirstBlocked, message));
                    }
                }
                break;
            }
        }
    }

    /// Whether it could pass up a start for a later one, by its data or by its like jobs' speeds.
    pub(super) fn may_choose(&self, job: &Job) -> bool {
        let economy = &self.site.policy.economy;
        (economy.data.locality && !job.request.wants().data.is_empty())
            || (economy.heeds_speeds() && self.site.is_mixed)
    }

    fn claim(&self, job: &Job, id: PartitionId) -> Claim {
        let (site, request, partition) = (&self.site, &job.request, self.site.partition(id));
        // One that is back from a slice has its turn after those that hold slots.
        let yields =
            self.has_returned(job.id) && self.queue.slots.values().any(|it| it.partition == id);
        if yields || self.check_eligible(job).is_err() {
            return Claim::Passed;
        }
        let (mut is_limited, preempts) = (false, site.preempts());
        for bound in limits::bounds(site, &job.spec, partition) {
            // Jobs that hold slots count against a limit too, as do tasks whose victims are leaving.
            let used = self.tally.used(&bound);
            match bound.measure {
                _ if bound.is_soft => is_limited = true,
                Measure::SubmittedJobs => {}
                Measure::RunningJobs if used >= bound.most.into() => return Claim::Passed,
                Measure::RunningJobs
                    if !preempts && used + (self.queue.slots.len() as u128) < bound.most.into() => {
                }
                _ => is_limited = true,
            }
        }
        // A start in this very pass may be what freed it, and the next pass then places it.
        let mut terms = job.dependency.iter().flat_map(|it| &it.terms);
        let follows_a_start = terms.any(|term| match term.condition {
            Condition::Begun(delay) => delay > Span::ZERO || !self.pass.started.is_empty(),
            _ => false,
        });
        let is_unclear = is_limited
            || job
                .spec
                .fair_terms()
                .is_some_and(|it| it.equal_access.is_some() || it.size_bound.is_some())
            || follows_a_start
            || job.spec.part.is_some()
            || request.wants().max_cost.is_some()
            || (preempts && !self.promises.is_empty())
            || self.suspended > 0
            || partition.tier < site.tier_of(request)
            || !site.reservations.is_empty()
            || request.reservation.is_some()
            || request.switches.is_some()
            || (request.partitions.len() > 1 && partition.access != Access::default())
            || matches!(partition.state, PartitionState::Down | PartitionState::Inactive);
        if is_unclear {
            return Claim::Unclear;
        }
        let mut fits = self.fits.borrow_mut();
        let could_fit = || request::could_fit(site, request, partition);
        match fits.entry((job.id, id)).or_insert_with(could_fit) {
            Some(true) => Claim::Owed,
            Some(false) => Claim::Passed,
            None => Claim::Unclear,
        }
    }
}
