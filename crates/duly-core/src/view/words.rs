//! Limits, waits and preemption in plain words.

use std::fmt::{self, Display, Formatter};

use crate::{Breach, Detail, Extent, Holder, Measure, PreemptMode, Preemptible, Span, Time};

impl Display for Holder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account(account) => write!(f, "account {account}"),
            Self::Member { account, user } => write!(f, "user {user} in account {account}"),
            Self::Qos(qos) => write!(f, "QOS {qos}"),
            Self::QosUser { qos, user } => write!(f, "user {user} in QOS {qos}"),
            Self::QosAccount { qos, account } => write!(f, "account {account} in QOS {qos}"),
            Self::Rule(rule) => write!(f, "all jobs under rule {rule}"),
            Self::RuleUser { rule, user } => write!(f, "user {user} under rule {rule}"),
            Self::RuleAccount { rule, account } => write!(f, "account {account} under rule {rule}"),
        }
    }
}

impl Display for Measure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::RunningJobs => f.write_str("running jobs"),
            Self::SubmittedJobs => f.write_str("submitted jobs"),
            Self::WallMinutes => f.write_str("minutes of wall time"),
            Self::Amount(resource) => resource.fmt(f),
            Self::Minutes(resource) => write!(f, "{resource} times minutes"),
        }
    }
}

impl Display for Breach {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { holder, measure, limit, used, asked, .. } = self;
        let asked =
            if *asked == u64::MAX { "an unlimited number".to_owned() } else { asked.to_string() };
        match self.extent {
            Extent::EachJob => write!(
                f,
                "the limit on {measure} for one job of {holder} is {limit}, and the job asks for {asked}"
            ),
            _ => write!(
                f,
                "the limit on {measure} for {holder} is {limit}: the use so far is {used}, and the job needs {asked}"
            ),
        }?;
        f.write_str(match (self.waiting_helps, measure) {
            (false, _) => "; waiting will not help",
            (true, _) if self.asked > *limit && *used == 0 => {
                "; waiting will help, once the rule's hours or dates are over"
            }
            (true, Measure::Minutes(_)) => {
                "; waiting will help, as jobs end early and past use decays"
            }
            (true, _) => "; waiting will help, as other jobs end",
        })
    }
}

/// A length of time, as `90 s`, `45 min` or `2 h 30 min`.
struct Length(Span);

impl Display for Length {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_seconds();
        match (seconds / 3600, seconds / 60 % 60) {
            _ if seconds % 60 != 0 && seconds < 600 => write!(f, "{seconds} s"),
            (0, minutes) => write!(f, "{minutes} min"),
            (hours, 0) => write!(f, "{hours} h"),
            (hours, minutes) => write!(f, "{hours} h {minutes} min"),
        }
    }
}

impl Display for Detail {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Breach(breach) => breach.fmt(f),
            Self::Nodes(nodes) => write!(f, "these nodes are out of service: {}", nodes.join(", ")),
            Self::Neighbours(cause) => f.write_str(cause),
            Self::NeverFits(cause) => write!(f, "{cause}; waiting will not help"),
            Self::Switches { most, wait } => write!(
                f,
                "until it has waited {}, it takes only nodes that are under {most} switch{}",
                Length(*wait),
                if *most == 1 { "" } else { "es" }
            ),
            Self::InTheWay { reservation, longest_limit, has_no_gap, .. } => {
                match reservation.is_empty() {
                    true => f.write_str("it would run into a reservation"),
                    false => write!(f, "it would run into reservation {reservation}"),
                }?;
                if *has_no_gap {
                    f.write_str("; reservations that recur leave no gap as long as its time limit, so waiting will not help")?;
                }
                longest_limit.map_or(Ok(()), |limit| {
                    write!(f, "; the longest time limit that would start now is {}", Length(limit))
                })
            }
        }
    }
}

impl Display for Preemptible {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.guaranteed_runtime {
            Span::ZERO => f.write_str("it can be preempted at any time"),
            runtime => write!(f, "it can be preempted once it has run for {}", Length(runtime)),
        }?;
        let grace = Length(self.grace);
        let fate = if self.mode == PreemptMode::Cancel {
            "cancelled"
        } else {
            "requeued, and starts over"
        };
        match self.mode {
            PreemptMode::Suspend => f.write_str("; it is then suspended, and goes on later"),
            PreemptMode::Checkpoint => write!(
                f,
                "; it then gets its signal, has {grace} to save its work, and is requeued"
            ),
            _ if self.grace > Span::ZERO => write!(
                f,
                "; its srun steps then get TERM at once, and it has {grace} before it is {fate}"
            ),
            _ => write!(f, "; it is then {fate}"),
        }
    }
}

/// In RFC 3339 and UTC, to the second. A client shows it in its user's zone.
impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_second(self.as_seconds()) {
            Ok(timestamp) => timestamp.fmt(f),
            Err(_) => f.write_str("a time beyond the calendar"),
        }
    }
}
