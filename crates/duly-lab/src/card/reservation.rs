//! A reservation's card.

use duly_core::{Caller, Name, Span};
use duly_slurm::syntax::fold_hosts;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rough_length;
use super::text::Rows;
use crate::chronicle::Roster;
use crate::{
    Chronicle, InquiryError, PromiseNote, ReservationLife, Stamp, Standing, reservation_lives,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReservationCard {
    reservation: String,
    nodes: String,
    users: Vec<String>,
    accounts: Vec<String>,
    is_maintenance: bool,
    duration_s: i64,
    repeat_s: Option<i64>,
    made: Stamp,
    promised: Stamp,
    promise: Standing,
    promises: Vec<PromiseNote>,
    /// When all of its nodes were first in service and clear.
    started: Option<Stamp>,
    ended: Option<Stamp>,
    deleted_by: Option<u32>,
    deleted_by_name: Option<String>,
}

impl ReservationCard {
    /// Of the last that had this name.
    pub fn of(
        chronicle: &dyn Chronicle,
        caller: &Caller,
        name: &str,
    ) -> Result<Self, InquiryError> {
        let life = reservation_lives(chronicle, &name.into())?.pop();
        let ReservationLife { reservation, ready, ended, pledge } =
            life.ok_or_else(|| InquiryError::NotFound(format!("there is no reservation {name}")))?;
        let deleter = ended.and_then(|(_, by)| by);
        let texts = |names: &[Name]| names.iter().map(Name::to_string).collect();
        Ok(Self {
            reservation: name.into(),
            nodes: fold_hosts(&reservation.nodes),
            users: texts(&reservation.users),
            accounts: texts(&reservation.accounts),
            is_maintenance: reservation.is_maintenance,
            duration_s: reservation.duration.as_seconds(),
            repeat_s: reservation.repeat.map(Span::as_seconds),
            made: Stamp(pledge.terms[0].promise.made),
            promised: Stamp(pledge.binding().promise.by),
            promise: pledge.standing(),
            promises: pledge.notes(&chronicle.state().sight(caller)),
            started: ready.map(Stamp),
            ended: ended.map(|(at, _)| Stamp(at)),
            deleted_by: deleter.map(|uid| uid.0),
            deleted_by_name: deleter.map(|uid| Roster::new(chronicle).name(uid, None)),
        })
    }

    pub fn text(&self, zone: &TimeZone) -> String {
        let length = |seconds| rough_length(Span::seconds(seconds));
        let listed = |names: &[String]| (!names.is_empty()).then(|| names.join(","));
        let purpose = if self.is_maintenance { " (maintenance)" } else { "" };
        let repeat = self.repeat_s.map(|it| format!(", every {}", length(it))).unwrap_or_default();
        let deleted = self
            .deleted_by_name
            .as_ref()
            .map(|it| format!(", deleted by {it}"))
            .unwrap_or_default();
        let mut rows = Rows::default();
        rows.add("reservation", [format!("{}{purpose}", self.reservation)]);
        rows.add("users", listed(&self.users));
        rows.add("accounts", listed(&self.accounts));
        rows.add("nodes", [self.nodes.clone()]);
        rows.add("length", [format!("{}{repeat}", length(self.duration_s))]);
        rows.add("made", [self.made.local(zone)]);
        rows.add_promises(&self.promises, zone);
        rows.add("ready", self.started.map(|it| it.local(zone)));
        rows.add("ended", self.ended.map(|it| format!("{}{deleted}", it.local(zone))));
        rows.0
    }
}
