//! A card's lines on cost.

use duly_core::{JobView, Sight, State};

use super::Card;
use crate::cost::JobCost;

pub(super) fn of(
    state: &State,
    sight: &Sight,
    job: &JobView,
    earlier: &[JobView],
) -> Option<JobCost> {
    JobCost::of(state, sight, &Vec::from_iter(earlier.iter().chain([job])))
}

impl Card {
    /// Each row's name, with its lines.
    pub(super) fn cost_rows(&self) -> [(&'static str, Vec<String>); 2] {
        let cost = self.cost.as_ref();
        [
            ("cost", cost.map(JobCost::lines).unwrap_or_default()),
            ("budget", cost.map(|it| it.warnings.clone()).unwrap_or_default()),
        ]
    }

    /// The rows on what it asks for beyond its amounts, and on its cost. Those with no lines are left out.
    pub fn terms(&self) -> Vec<(&'static str, Vec<String>)> {
        let placement = [("placement", self.company.words().collect())];
        let rows = placement.into_iter().chain(self.wants.rows()).chain(self.cost_rows());
        rows.filter(|(_, lines)| !lines.is_empty()).collect()
    }
}
