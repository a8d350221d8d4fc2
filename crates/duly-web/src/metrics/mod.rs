//! What `/metrics` serves. It has totals only, whoever asks: no label names a job, a user, an
//! account or a node. A scrape costs the nodes and the running jobs, and never the queue.

mod controller;
mod economy;
mod history;
mod present;
mod requests;
mod sheet;
mod trouble;

use duly_core::{Name, Private};
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
pub use requests::count_request;
use sheet::Sheet;

use crate::{Look, Vitals};

/// Later partitions count only in the cluster's totals. It bounds the licences too.
const MOST_NAMED: usize = 256;

pub fn render(look: &Look) -> String {
    let (state, mut sheet) = (look.chronicle.state(), Sheet::default());
    let is_hidden = state.sight(look.caller).hides(Private::Partitions);
    let partitions = state.cluster().partitions.iter().map(|it| &it.name);
    let partitions: Vec<&Name> = partitions.take(if is_hidden { 0 } else { MOST_NAMED }).collect();
    controller::report(&mut sheet, look.vitals, true);
    present::report(&mut sheet, look.chronicle, &partitions);
    economy::report(&mut sheet, state);
    trouble::report(&mut sheet, look.chronicle, look.is_live);
    history::report(&mut sheet, look.trends.counters(), &partitions);
    sheet.text()
}

/// For when the cluster's record cannot be read.
pub fn render_vitals(vitals: &Vitals) -> String {
    let mut sheet = Sheet::default();
    controller::report(&mut sheet, Some(vitals), false);
    sheet.text()
}

fn seconds(span: duly_core::Span) -> f64 {
    span.as_seconds_f64()
}
