//! The latest forecast of each waiting job, in few bytes, since there may be millions.

use std::sync::Arc;

use imbl::OrdMap;

use crate::{Forecast, ForecastCause, JobId, Span, Time};

const IDS_ON_A_PAGE: u64 = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Board {
    /// No page is empty, and each is in order of place.
    pages: OrdMap<u64, Arc<Vec<Note>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Note {
    at: Time,
    /// These count from `at`.
    p50_s: u32,
    p90_s: u32,
    raw_wait_s: u32,
    cause: ForecastCause,
    is_outdated: bool,
    place: u8,
}

/// A forecast as it is kept, which is in whole seconds from when it was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Posted {
    pub forecast: Forecast,
    /// Its job has changed since.
    pub is_outdated: bool,
}

fn locate(job: JobId) -> (u64, u8) {
    (job.0 / IDS_ON_A_PAGE, (job.0 % IDS_ON_A_PAGE) as u8)
}

impl Board {
    pub(crate) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    pub fn get(&self, job: JobId) -> Option<Posted> {
        let (page, place) = locate(job);
        self.pages.get(&page)?.iter().find(|note| note.place == place).map(Note::posted)
    }

    pub fn iter(&self) -> impl Iterator<Item = (JobId, Posted)> {
        self.pages.iter().flat_map(|(page, notes)| {
            notes
                .iter()
                .map(move |it| (JobId(page * IDS_ON_A_PAGE + u64::from(it.place)), it.posted()))
        })
    }

    pub fn post(&mut self, job: JobId, Posted { forecast, is_outdated }: Posted) {
        let (page, place) = locate(job);
        let Forecast { at, p50, p90, raw_wait, cause } = forecast;
        let seconds = |span: Span| span.as_seconds().clamp(0, u32::MAX.into()) as u32;
        let [p50_s, p90_s, raw_wait_s] = [p50 - at, p90 - at, raw_wait].map(seconds);
        let note = Note { at, p50_s, p90_s, raw_wait_s, cause, is_outdated, place };
        let notes = Arc::make_mut(self.pages.entry(page).or_default());
        match notes.binary_search_by_key(&place, |note| note.place) {
            Ok(index) => notes[index] = note,
            Err(index) => {
                notes.reserve_exact(1);
                notes.insert(index, note);
            }
        }
    }

    pub(super) fn remove(&mut self, job: JobId) {
        let (page, place) = locate(job);
        if self.get(job).is_some()
            && let Some(notes) = self.pages.get_mut(&page).map(Arc::make_mut)
        {
            notes.retain(|note| note.place != place);
            if notes.is_empty() {
                self.pages.remove(&page);
            }
        }
    }
}

impl Note {
    fn posted(&self) -> Posted {
        let Self { at, cause, is_outdated, .. } = *self;
        let [p50, p90, raw_wait] =
            [self.p50_s, self.p90_s, self.raw_wait_s].map(|it| Span::seconds(it.into()));
        Posted {
            forecast: Forecast { at, p50: at + p50, p90: at + p90, raw_wait, cause },
            is_outdated,
        }
    }
}

const _: () = assert!(size_of::<Note>() <= 24);
