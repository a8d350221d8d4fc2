//! A job's record while it is being edited.

use std::fmt::Display;

use duly_core::{
    Action, Amendment, Change, Dependency, JobSpec, JobView, Refusal, RefusalKind, Request,
};

use crate::Failure;
use crate::report::job::HELD_AT_RESTART;
use crate::report::scontrol::pairs::slurm_words;
use crate::syntax::bandwidth_hint;

pub type Edit = Box<dyn Fn(&mut Draft) -> Result<(), Objection>>;

pub struct Draft<'a> {
    pub record: &'a JobView,
    pub spec: JobSpec,
    pub request: Request,
    /// These two are as in an [`Amendment`].
    pub dependency: Option<Box<Dependency>>,
    pub throttle: Option<u32>,
    /// What follows the change.
    pub hold: Option<Action>,
}

/// Why one record cannot be changed.
pub enum Objection {
    /// Slurm's words, which it says together with the job's id, and the cause.
    Words(&'static str, String),
    Said(Failure),
}

impl<'a> Draft<'a> {
    pub fn of(record: &'a JobView) -> Self {
        let (spec, request) = (JobSpec::clone(&record.spec), Request::clone(&record.request));
        Self { record, spec, request, dependency: None, throttle: None, hold: None }
    }

    /// An empty value removes the label.
    pub fn label(&mut self, key: &str, value: &str) {
        self.set_label(key, Some(value).filter(|it| !it.is_empty()));
    }

    pub fn set_label(&mut self, key: &str, value: Option<&str>) {
        let others = self.spec.labels.iter().filter(|(known, _)| *known != key);
        self.spec.labels = others.chain(value.map(|value| (key, value))).collect();
    }

    /// A later hold then has the usual reason.
    pub fn forget_requeued_hold(&mut self) {
        self.label(HELD_AT_RESTART, "");
    }

    /// `None` if nothing differs.
    pub fn into_change(self) -> Option<Change> {
        let Self { record, spec, request, dependency, throttle, .. } = self;
        let unchanged = Amendment::of(record);
        let amendment = Amendment { spec, request, dependency, throttle, ..unchanged.clone() };
        (amendment != unchanged).then(|| Change::Amend(Box::new(amendment)))
    }
}

impl Objection {
    pub fn new(words: &'static str, cause: impl Display) -> Self {
        Self::Words(words, cause.to_string())
    }

    pub fn of_kind(kind: RefusalKind, cause: impl Display) -> Self {
        Refusal::new(kind, cause.to_string()).into()
    }
}

impl From<Failure> for Objection {
    fn from(failure: Failure) -> Self {
        Self::Said(failure)
    }
}

impl From<Refusal> for Objection {
    fn from(refusal: Refusal) -> Self {
        let words = match refusal.kind {
            RefusalKind::TooWide => "Node count specification invalid",
            kind => slurm_words(kind),
        };
        let hint = bandwidth_hint(&refusal).map(|hint| format!("; {hint}"));
        Self::Words(words, refusal.message + &hint.unwrap_or_default())
    }
}

pub fn edit(change: impl Fn(&mut Draft) + 'static) -> Result<Edit, Failure> {
    Ok(Box::new(move |draft| {
        change(draft);
        Ok(())
    }))
}

/// Slurm leaves some values to its controller, so what is wrong with them is said of each job.
pub fn edit_with<T: 'static>(
    value: Result<T, impl Display>,
    kind: RefusalKind,
    change: impl Fn(&mut Draft, &T) + 'static,
) -> Result<Edit, Failure> {
    let value = value.map_err(|cause| cause.to_string());
    Ok(Box::new(move |draft| {
        change(draft, value.as_ref().map_err(|cause| Objection::of_kind(kind, cause))?);
        Ok(())
    }))
}
