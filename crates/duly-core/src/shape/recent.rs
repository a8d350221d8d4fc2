//! Shapes that were worked out lately. This changes no result: it saves working them out again.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{cmp, fmt};

use rustc_hash::FxBuildHasher;

use super::Shape;
use crate::site::{Grant, Site};
use crate::{Company, JobSpec, Request};

const PLACES: usize = 4096;

/// A request and its owner's grant, quick to compare. Its order means nothing, and nothing is read in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ShapeKey {
    hash: u64,
    pub request: Arc<Request>,
    pub grant: Option<Arc<Grant>>,
    pub company: Option<Arc<Company>>,
    /// Components have lanes of their own, since one can fit and yet not start.
    pub is_of_components: bool,
}

impl ShapeKey {
    pub fn new(request: Arc<Request>, grant: Option<Grant>, is_of_components: bool) -> Self {
        Self {
            hash: FxBuildHasher.hash_one((&request, &grant)) << 1 | u64::from(is_of_components),
            is_of_components,
            request,
            grant: grant.map(Arc::new),
            company: None,
        }
    }

    pub fn of(request: Arc<Request>, spec: &JobSpec, site: &Site) -> Self {
        let grant = site.grant(spec, &request.partitions);
        Self::new(request, grant, spec.part.is_some())
    }

    pub fn keeping(mut self, company: Option<Arc<Company>>) -> Self {
        if company.is_some() {
            self.hash ^= FxBuildHasher.hash_one(&company) << 1;
            self.company = company;
        }
        self
    }

    /// It is kept apart, so that a search by hashes makes no call.
    #[inline(never)]
    fn cmp_in_full(&self, other: &Self) -> cmp::Ordering {
        let by_request = match Arc::ptr_eq(&self.request, &other.request) {
            true => cmp::Ordering::Equal,
            false => self.request.cmp(&other.request),
        };
        by_request.then_with(|| (&self.grant, &self.company).cmp(&(&other.grant, &other.company)))
    }
}

impl Ord for ShapeKey {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        self.hash.cmp(&other.hash).then_with(|| self.cmp_in_full(other))
    }
}

impl PartialOrd for ShapeKey {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Default)]
pub(crate) struct Recent(Mutex<Vec<Option<Arc<Shape>>>>);

impl Recent {
    pub fn get_or_make(&self, key: ShapeKey, make: impl FnOnce(ShapeKey) -> Shape) -> Arc<Shape> {
        let place = key.hash as usize % PLACES;
        if let Some(known) = self.places()[place].as_ref().filter(|known| known.key == key) {
            return Arc::clone(known);
        }
        let shape = Arc::new(make(key));
        self.places()[place] = Some(Arc::clone(&shape));
        shape
    }

    fn places(&self) -> MutexGuard<'_, Vec<Option<Arc<Shape>>>> {
        let mut places = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        places.resize(PLACES, None);
        places
    }
}

/// States that differ only in what they have cached are equal.
impl PartialEq for Recent {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Recent {}

impl fmt::Debug for Recent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
