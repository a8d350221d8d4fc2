//! How long jobs have run: each user's latest, and a tally for the whole cluster.

use std::collections::VecDeque;
use std::sync::Arc;

use imbl::OrdMap;

use crate::{JobSpec, Limit, Request, Span, Time, Uid};

const JOBS_OF_A_USER: usize = 40;
const MOST_USERS: usize = 4096;
pub(super) const BINS: usize = 12;
/// At this total a tally is halved, so that it follows the latest jobs.
const FULL_TALLY: u32 = 1024;

/// For jobs with a limit, in ten-thousandths of it: where each bin ends, and what stands for it.
pub(super) const PARTS_OF_LIMIT: [(u32, u32); BINS] = [
    (17, 10),
    (50, 30),
    (130, 80),
    (320, 200),
    (700, 500),
    (1400, 1000),
    (2700, 2000),
    (4500, 3500),
    (6500, 5500),
    (8500, 7500),
    (9800, 9200),
    (u32::MAX, WHOLE_LIMIT),
];
pub(super) const WHOLE_LIMIT: u32 = 10_000;

/// The same for jobs with no limit, in seconds.
pub(super) const LENGTHS: [(u32, u32); BINS] = [
    (3, 2),
    (10, 5),
    (30, 15),
    (80, 45),
    (240, 140),
    (700, 400),
    (2100, 1200),
    (6200, 3600),
    (19_000, 10_800),
    (56_000, 32_400),
    (170_000, 97_200),
    (u32::MAX, 291_600),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunTimes {
    pub users: OrdMap<Uid, Arc<Habits>>,
    /// How many jobs fell in each bin of the parts of a limit.
    pub with_limit: [u32; BINS],
    /// How many fell in each bin of lengths.
    pub without_limit: [u32; BINS],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Habits {
    pub last_end: Time,
    /// The latest first.
    pub jobs: VecDeque<PastJob>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PastJob {
    pub traits: Traits,
    pub run_s: u32,
}

/// What makes two jobs of one user alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Traits {
    /// This and the hint are 0 where there is none.
    pub limit_s: u32,
    pub hint_s: u32,
    /// Digests, which are only ever compared.
    pub size: u32,
    pub name: u32,
}

impl Traits {
    pub fn of(spec: &JobSpec, request: &Request) -> Self {
        let counts = [request.tasks.unwrap_or(0), request.min_nodes, request.cpus_per_task];
        let gres = request.gres.iter().map(|gres| gres.count as u32);
        Self {
            limit_s: request.limit_as_submitted().and_then(Limit::finite).map_or(0, whole_seconds),
            hint_s: spec.timing.as_ref().and_then(|it| it.expected).map_or(0, whole_seconds),
            size: digest(counts.into_iter().chain(request.tasks_per_node).chain(gres)),
            name: digest(spec.name.bytes().map(u32::from)),
        }
    }
}

/// Rounded up, and at least 1.
fn whole_seconds(span: Span) -> u32 {
    (span + Span(999)).as_seconds().clamp(1, u32::MAX.into()) as u32
}

/// FNV-1a. Digests are stored, so this must not change.
fn digest(words: impl Iterator<Item = u32>) -> u32 {
    words.fold(0x811c_9dc5, |hash, word| (hash ^ word).wrapping_mul(0x0100_0193))
}

impl RunTimes {
    pub fn add(&mut self, now: Time, owner: Uid, traits: Traits, ran: Span) {
        let run_s = whole_seconds(ran);
        match u64::from(traits.limit_s) {
            0 => count(&mut self.without_limit, &LENGTHS, run_s.into()),
            limit => {
                let part = u64::from(run_s) * u64::from(WHOLE_LIMIT) / limit;
                count(&mut self.with_limit, &PARTS_OF_LIMIT, part);
            }
        }
        let job = PastJob { traits, run_s };
        let Some(habits) = self.users.get_mut(&owner).map(Arc::make_mut) else {
            self.make_room();
            self.users.insert(owner, Arc::new(Habits { last_end: now, jobs: [job].into() }));
            return;
        };
        habits.last_end = now;
        habits.jobs.truncate(JOBS_OF_A_USER - 1);
        habits.jobs.push_front(job);
    }

    /// Forgets the users who have been away longest, many at a time so that it is seldom needed.
    fn make_room(&mut self) {
        if self.users.len() >= MOST_USERS {
            let mut users: Vec<_> = self.users.iter().map(|(id, it)| (it.last_end, *id)).collect();
            users.sort_unstable();
            for (_, user) in &users[..MOST_USERS / 8] {
                self.users.remove(user);
            }
        }
    }
}

fn count(tally: &mut [u32; BINS], bins: &[(u32, u32); BINS], value: u64) {
    let bin = bins[..BINS - 1].partition_point(|(end, _)| u64::from(*end) < value);
    tally[bin] = tally[bin].saturating_add(1);
    if tally.iter().map(|it| u64::from(*it)).sum::<u64>() >= FULL_TALLY.into() {
        tally.iter_mut().for_each(|count| *count /= 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_remembered_is_bounded_and_is_the_latest() {
        let (mut times, regular) = (RunTimes::default(), Uid(0));
        let traits = Traits { limit_s: 60, hint_s: 0, size: 0, name: 0 };
        for user in 1..3 * MOST_USERS as u32 {
            for owner in [Uid(user), regular] {
                times.add(Time(user.into()), owner, traits, Span::seconds(30));
            }
        }
        assert!(times.users.len() <= MOST_USERS && !times.users.contains_key(&Uid(1)));
        assert_eq!(times.users[&regular].jobs.len(), JOBS_OF_A_USER);
        assert!(times.with_limit.iter().sum::<u32>() < FULL_TALLY);
    }
}
