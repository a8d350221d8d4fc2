//! Gauges of fragmentation and of budgets.

use duly_core::{BudgetLevel, State};
use duly_lab::top::Fragmentation;

use super::sheet::Sheet;

pub(super) fn report(sheet: &mut Sheet, state: &State) {
    let all = Fragmentation::of(state);
    for (name, stranded, _) in all.parts() {
        let help = format!("Free {name} that a job, drawn from the usual ones, could not use.");
        sheet.gauge(&format!("stranded_{}", name.to_lowercase()), &help).put(&[], stranded);
    }
    let ratios = sheet.gauge("fragmentation_ratio", "The part of what is free that is stranded.");
    for (resource, (_, stranded, free)) in ["cpu", "gpu"].into_iter().zip(all.parts()) {
        ratios.put(&[("resource", resource)], if free > 0.0 { stranded / free } else { 0.0 });
    }
    sheet
        .gauge("idle_racks", "Switches with nodes, all of which are idle.")
        .count(&[], all.idle_racks.into());

    let budgets = state.budgets(state.now());
    let family = sheet.gauge("budgets", "Budgets, by how much of each is used in its period.");
    for level in BudgetLevel::ALL {
        let count = budgets.iter().filter(|it| it.level() == level).count();
        family.count(&[("state", level.word())], count as u64);
    }
}
