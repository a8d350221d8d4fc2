//! Counts of the HTTP requests that this process has answered.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use super::sheet::Sheet;
use crate::{Timings, lock};

/// Of pairs of a route and a status. Later ones count under the route `other`.
const MOST_SERIES: usize = 512;

#[derive(Default)]
struct Requests {
    counts: BTreeMap<(&'static str, u16), u64>,
    timings: Timings,
}

fn requests() -> MutexGuard<'static, Requests> {
    static REQUESTS: LazyLock<Mutex<Requests>> = LazyLock::new(Mutex::default);
    lock(&REQUESTS)
}

/// `route` is a pattern of the server's own, and never a path that a caller chose.
pub fn count_request(route: &'static str, status: u16, took: Duration) {
    let (mut requests, mut key) = (requests(), (route, status));
    if requests.counts.len() >= MOST_SERIES && !requests.counts.contains_key(&key) {
        key.0 = "other";
    }
    *requests.counts.entry(key).or_default() += 1;
    requests.timings.add(took);
}

pub(super) fn report(sheet: &mut Sheet) {
    let requests = requests();
    let family = sheet.counter("http_requests", "HTTP requests that were answered.");
    for ((route, status), count) in &requests.counts {
        family.count(&[("route", route), ("code", &status.to_string())], *count);
    }
    sheet
        .histogram("http_request_duration_seconds", "Time until an HTTP answer began.")
        .timings(&requests.timings);
}
