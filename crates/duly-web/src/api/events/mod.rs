//! What happened, from the journal: a page of it, or a stream that can be resumed.

mod event;
mod reading;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use duly_lab::inert_json;
use schemars::SchemaGenerator;
use serde_json::{Value, json};

use self::reading::{Cursor, Events, read};
use super::Call;
use super::answer::{Answer, Json};
use super::params::{Kind, LIMIT, Param};
use crate::backend::consult;
use crate::problem::Problem;
use crate::server::{EVENT_STREAM, Outlet, Response};
use crate::{Pace, Reader};

/// So that a stream reads a busy journal in batches.
const LEAST_PAUSE: Duration = Duration::from_millis(50);
const EVENTS_AT_ONCE: usize = 1000;

const EVENT_ID: Kind = Kind::Numbers { separators: ".", counts: &[1, 2] };
const AFTER: Param = Param::query(
    "after",
    EVENT_ID,
    "An event's id, or a page's `next`. Without it, a page begins with the oldest event that is \
     kept, and a stream begins now.",
);
const LAST_SEEN: Param =
    Param::header("Last-Event-ID", EVENT_ID, "As `after`, which it beats. Browsers send it.");
pub(super) const PARAMS: &[Param] = &[AFTER, LAST_SEEN, LIMIT];

pub(super) enum Happenings {
    Page(Json<Events>),
    Stream(Box<Response>),
}

impl Answer for Happenings {
    fn content(generator: &mut SchemaGenerator) -> Value {
        let mut content = Json::<Events>::content(generator);
        let about =
            "Server-sent events. Each one's `data` is an `Event`, and its `id` is that one's.";
        content[EVENT_STREAM] = json!({"schema": {"type": "string", "description": about}});
        content
    }

    fn into_response(self) -> Response {
        match self {
            Self::Page(page) => page.into_response(),
            Self::Stream(response) => *response,
        }
    }
}

pub(super) async fn list(call: Call) -> Result<Happenings, Problem> {
    let given =
        [&LAST_SEEN, &AFTER].into_iter().find_map(|it| Cursor::of(&call.values.numbers(it)));
    // A stream's cursor is checked at once, while an error can still be its status.
    let limit = if call.wants_stream { 0 } else { call.values.limit() };
    let wants_stream = call.wants_stream;
    let first = call.read(Pace::Quick, move |chronicle, caller| {
        let usual = if wants_stream { chronicle.length() } else { chronicle.pruned_length()? };
        read(chronicle, caller, given.unwrap_or(Cursor::after_entry(usual)), limit)
    });
    let first = first.await?;
    if !wants_stream {
        return Ok(Happenings::Page(Json::of(&first)));
    }
    let (reader, cursor) = (call.pass.reader(), first.next);
    let fill = move |outlet| follow(outlet, reader, cursor);
    Ok(Happenings::Stream(Box::new(Outlet::open(Arc::clone(&call.backend), Some(call.pass), fill))))
}

async fn follow(
    mut outlet: Outlet,
    reader: Reader,
    mut cursor: Cursor,
) -> Result<Infallible, Problem> {
    // An id with no event is remembered too, so a client resumes from here though it saw nothing.
    let place = |cursor: Cursor| format!("id: {cursor}\n\n");
    outlet.send(place(cursor)).await?;
    loop {
        let batch =
            consult(&*outlet.backend, reader.clone(), Pace::Quick, move |chronicle, caller| {
                read(chronicle, caller, cursor, EVENTS_AT_ONCE)
            });
        let Events { events, next, more } = batch.await??;
        let mut text = String::new();
        for event in events {
            let data = inert_json(serde_json::to_string(&event).unwrap_or_default());
            text += &format!("id: {}\ndata: {data}\n\n", event.id);
        }
        if !text.is_empty() {
            outlet.send(text).await?;
        }
        cursor = next;
        outlet.keep_alive(&place(cursor)).await?;
        if !more {
            tokio::time::sleep(LEAST_PAUSE).await;
            outlet.next_length(cursor.entry, &place(cursor)).await?;
        }
    }
}
