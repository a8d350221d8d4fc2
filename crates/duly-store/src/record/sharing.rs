use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use duly_core::{Name, Request, Treatment};
use prost::Message;

use super::request::RequestRecord;
use super::treatment::TreatmentRecord;
use crate::error::Fallible;

/// A table that grows to this many values starts afresh, so reading any amount takes bounded room.
const MOST_REMEMBERED: usize = 1 << 16;

/// Makes equal names, requests and treatments share one allocation as records are decoded.
#[derive(Default)]
pub(crate) struct Sharing {
    names: HashSet<Name>,
    requests: HashMap<Vec<u8>, Arc<Request>>,
    treatments: HashMap<Vec<u8>, Arc<Treatment>>,
}

impl Sharing {
    pub(super) fn name(&mut self, text: &str) -> Name {
        if let Some(name) = self.names.get(text) {
            return name.clone();
        }
        if self.names.len() >= MOST_REMEMBERED {
            self.names.clear();
        }
        let name = Name::from(text);
        self.names.insert(name.clone());
        name
    }

    pub(super) fn optional(&mut self, text: Option<String>) -> Option<Name> {
        text.map(|text| self.name(&text))
    }

    pub(super) fn names<C: FromIterator<Name>>(&mut self, texts: &[String]) -> C {
        texts.iter().map(|text| self.name(text)).collect()
    }

    /// Records hold a request still encoded, so that its twins are never decoded at all.
    pub(super) fn request(&mut self, encoded: Vec<u8>) -> Fallible<Arc<Request>> {
        if let Some(request) = self.requests.get(&encoded) {
            return Ok(request.clone());
        }
        if self.requests.len() >= MOST_REMEMBERED {
            self.requests.clear();
        }
        let request = Arc::new(RequestRecord::decode(&*encoded)?.load(self)?);
        self.requests.insert(encoded, request.clone());
        Ok(request)
    }

    pub(super) fn treatment(&mut self, encoded: Vec<u8>) -> Fallible<Arc<Treatment>> {
        if let Some(treatment) = self.treatments.get(&encoded) {
            return Ok(treatment.clone());
        }
        if self.treatments.len() >= MOST_REMEMBERED {
            self.treatments.clear();
        }
        let treatment = Arc::new(TreatmentRecord::decode(&*encoded)?.load(self)?);
        self.treatments.insert(encoded, treatment.clone());
        Ok(treatment)
    }
}
