//! One job's run time, as a distribution: past run times, weighted by how alike the jobs were.

use super::run_times::{BINS, LENGTHS, PARTS_OF_LIMIT, PastJob, RunTimes, Traits, WHOLE_LIMIT};
use crate::{Job, MAX_LIMIT, Span, Uid};

/// The user's latest job has the weight 1, and these multiply it.
const OTHER_LIMIT: f64 = 0.08;
const OTHER_SIZE: f64 = 0.25;
const SAME_NAME: f64 = 4.0;
const LACKED_A_HINT: f64 = 0.08;
/// The weight of all the cluster's jobs together.
const CLUSTER: f64 = 0.03;
/// Multiples of a hint, with their weights.
const AROUND_A_HINT: [(f64, f64); 5] =
    [(0.5, 0.15), (0.8, 0.2), (1.0, 0.35), (1.25, 0.2), (2.0, 0.1)];
/// With no limit and no history, a job is taken to run for an hour.
const AN_HOUR: usize = 7;

#[derive(Debug)]
pub(crate) struct Prediction {
    /// Ascending: a run time, and the weight of those up to it.
    points: Vec<(Span, f64)>,
    limit: Option<Span>,
}

impl Prediction {
    /// As `quantile`, for the job's present or next attempt, which may be a slice.
    pub fn of_attempt(&self, job: &Job, part: f64, ran: Span) -> Span {
        let slice = job.request.time_limit().finite().filter(|_| job.request.is_in_slice());
        let rest = self.of_rest(job, part, ran);
        slice.map_or(rest, |limit| rest.min(limit).max(ran))
    }

    /// As `quantile`, for what slices and moves have left of the job.
    pub fn of_rest(&self, job: &Job, part: f64, ran: Span) -> Span {
        let Some(terms) = job.request.checkpointing() else { return self.quantile(part, ran) };
        let rest = Span(self.quantile(part, ran + terms.course.saved).0 - terms.course.saved.0);
        job.request.uncut_limit().finite().map_or(rest, |limit| rest.min(limit)).max(ran)
    }

    /// The run time that `part` of such jobs stay within, of those that run for more than `ran`.
    pub fn quantile(&self, part: f64, ran: Span) -> Span {
        let (past, left) = self.points.split_at(self.points.partition_point(|it| it.0 <= ran));
        let Some((longest, all)) = left.last() else {
            // It has outlasted all that is known. With no limit, it is as likely as not half done.
            let longer = Span((ran.0 as f64 / (1.0 - part)) as i64).min(MAX_LIMIT);
            return self.limit.unwrap_or(longer).max(ran);
        };
        let gone = past.last().map_or(0.0, |it| it.1);
        let wanted = gone + part * (all - gone);
        left.get(left.partition_point(|it| it.1 < wanted)).map_or(*longest, |it| it.0)
    }
}

impl RunTimes {
    pub(crate) fn predict(&self, owner: Uid, traits: Traits) -> Prediction {
        let mut points = Vec::new();
        self.each_point(owner, traits, |seconds, weight| {
            points.push((Span::seconds(libm::ceil(seconds) as i64), weight))
        });
        points.sort_by_key(|point| point.0);
        let mut sum = 0.0;
        for (_, weight) in &mut points {
            sum += *weight;
            *weight = sum;
        }
        let limit = (traits.limit_s > 0).then(|| Span::seconds(traits.limit_s.into()));
        Prediction { points, limit }
    }

    pub fn mean_seconds(&self, owner: Uid, traits: Traits) -> f64 {
        let (mut sum, mut weights) = (0.0, 0.0);
        self.each_point(owner, traits, |seconds, weight| {
            sum += seconds * weight;
            weights += weight;
        });
        sum / weights
    }

    fn each_point(&self, owner: Uid, traits: Traits, mut take: impl FnMut(f64, f64)) {
        let most = if traits.limit_s > 0 { traits.limit_s } else { u32::MAX };
        let mut take = |seconds: f64, weight| take(seconds.clamp(1.0, most.into()), weight);
        let own = self.users.get(&owner).into_iter().flat_map(|habits| &habits.jobs);
        for (rank, past) in (1..).map(f64::from).zip(own) {
            let (seconds, likeness) = as_guide(past, traits);
            take(seconds, likeness / (rank * libm::sqrt(libm::sqrt(rank))));
        }
        if traits.hint_s > 0 {
            for (multiple, weight) in AROUND_A_HINT {
                take(multiple * f64::from(traits.hint_s), weight);
            }
        }
        let (tally, bins, unit, fallback) = match f64::from(traits.limit_s) {
            0.0 => (&self.without_limit, &LENGTHS, 1.0, AN_HOUR),
            limit => (&self.with_limit, &PARTS_OF_LIMIT, limit / f64::from(WHOLE_LIMIT), BINS - 1),
        };
        let all = tally.iter().copied().map(f64::from).sum::<f64>() + 1.0;
        for (bin, (count, (_, value))) in tally.iter().zip(bins).enumerate() {
            let count = f64::from(*count) + f64::from(bin == fallback);
            if count > 0.0 {
                take(f64::from(*value) * unit, CLUSTER * count / all);
            }
        }
    }
}

/// What a past job suggests for a new one, and how much that counts.
fn as_guide(past: &PastJob, new: Traits) -> (f64, f64) {
    let (old, ran) = (past.traits, f64::from(past.run_s));
    let ratio = |new: u32, old: u32| f64::from(new) / f64::from(old);
    // A user's hints are worth what they have been worth before.
    let seconds = if new.hint_s > 0 && old.hint_s > 0 {
        ran * ratio(new.hint_s, old.hint_s)
    } else if new.limit_s > 0 && old.limit_s > 0 {
        ran * libm::sqrt(ratio(new.limit_s, old.limit_s))
    } else {
        ran
    };
    let factors = [
        (new.limit_s != old.limit_s, OTHER_LIMIT),
        (new.size != old.size, OTHER_SIZE),
        (new.name == old.name, SAME_NAME),
        (new.hint_s > 0 && old.hint_s == 0, LACKED_A_HINT),
    ];
    (seconds, factors.iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product())
}
