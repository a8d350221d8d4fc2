//! What differs between two policies, in their meaning and in their text.

use duly_core::{Aligned, Order, Policy, PolicyRule, align};
use duly_slurm::report::harmless;
use serde::Serialize;

use super::economy;
use crate::prose::Page;

/// Unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 2;

#[derive(Debug, Serialize)]
pub(crate) struct Diff {
    from: String,
    to: String,
    /// With what each policy has from the one that it extends.
    settings: Vec<Setting>,
    rules_added: Vec<String>,
    rules_removed: Vec<String>,
    rules_changed: Vec<String>,
    /// Prices and budgets. One that has changed is in both.
    cost_removed: Vec<String>,
    cost_added: Vec<String>,
    /// Each begins with `-`, `+`, a space or `@@`.
    lines: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Setting {
    key: &'static str,
    from: String,
    to: String,
}

fn settings(policy: &Policy) -> Vec<(&'static str, String)> {
    let order = match policy.order {
        Order::Submission => "submission",
        Order::ShortestLimit => "shortest-limit",
        Order::Multifactor => "multifactor",
        Order::Predicted => "predicted",
    };
    let slots = if policy.slots == u32::MAX { "all".to_owned() } else { policy.slots.to_string() };
    let weights = &policy.weights;
    let own = [
        ("queue.order", order.to_owned()),
        ("queue.pools", policy.has_pools.to_string()),
        ("plan.slots", slots),
        ("plan.persist", policy.persist.to_string()),
        ("plan.backfill", policy.backfill.to_string()),
        ("plan.promise_all", policy.promises_all.to_string()),
        ("priority.age", weights.age.to_string()),
        ("priority.fair_share", weights.fair_share.to_string()),
        ("priority.size", weights.size.to_string()),
        ("priority.partition", weights.partition.to_string()),
        ("priority.qos", weights.qos.to_string()),
    ];
    own.into_iter().chain(economy::settings(&policy.economy)).collect()
}

impl Diff {
    /// Each comes with what to call it.
    pub fn between((from, old): (String, &Policy), (to, new): (String, &Policy)) -> Self {
        let pairs = settings(old).into_iter().zip(settings(new)).filter(|(old, new)| old != new);
        let names = |of: &Policy, is_wanted: &dyn Fn(&PolicyRule) -> bool| -> Vec<String> {
            of.book.rules.iter().filter(|it| is_wanted(it)).map(|it| it.name.to_string()).collect()
        };
        let has_changed = |rule: &PolicyRule| {
            old.book.rule(&rule.name).is_some_and(|was| {
                let mut was = was.clone();
                was.offset = rule.offset;
                was != *rule
            })
        };
        let (cost_removed, cost_added) =
            economy::cost_changes(&old.economy.cost, &new.economy.cost);
        Self {
            cost_removed,
            cost_added,
            from,
            to,
            settings: pairs.map(|((key, from), (_, to))| Setting { key, from, to }).collect(),
            rules_added: names(new, &|it| old.book.rule(&it.name).is_none()),
            rules_removed: names(old, &|it| new.book.rule(&it.name).is_none()),
            rules_changed: names(new, &has_changed),
            lines: changed_lines(&old.text, &new.text),
        }
    }

    pub fn text(&self) -> String {
        let (mut page, Self { from, to, .. }) = (Page::default(), self);
        if self.lines.is_empty() {
            page.paragraph(&format!("Nothing differs between {from} and {to}."));
            return page.finish();
        }
        let row = |it: &Setting| vec![it.key.to_owned(), format!("{} -> {}", it.from, it.to)];
        page.table("Settings", self.settings.iter().map(row));
        let kinds = [
            ("added", &self.rules_added),
            ("removed", &self.rules_removed),
            ("changed", &self.rules_changed),
        ];
        let kinds = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        page.table("Rules", kinds.map(|(kind, names)| vec![kind.to_owned(), names.join(", ")]));
        let cost = [("removed", &self.cost_removed), ("added", &self.cost_added)].into_iter();
        let cost =
            cost.flat_map(|(kind, all)| all.iter().map(move |it| vec![kind.into(), it.clone()]));
        page.table("Prices and budgets", cost);
        let mut text = page.finish();
        if !text.is_empty() {
            text.push('\n');
        }
        for line in [format!("--- {from}"), format!("+++ {to}")].iter().chain(&self.lines) {
            text += &harmless(&line.replace('\t', " "));
            text.push('\n');
        }
        text
    }
}

fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
    let all = align(&old, &new);
    let (mut lines, mut number, mut is_in_hunk) = (Vec::new(), 1, false);
    for (position, line) in all.iter().enumerate() {
        let near = &all[position.saturating_sub(CONTEXT)..all.len().min(position + CONTEXT + 1)];
        let is_shown = near.iter().any(|it| !matches!(it, Aligned::Both(_)));
        if is_shown && !is_in_hunk {
            lines.push(format!("@@ line {number} @@"));
        }
        let (mark, text) = match line {
            Aligned::Both(text) => (' ', text),
            Aligned::Old(text) => ('-', text),
            Aligned::New(text) => ('+', text),
        };
        lines.extend(is_shown.then(|| format!("{mark}{text}")));
        (number, is_in_hunk) = (number + usize::from(mark != '-'), is_shown);
    }
    lines
}
