//! No job may start so as to delay the slot of one that outranks it, or that is promised. A slice
//! may delay none at all, and only a promised job may take a berth.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use duly_core::{JobId, Time};

use super::site::Rank;
use super::stock::Counter;
use super::{Books, Broken, Rule};

/// What a job that started or resumed in this pass holds of one counter.
struct Newcomer {
    rank: Rank,
    release_by: Time,
    amount: u64,
    is_slice: bool,
}

impl Books {
    pub(super) fn check_backfill(&mut self) {
        let mut newcomers = BTreeMap::<_, Vec<_>>::new();
        for job in self.pass.started.iter().filter_map(|id| self.jobs.get(id)) {
            let Some(run) = job.run.as_ref().filter(|run| run.suspension.is_none()) else {
                continue;
            };
            let (rank, release_by) =
                (self.site.rank(job, run.allocation.partition), run.release_by);
            let claims = run.claims.iter().copied().chain(self.stock.kept_by(job.id, run));
            for (position, amount) in claims {
                let first_slot = self.stock.counters[position].slots.first_key_value();
                if first_slot.is_some_and(|((start, _), _)| *start < release_by) {
                    newcomers.entry(position).or_default().push(Newcomer {
                        rank,
                        release_by,
                        amount,
                        is_slice: self.pass.sliced.contains(&job.id),
                    });
                }
            }
        }
        let delay = |(position, newcomers): (&usize, &Vec<_>)| {
            self.find_delay(&self.stock.counters[*position], newcomers)
        };
        let broken = newcomers.iter().find_map(delay);
        self.broken.extend(broken);
    }

    /// Sweeps the counter's future. Its use peaks only where a slot starts.
    fn find_delay(&self, counter: &Counter, newcomers: &[Newcomer]) -> Option<Broken> {
        let last_release = newcomers.iter().map(|it| it.release_by).max()?;
        let (mut releases, mut slot_ends) = (counter.releases.iter().peekable(), BinaryHeap::new());
        let mut booked = counter.used;
        for (&(start, holder), &(end, amount)) in counter.slots.range(..(last_release, JobId::MIN))
        {
            let time = start.max(self.now);
            booked += u128::from(amount);
            slot_ends.push(Reverse((end, amount)));
            while let Some((_, amount)) = releases.next_if(|((at, _), _)| *at <= time) {
                booked -= u128::from(*amount);
            }
            while let Some(&Reverse((end, amount))) = slot_ends.peek()
                && end <= time
            {
                booked -= u128::from(amount);
                slot_ends.pop();
            }
            if booked > counter.capacity
                && end > time
                && let Some(culprit) = self.culprit(counter, newcomers, holder, amount, time)
            {
                let name = counter.name();
                let (rule, claim) = match self.pass.sliced.contains(&culprit) {
                    true => (Rule::Slice, ""),
                    false if self.berths.contains_key(&holder) => {
                        (Rule::Backfill, ", in its berth,")
                    }
                    false => (Rule::Backfill, ", which outranks it or is promised,"),
                };
                let message = format!(
                    "job {culprit} takes {name} that job {holder}{claim} is planned to have"
                );
                return Some((rule, message));
            }
        }
        None
    }

    /// A newcomer that the holder outranks, if the slot has room at `time` only without all such.
    fn culprit(
        &self,
        counter: &Counter,
        newcomers: &[Newcomer],
        holder: JobId,
        amount: u64,
        time: Time,
    ) -> Option<JobId> {
        let is_berth = self.berths.contains_key(&holder);
        let rank = if is_berth { None } else { Some(self.rank_of_holder(holder)?) };
        let is_passer = |it: &&Newcomer| {
            let is_behind = rank.is_none_or(|rank| rank < it.rank);
            (self.promises.has(holder)
                || it.is_slice
                || (is_behind && !self.promises.let_start(it.rank.job)))
                && it.release_by > time
                && !self.may_go(it.rank.job, time, [holder].iter())
        };
        let passers = || newcomers.iter().filter(is_passer);
        let best_passer = passers().map(|it| it.rank).min()?;
        // One job's victim may leave room for another's slot too.
        let stays = |id| {
            passers().any(|it| it.rank.job == id) || !self.may_go(id, time, self.queue.slots.keys())
        };
        let running = counter.releases.iter().filter(|((at, id), _)| *at > time && stays(*id));
        // Under preemption, one slot may count on taking the place of another.
        let shares_with_slots = !self.site.preempts();
        let other_slots =
            counter.slots.range(..=(time, JobId::MAX)).filter(|((_, id), (end, _))| {
                let outranks = self.promises.has(*id)
                    || self.berths.contains_key(id)
                    || passers().all(|it| it.is_slice)
                    || self.rank_of_holder(*id).is_some_and(|other| other < best_passer);
                shares_with_slots && *end > time && *id != holder && outranks
            });
        let amounts =
            running.map(|(_, amount)| *amount).chain(other_slots.map(|(_, (_, amount))| *amount));
        let needed: u128 = amounts.chain([amount]).map(u128::from).sum();
        let passed: u128 = passers().map(|it| u128::from(it.amount)).sum();
        (needed > counter.capacity && needed.saturating_sub(passed) <= counter.capacity)
            .then_some(best_passer.job)
    }

    pub(super) fn rank_of_holder(&self, id: JobId) -> Option<Rank> {
        Some(self.site.rank(self.waiting(id).ok()?, self.queue.slots.get(&id)?.partition))
    }

    /// Whether one of the holders may have preempted the running job by `time`.
    pub(super) fn may_go<'a>(
        &self,
        id: JobId,
        time: Time,
        holders: impl Iterator<Item = &'a JobId>,
    ) -> bool {
        let Ok((job, run)) = self.running(id) else { return true };
        let mut holders = holders.filter_map(|id| self.jobs.get(id));
        self.site.preempts()
            && run.ran_by(time) >= self.site.guaranteed_runtime(job)
            && holders.any(|holder| self.site.may_preempt(holder, job, run))
    }
}
