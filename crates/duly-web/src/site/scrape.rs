//! `/metrics`. A controller gives its own condition when its store does not answer, which is when
//! that matters most.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use duly_wire::Fault;
use tokio::time::timeout;

use super::{Site, public};
use crate::auth::Pass;
use crate::problem::{Code, Problem};
use crate::server::{Response, Visit, respond};
use crate::{Pace, metrics};

/// Prometheus gives up after 10 s by default.
const WHOLE_WITHIN: Duration = Duration::from_secs(5);

pub(super) async fn answer(visit: &Visit) -> Result<Response, Problem> {
    let site = visit.site()?;
    let whole = match public(visit).await {
        Ok(pass) => whole(site, pass).await?,
        Err(problem) => {
            let is_unsure = problem.code == Code::Unavailable;
            if !(is_unsure && Pass::was_valid(visit, &*site.backend).await) {
                return Err(problem);
            }
            None
        }
    };
    let text = whole.or_else(|| site.backend.vitals().map(|it| metrics::render_vitals(&it)));
    Ok(respond(StatusCode::OK, metrics::CONTENT_TYPE, text.unwrap_or_default()))
}

/// There is none if a live cluster's record cannot be read in time.
async fn whole(site: &Arc<Site>, pass: Option<Pass>) -> Result<Option<String>, Fault> {
    let Some(vitals) = site.backend.vitals() else {
        return site.look(pass, Pace::Quick, metrics::render).await.map(Some);
    };
    // A reading that hangs keeps one of its user's turns, and their commands need the rest.
    let alone = match Arc::clone(&site.scraping).try_lock_owned() {
        Err(_) if !vitals.health().ok => return Ok(None),
        alone => alone.ok(),
    };
    let reading = site.look(pass, Pace::Quick, move |look| (metrics::render(look), alone).0);
    match timeout(WHOLE_WITHIN, reading).await {
        Err(_) | Ok(Err(Fault::Unavailable(_))) => Ok(None),
        Ok(text) => text.map(Some),
    }
}
