//! What a policy's rules say of one job.

use super::{Bond, Boost, Circle, FairTerms, Job, JobId, JobSpec, Limit, Name, Span, Time};

/// It is worked out when a job is admitted or reviewed, and travels in that fact. So neither a pass
/// nor a recovery evaluates a rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Treatment {
    /// Those that bear on it in the order of the file, and then those that once did.
    pub touches: Vec<Touch>,
    /// Counts as a nice value does, the other way.
    pub priority: i32,
    pub fair: FairTerms,
    pub start_within: Option<Span>,
    /// From its submission.
    pub finish_within: Option<Span>,
    pub finish_by: Option<Time>,
    pub isolates_network: bool,
    pub bonds: Vec<Bond>,
    pub shares_gpu_with: Circle,
    /// What admission gives it in the place of one whole GPU.
    pub shards: Option<u32>,
}

/// One rule's bearing on a job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Touch {
    pub rule: Name,
    /// What the rule set, as its file said it. The policy may have changed since.
    pub effects: Name,
    pub bearing: Bearing,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bearing {
    Holds,
    /// It no longer matches, its hours are over, or it has left the policy.
    Lapsed,
    /// An expression failed, for this cause. Only the rule's restrictions hold.
    Failed(Name),
    /// It would match at a size that the job is therefore kept from.
    Bounds,
}

/// Where the review of waiting jobs against the rules stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuleReview {
    /// When the next one begins, or when the one that is under way did.
    pub due: Option<Time>,
    /// Where the one that is under way goes on.
    pub cursor: Option<JobId>,
    /// Jobs that wait again, and may have missed one while they ran. Ascending.
    pub returned: Vec<JobId>,
    /// A new policy brought about the one that is due, and not the clock.
    pub is_of_new_policy: bool,
}

impl Treatment {
    pub fn has_deadline(&self) -> bool {
        self.finish_within.is_some() || self.finish_by.is_some()
    }

    /// The rules whose limits bind the job.
    pub fn binding_rules(&self) -> impl Iterator<Item = &Name> {
        self.touches.iter().filter(|it| it.binds()).map(|it| &it.rule)
    }

    /// By when a rule wants a job done that was submitted then.
    pub fn deadline(&self, submitted: Time) -> Option<Time> {
        self.finish_within.map(|within| submitted + within).into_iter().chain(self.finish_by).min()
    }
}

impl Touch {
    pub(crate) fn binds(&self) -> bool {
        matches!(self.bearing, Bearing::Holds | Bearing::Failed(_))
    }
}

impl JobSpec {
    /// Its own nice value, less what rules give it.
    pub(crate) fn niceness(&self) -> i64 {
        i64::from(self.nice) - self.points_by_rule()
    }

    /// With its boost, if its deadline is near.
    pub fn points_by_rule(&self) -> i64 {
        let points =
            |it: &Treatment| i64::from(it.priority) + it.fair.boost.map_or(0, Boost::points);
        self.treatment.as_deref().map_or(0, points)
    }

    pub fn touches(&self) -> &[Touch] {
        self.treatment.as_ref().map_or(&[], |it| &it.touches)
    }
}

impl Job {
    /// The last start that meets a rule's deadline. Unlike its own, that one never withdraws it.
    pub fn last_start_by_rule(&self) -> Option<Time> {
        let deadline = self.spec.treatment.as_ref()?.deadline(self.submitted)?;
        match self.request.time_limit() {
            Limit::Finite(limit) => Some(deadline - limit),
            Limit::Unlimited => None,
        }
    }
}
