//! The `[health]` table.

use duly_core::{Health, Span};
use duly_slurm::conf::parse_set_aside;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::reader::{Reader, span_with_unit};
use super::spelling::Spelt;
use super::write::Table;
use crate::error::Result;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    prolog: Option<String>,
    epilog: Option<String>,
    task_prolog: Option<String>,
    task_epilog: Option<String>,
    hook_timeout: Option<Spanned<Value>>,
    hold_after_prolog: Option<bool>,
    check: Option<String>,
    check_interval: Option<Spanned<Value>>,
    check_drains: Option<bool>,
    silence: Option<Spanned<Value>>,
    return_to_service: Option<bool>,
    unkillable_after: Option<Spanned<Value>>,
    unkillable_program: Option<String>,
    set_aside_after: Option<Spanned<Value>>,
}

pub fn read(reader: &Reader, form: &Form) -> Result<Health> {
    let usual = Health::default();
    let program = |path: &Option<String>| {
        path.as_ref().filter(|it| !it.is_empty()).map(|it| reader.0.dir().join(it).into())
    };
    let span = |value, usual| -> Result<Span> {
        let within_bounds = |text: &str| match span_with_unit(text)? {
            span if span > Span::ZERO && span <= Health::MAX_SPAN => Ok(span),
            _ => Err("it must be above zero, and one day at most".to_owned()),
        };
        Ok(reader.optional(value, within_bounds)?.unwrap_or(usual))
    };
    let set_aside_after = reader.optional(&form.set_aside_after, parse_set_aside)?;
    Ok(Health {
        prolog: program(&form.prolog),
        epilog: program(&form.epilog),
        task_prolog: program(&form.task_prolog),
        task_epilog: program(&form.task_epilog),
        hook_timeout: span(&form.hook_timeout, usual.hook_timeout)?,
        holds_after_prolog: form.hold_after_prolog.unwrap_or(usual.holds_after_prolog),
        check: program(&form.check),
        check_interval: span(&form.check_interval, usual.check_interval)?,
        check_drains: form.check_drains.unwrap_or(usual.check_drains),
        silence: reader.span(&form.silence)?.or(usual.silence).filter(|it| *it > Span::ZERO),
        returns_to_service: form.return_to_service.unwrap_or(usual.returns_to_service),
        unkillable_after: span(&form.unkillable_after, usual.unkillable_after)?,
        unkillable_program: program(&form.unkillable_program),
        set_aside_after: set_aside_after.unwrap_or(usual.set_aside_after),
    })
}

pub fn table(health: &Health) -> Table {
    let Health {
        prolog,
        epilog,
        task_prolog,
        task_epilog,
        hook_timeout,
        holds_after_prolog,
        check,
        check_interval,
        check_drains,
        silence,
        returns_to_service,
        unkillable_after,
        unkillable_program,
        set_aside_after,
    } = health;
    let (mut table, usual) = (Table::default(), Health::default());
    let keys = ["prolog", "epilog", "task_prolog", "task_epilog", "check", "unkillable_program"];
    let paths = [prolog, epilog, task_prolog, task_epilog, check, unkillable_program];
    for (key, path) in keys.into_iter().zip(paths) {
        table.some(key, path.as_ref().map(|path| path.to_string_lossy().into_owned()));
    }
    table.spelt("hook_timeout", hook_timeout, &usual.hook_timeout);
    table.unless("hold_after_prolog", *holds_after_prolog, usual.holds_after_prolog);
    table.spelt("check_interval", check_interval, &usual.check_interval);
    table.unless("check_drains", *check_drains, usual.check_drains);
    let [silence, usual_silence] =
        [*silence, usual.silence].map(|it| it.unwrap_or_default().spell());
    table.unless("silence", silence, usual_silence);
    table.unless("return_to_service", *returns_to_service, usual.returns_to_service);
    table.spelt("unkillable_after", unkillable_after, &usual.unkillable_after);
    table.unless(
        "set_aside_after",
        set_aside_after.unwrap_or(0),
        usual.set_aside_after.unwrap_or(0),
    );
    table
}
