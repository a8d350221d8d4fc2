//! Counting promises as they are settled. The ledger's own code judges them, and this knows when to ask.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{PROBATION, Span, Subject, Time};
use duly_store::StoreError;

use super::books::Books;
use crate::{Chronicle, Pledge, READY_WITHIN, Standing, pledges};

const SUBJECTS_AT_ONCE: usize = 2048;
/// A start that was in time may be on its way to the disk for this long.
const NEWS_TAKES: Span = Span::seconds(10);

#[derive(Clone, Debug, Default)]
pub(super) struct Promises {
    open: BTreeMap<Subject, Watch>,
    /// When to ask about each. An early or repeated question does no harm.
    due: BTreeSet<(Time, Subject)>,
}

#[derive(Clone, Copy, Debug)]
struct Watch {
    /// The promises of earlier entries have been counted.
    first_entry: u64,
    /// When it was entered as kept, which a failure just after the start can undo.
    kept_at: Option<Time>,
    due: Time,
}

impl Promises {
    pub fn watch(&mut self, subject: Subject, first_entry: u64) {
        let watch = Watch { first_entry, kept_at: None, due: Time::MIN };
        self.open.entry(subject.clone()).or_insert(watch);
        self.stir(subject);
    }

    /// Something happened that may have settled it.
    pub fn stir(&mut self, subject: Subject) {
        self.ask_at(Time::MIN, subject);
    }

    fn ask_at(&mut self, time: Time, subject: Subject) {
        if let Some(watch) = self.open.get_mut(&subject) {
            self.due.remove(&(std::mem::replace(&mut watch.due, time), subject.clone()));
            self.due.insert((time, subject));
        }
    }

    pub fn settle(
        &mut self,
        chronicle: &dyn Chronicle,
        books: &mut Books,
    ) -> Result<(), StoreError> {
        let now = chronicle.state().now();
        let due = self.due.iter().take_while(|(time, _)| *time <= now);
        let due: Vec<_> = due.map(|(_, subject)| subject.clone()).collect();
        for subjects in due.chunks(SUBJECTS_AT_ONCE) {
            let mut next = BTreeMap::new();
            for pledge in pledges(chronicle, subjects)? {
                if let Some(time) = self.count(&pledge, chronicle, books) {
                    next.insert(pledge.subject, time);
                }
            }
            for subject in subjects {
                match next.get(subject) {
                    Some(time) => self.ask_at(*time, subject.clone()),
                    None => {
                        let watch = self.open.remove(subject);
                        watch.map(|watch| self.due.remove(&(watch.due, subject.clone())));
                    }
                }
            }
        }
        Ok(())
    }

    /// Returns when to ask again, unless it is settled for good.
    fn count(
        &mut self,
        pledge: &Pledge,
        chronicle: &dyn Chronicle,
        books: &mut Books,
    ) -> Option<Time> {
        let (state, term) = (chronicle.state(), pledge.binding());
        let (by, made) = (term.promise.by, term.promise.made);
        let began = books.periods.first()?.from;
        let watch = self.open.get_mut(&pledge.subject)?;
        if term.entry < watch.first_entry || by.max(made) < began {
            return None;
        }
        if let Some(at) = watch.kept_at.take() {
            books.amend(at, |it| it.promises_kept = it.promises_kept.saturating_sub(1));
        }
        let (slack, may_be_undone) = match &pledge.subject {
            Subject::Job(job) => (Span::ZERO, state.records_of(*job).next().is_some()),
            Subject::Reservation(_) => (READY_WITHIN, false),
        };
        match term.standing {
            Standing::Open | Standing::AtRisk => return Some(by + slack + Span(1)),
            Standing::Kept => {
                let at = term.started.unwrap_or(by);
                books.amend(at, |it| it.promises_kept += 1);
                if may_be_undone && state.now() <= at + PROBATION {
                    watch.kept_at = Some(at);
                    return Some(at + PROBATION + Span(1));
                }
                books.counters.activity.promises_kept += u64::from(books.counts(at.max(made)));
            }
            Standing::Missed if may_be_undone && state.now() < by + NEWS_TAKES => {
                return Some(by + NEWS_TAKES);
            }
            Standing::Missed => {
                books.amend(by, |it| it.promises_missed += 1);
                books.counters.activity.promises_missed += u64::from(books.counts(by.max(made)));
            }
            Standing::None | Standing::Void | Standing::Replaced => {}
        }
        watch.first_entry = pledge.terms.last()?.entry + 1;
        None
    }
}
