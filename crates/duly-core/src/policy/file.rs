//! The TOML form of a policy.

use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Order, Policy};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct PolicyError {
    /// Where in the text the mistake begins, in bytes.
    pub offset: usize,
    pub message: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Spanned<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    queue: Queue,
    plan: Plan,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Queue {
    order: Order,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Plan {
    slots: Spanned<Value>,
    #[serde(default)]
    persist: bool,
    backfill: Option<Spanned<bool>>,
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        let mistake = |offset, message: &str| PolicyError { offset, message: message.to_owned() };
        let File { name, queue, plan, .. } = toml::from_str(text)
            .map_err(|error| mistake(error.span().map_or(0, |span| span.start), error.message()))?;
        if name.get_ref().trim().is_empty() {
            return Err(mistake(name.span().start, "the name is empty"));
        }
        let slots = match plan.slots.get_ref() {
            Value::String(word) if word == "all" => u32::MAX,
            Value::Integer(count @ 1..) => u32::try_from(*count).unwrap_or(u32::MAX),
            _ => {
                let message = "slots must be a whole number from 1 up, or \"all\"";
                return Err(mistake(plan.slots.span().start, message));
            }
        };
        let forbidden = plan.backfill.filter(|backfill| !backfill.get_ref());
        if let Some(backfill) = forbidden.as_ref().filter(|_| slots > 1 || plan.persist) {
            let message = "without backfill only the first waiting job can hold a slot: \
                           set slots = 1 and persist = false";
            return Err(mistake(backfill.span().start, message));
        }
        Ok(Self {
            name: name.into_inner().into(),
            order: queue.order,
            slots,
            persist: plan.persist,
            backfill: forbidden.is_none(),
            text: text.into(),
        })
    }
}
