//! The policy's versions, what a change would do, and the guards of a rollout.

mod diff;
mod economy;
mod guards;
mod log;
mod preview;
mod reading;
mod shut_out;
mod status;
mod warden;

pub(crate) use diff::Diff;
use duly_core::{Caller, Policy, Private};
pub use log::{Log, VersionText};
pub(crate) use log::{VersionNote, version_that_started};
pub(crate) use preview::{Preview, Stranded};
use serde::{Deserialize, Serialize};
pub use status::Status;
pub use warden::{look_at_rollout, next_look};

use crate::inquiry::document;
use crate::{Chronicle, InquiryError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PolicyQuery {
    /// Its last so many events.
    Log(usize),
    /// Without a number, the one in force.
    Version(Option<u32>),
    /// With `judges`, a rollout's stage is replayed.
    Status { judges: bool },
    /// Of a policy's text, over so many seconds of history.
    Preview { text: String, history_s: Option<i64> },
}

impl PolicyQuery {
    pub(crate) fn answer(
        &self,
        chronicle: &dyn Chronicle,
        caller: &Caller,
    ) -> Result<Vec<u8>, InquiryError> {
        let sight = chronicle.state().sight(caller);
        // Rules, reasons and figures name users, accounts and partitions.
        let is_private = sight.hides_any(&[
            Private::Jobs,
            Private::Accounts,
            Private::Users,
            Private::Partitions,
        ]);
        match self {
            _ if is_private => {
                Err(denied("read the policy's record, as this site has private data"))
            }
            Self::Preview { .. } if !caller.is_operator() => Err(denied("try a policy")),
            Self::Log(most) => document(Log::of(chronicle, *most)?),
            Self::Version(number) => document(VersionText::of(chronicle, *number)?),
            Self::Status { judges } => {
                document(Status::of(chronicle, *judges && caller.is_operator())?)
            }
            Self::Preview { text, history_s } => {
                let invalid = |it| InquiryError::Invalid(format!("the policy is not valid: {it}"));
                document(Preview::of(chronicle, Policy::parse(text).map_err(invalid)?, *history_s)?)
            }
        }
    }
}

fn denied(what: &str) -> InquiryError {
    InquiryError::Denied(format!("only an operator may {what}"))
}

/// `partition a`, or `partitions a and b`.
fn partition_words(names: &[String]) -> String {
    let plural = if names.len() == 1 { "" } else { "s" };
    format!("partition{plural} {}", crate::prose::listed(names))
}

fn strings(names: &[duly_core::Name]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}
