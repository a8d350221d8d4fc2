//! One request for a page: who looks, at what, and when.

use duly_core::{Private, Sight, State, Time};
use duly_lab::{Chronicle, Inquiry, InquiryError, Stamp};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use serde::de::DeserializeOwned;

use super::address::Address;
use crate::Look;

pub(super) struct Visit<'a> {
    pub look: &'a Look<'a>,
    pub chronicle: &'a dyn Chronicle,
    pub state: &'a State,
    pub sight: Sight<'a>,
    pub now: Time,
    pub zone: TimeZone,
    pub address: Address,
}

impl<'a> Visit<'a> {
    pub fn new(look: &'a Look<'a>, address: Address) -> Self {
        let state = look.chronicle.state();
        let (sight, now, zone) = (state.sight(look.caller), state.now(), TimeZone::system());
        Self { look, chronicle: look.chronicle, state, sight, now, zone, address }
    }

    /// Asks as the command line does, through the same gate.
    pub fn ask<T: DeserializeOwned>(&self, inquiry: &Inquiry) -> Result<T, InquiryError> {
        serde_json::from_slice(&inquiry.answer(self.chronicle, self.look.caller)?)
            .map_err(|cause| InquiryError::Invalid(format!("the answer cannot be read: {cause}")))
    }

    pub fn require(&self, kind: Private) -> Result<(), InquiryError> {
        match self.sight.hides(kind) {
            true => Err(InquiryError::Denied(format!(
                "this site shows its {} only to operators",
                kind.word()
            ))),
            false => Ok(()),
        }
    }

    pub fn local(&self, time: Time) -> DateTime {
        self.zone.to_datetime(Stamp(time).timestamp())
    }

    /// Leaves out the year, and on a live cluster the day, if that is the present one.
    pub fn clock(&self, time: Time) -> String {
        let (then, now) = (self.local(time), self.local(self.now));
        let form = match (then.year() == now.year(), then.date() == now.date()) {
            (_, true) if self.look.is_live => "%H:%M",
            (true, _) => "%-d %b %H:%M",
            (false, _) => "%-d %b %Y %H:%M",
        };
        then.strftime(form).to_string()
    }

    pub fn dated(&self, time: Time) -> String {
        let offset = self.zone.to_offset_info(Stamp(time).timestamp());
        format!("{} {}", self.local(time).strftime("%a %-d %b %Y %T"), offset.abbreviation())
    }

    pub fn when(&self, time: Time) -> Markup {
        html! { time datetime=(Stamp(time).to_string()) title=(self.dated(time)) { (self.clock(time)) } }
    }

    /// In RFC 3339, or in the server's zone as a form sends it.
    pub fn time(&self, key: &str) -> Result<Option<Time>, InquiryError> {
        let Some(text) = self.address.get(key) else { return Ok(None) };
        let local = |_| self.zone.to_timestamp(text.parse::<DateTime>()?);
        let instant = text.parse::<jiff::Timestamp>().or_else(local).map_err(|_| {
            InquiryError::Invalid(format!("{key} is {text:?}, and must be like 2030-01-31T09:00"))
        })?;
        Ok(Some(Time(instant.as_millisecond())))
    }
}
