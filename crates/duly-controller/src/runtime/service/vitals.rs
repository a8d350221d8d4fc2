//! The controller's own condition. Reading it waits for neither the engine nor the store.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use duly_web::Vitals;

use super::Front;
use crate::runtime::now;

impl Front {
    pub fn vitals(&self) -> Vitals {
        let pulse = Arc::clone(&self.published.borrow().pulse);
        Vitals {
            has_rivals: self.tenure.has_rivals(),
            has_lapsed: !self.tenure.is_sure(),
            is_handing_over: self.is_handing_over.load(Ordering::Relaxed),
            calls: self.traffic.totals(),
            ..pulse.vitals(now())
        }
    }
}
