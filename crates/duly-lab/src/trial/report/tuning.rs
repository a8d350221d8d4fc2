//! What a search found, in words.

use std::collections::BTreeMap;

use crate::prose::{Page, counted, listed};
use crate::trial::Tuning;

const MOST_TRIALS_SHOWN: usize = 8;

impl Tuning {
    pub fn text(&self) -> String {
        let (mut page, unit) = (Page::default(), self.objective.unit());
        let whose = self.focus.as_ref().map(|it| format!(" for {it}")).unwrap_or_default();
        let objective = format!("{}{whose}", self.objective.label());
        page.paragraph(&format!(
            "Played {} on the jobs before {}, to improve the {objective} and keep {}.",
            counted(self.trials.len(), "candidate"),
            self.split,
            listed(&self.constraints)
        ));
        if self.invalid > 0 {
            page.note(&format!(
                "{} made no valid policy.",
                counted(self.invalid, "other combination")
            ));
        }
        let trials = [&self.untuned].into_iter().chain(self.trials.iter().take(MOST_TRIALS_SHOWN));
        let rows = trials.map(|it| {
            let broken = if it.broken.is_empty() {
                String::new()
            } else {
                format!("breaks {}", listed(&it.broken))
            };
            vec![settings(&it.settings), unit.show(it.value, None), broken]
        });
        page.table("The best on that period", rows);
        let Some(winner) = &self.winner else {
            page.paragraph("No candidate beats the untuned policy within the constraints.");
            return page.finish();
        };
        page.paragraph("The winner and the untuned policy were then played on the later jobs.");
        winner.comparison.write(&mut page);
        let [before, after] = [winner.untuned_value, winner.value].map(|it| unit.show(it, None));
        let is_better = (winner.value > winner.untuned_value) == self.objective.is_better_higher();
        let verdict = match &winner.broken[..] {
            _ if winner.is_confirmed => "It holds up.".to_owned(),
            [] if !is_better || winner.value == winner.untuned_value => {
                "It does NOT hold up.".to_owned()
            }
            [] if winner.difference.interval.is_none() => {
                "There is no interval to confirm that.".to_owned()
            }
            [] => "That is NOT clearly better.".to_owned(),
            broken => format!("It does NOT hold up: it breaks {}.", listed(broken)),
        };
        page.paragraph(&format!(
            "The winner is {}. On the later jobs the {objective} goes from {before} to {after}, a change of {}. {verdict}",
            settings(&winner.settings),
            unit.show(winner.difference.value, winner.difference.interval)
        ));
        page.finish()
    }
}

fn settings(all: &BTreeMap<String, String>) -> String {
    let each: Vec<_> = all.iter().map(|(key, value)| format!("{key}={value}")).collect();
    if each.is_empty() { "untuned".to_owned() } else { each.join(" ") }
}
