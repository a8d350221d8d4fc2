//! A cluster while it is served, with the trends that all of its readers share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use duly_lab::Trends;
use duly_wire::Fault;
use tokio::time::timeout;

use crate::auth::Pass;
use crate::backend::consult;
use crate::{Backend, Look, Pace, Reader, lock};

/// After this long, a reader of a live cluster makes do with the trends as they last stood.
const TRENDS_WITHIN: Duration = Duration::from_secs(2);

pub(crate) struct Site {
    pub backend: Arc<dyn Backend>,
    /// It is brought up to date only when somebody looks.
    folding: Arc<tokio::sync::Mutex<Trends>>,
    folded: Mutex<Arc<Trends>>,
    /// Held by one of the scrapes that are under way.
    pub(super) scraping: Arc<tokio::sync::Mutex<()>>,
}

impl Site {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        let trends = backend.vitals().map_or_else(Trends::default, |it| Trends::live(it.began));
        let folded = Mutex::new(Arc::new(trends.clone()));
        Self { backend, folding: Arc::new(trends.into()), folded, scraping: Arc::default() }
    }

    pub(super) async fn look<T: Send + 'static>(
        self: &Arc<Self>,
        pass: Option<Pass>,
        pace: Pace,
        work: impl FnOnce(&Look) -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let vitals = self.backend.vitals();
        let (is_live, is_anonymous) = (vitals.is_some(), pass.is_none());
        match is_live {
            true => _ = timeout(TRENDS_WITHIN, self.catch_up()).await,
            false => self.catch_up().await,
        }
        let trends = Arc::clone(&lock(&self.folded));
        let reader = pass.map_or(Reader::Anybody, |pass| pass.reader());
        consult(&*self.backend, reader, pace, move |chronicle, caller| {
            let (trends, vitals) = (&*trends, vitals.as_ref());
            work(&Look { chronicle, caller, is_anonymous, is_live, trends, vitals })
        })
        .await
    }

    /// Once begun it goes on to the end, though the reader may leave.
    async fn catch_up(self: &Arc<Self>) {
        let (mut trends, site) = (Arc::clone(&self.folding).lock_owned().await, Arc::clone(self));
        let folding = tokio::spawn(async move {
            let backend = Arc::clone(&site.backend);
            consult(&*backend, Reader::Server, Pace::Quick, move |chronicle, _| {
                // After an error it has got part of the way, and the next reader takes it further.
                _ = trends.catch_up(chronicle);
                *lock(&site.folded) = Arc::new(Trends::clone(&trends));
            })
            .await
        });
        _ = folding.await;
    }
}
