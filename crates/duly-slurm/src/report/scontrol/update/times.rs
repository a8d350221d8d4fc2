//! The keys that change a job's limit, its earliest start and its deadline.

use duly_core::{Limit, Span, Time, Timing};

use super::draft::{Draft, Edit, Objection, edit};
use super::error;
use crate::report::Context;
use crate::report::scontrol::pairs::{Pair, Sign};
use crate::syntax::{parse_limit, parse_span, parse_time};
use crate::{Failure, labels};

const MINUTE: Span = Span::minutes(1);
const BAD_TIME: &str = "Invalid time specified";

/// The sign may be on either side of the `=`.
pub fn sign(pair: &Pair) -> (Sign, &str) {
    match (pair.sign, pair.text().split_at_checked(1)) {
        (Sign::Set, Some(("+", rest))) => (Sign::Add, rest),
        (Sign::Set, Some(("-", rest))) => (Sign::Remove, rest),
        (sign, _) => (sign, pair.text()),
    }
}

pub fn limit(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let invalid = |cause| error("Invalid TimeLimit value").because(cause);
    let (direction, text) = match sign(pair) {
        (Sign::Add, text) => (1, text),
        (Sign::Remove, text) => (-1, text),
        (Sign::Set, text) => {
            let limit = parse_limit(text).map_err(invalid)?;
            return edit(move |draft| draft.request.limit = Some(limit));
        }
    };
    let minutes = direction * whole_minutes(parse_span(text).map_err(invalid)?);
    Ok(Box::new(move |draft| {
        draft.request.limit = Some(longer(draft.request.time_limit(), minutes)?);
        Ok(())
    }))
}

fn longer(limit: Limit, minutes: i64) -> Result<Limit, Failure> {
    let Limit::Finite(limit) = limit else {
        return Err(error("Invalid TimeLimit value").because("the job has no limit to start from"));
    };
    match limit + Span::minutes(minutes) {
        new if new > Span::ZERO => Ok(Limit::Finite(new)),
        _ => Err(error(format!(
            "TimeLimit decrement larger than current time limit ({} > {})",
            -minutes,
            whole_minutes(limit)
        ))),
    }
}

/// Rounds up.
fn whole_minutes(span: Span) -> i64 {
    span.0.saturating_add(MINUTE.0 - 1) / MINUTE.0
}

/// Gives a running job the limit that ends it then.
pub fn end(pair: &Pair, context: &Context) -> Result<Edit, Failure> {
    let (end, now) = (instant(pair, context)?, context.now);
    Ok(Box::new(move |draft| {
        let waits = || Objection::new("Job is not running", "set its TimeLimit or its Deadline");
        let run = draft.record.run.as_ref().ok_or_else(waits)?;
        if end <= now {
            return Err(Objection::new(BAD_TIME, "that is in the past; scancel ends a job now"));
        }
        let minutes = whole_minutes(end - (run.started + run.suspended_for)).max(1);
        draft.request.limit = Some(Limit::Finite(Span::minutes(minutes)));
        Ok(())
    }))
}

pub fn least_limit(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let limit = parse_limit(pair.text());
    let least = limit.map_err(|cause| error("Invalid TimeMin value").because(cause))?.finite();
    let minutes = least.map(|it| whole_minutes(it).to_string()).unwrap_or_default();
    // It has no bearing on a job that has started.
    edit(move |draft| {
        if draft.record.run.is_none() {
            draft.request.least_limit = least;
            draft.label(labels::TIME_MIN, &minutes);
        }
    })
}

pub fn check_least_limit(draft: &Draft) -> Result<(), Objection> {
    // Slices can leave a job less than its least, and that is no fault of an edit to something else.
    let (old, new) = (&draft.record.request, &draft.request);
    let is_changed = (old.least_limit, old.limit) != (new.least_limit, new.limit);
    let least = new.least_limit.filter(|_| is_changed && draft.record.run.is_none());
    if least.is_some_and(|least| Limit::Finite(least) > draft.request.time_limit()) {
        let words = "Invalid time-min specification (exceeds job's time or other limits)";
        return Err(Objection::new(words, "TimeMin would be longer than TimeLimit"));
    }
    Ok(())
}

pub fn begin(pair: &Pair, context: &Context) -> Result<Edit, Failure> {
    let begin = Some(instant(pair, context)?).filter(|begin| *begin > context.now);
    edit(move |draft| draft.spec.begin = begin)
}

pub fn deadline(pair: &Pair, context: &Context) -> Result<Edit, Failure> {
    let (deadline, now) = (instant(pair, context)?, context.now);
    Ok(Box::new(move |draft| {
        if deadline <= now {
            return Err(Objection::new(BAD_TIME, "that deadline is in the past"));
        }
        draft.spec.timing.get_or_insert_with(|| Timing::default().into()).deadline = Some(deadline);
        Ok(())
    }))
}

fn instant(pair: &Pair, context: &Context) -> Result<Time, Failure> {
    parse_time(pair.text(), context.now, &context.zone).map_err(|error| {
        Failure::new(1, error.slurm_line.clone()).then("No changes specified").because(error)
    })
}
