//! `duly verify`: proves the scheduler right from the journal.

use std::process::ExitCode;

use duly_lab::{MAX_VIOLATIONS, Verifier};
use duly_slurm::report::harmless;
use duly_store::History;
use duly_wire::{Layout, Verification, Violation};
use serde_json::json;

use crate::error::Result;
use crate::records::Records;
use crate::terminal::print;

const ENTRIES_AT_ONCE: usize = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(layout: &Layout, arguments: Arguments) -> Result<ExitCode> {
    let found = match Records::open(layout)? {
        Records::Live(mut client) => client.verify()?,
        Records::Saved(history) if history.kind().is_foreign() => {
            let (dir, kind) = (layout.dir().display(), history.kind());
            let cause = format!(
                "{dir} holds {kind}: Duly made none of its decisions, and cannot prove them"
            );
            return Err(crate::error::Error::new(cause)
                .hint("`duly audit JOB` says how closely a replay follows the record"));
        }
        Records::Saved(history) => verify_saved(&history)?,
    };
    print(&if arguments.json { as_json(&found) } else { as_text(&found) })?;
    Ok(if found.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn verify_saved(history: &History) -> Result<Verification> {
    let ((mut verifier, pruned), mut count) = (Verifier::for_journal(history)?, 0);
    loop {
        let entries = history.entries(pruned + count + 1, ENTRIES_AT_ONCE)?;
        if entries.is_empty() {
            break;
        }
        entries.iter().for_each(|entry| verifier.check(entry));
        count += entries.len() as u64;
    }
    let violations = verifier.finish().into_iter();
    let violations = violations.map(|it| Violation {
        entry: it.entry,
        rule: it.rule.to_owned(),
        message: it.message,
    });
    Ok(Verification { entries: count, pruned, violations: violations.collect() })
}

fn as_json(found: &Verification) -> String {
    let each = |it: &Violation| json!({"entry": it.entry, "rule": it.rule, "message": harmless(&it.message)});
    let violations: Vec<_> = found.violations.iter().map(each).collect();
    let result = json!({"passed": violations.is_empty(), "entries": found.entries, "pruned": found.pruned, "violations": violations});
    format!("{result:#}\n")
}

fn as_text(Verification { entries, pruned, violations }: &Verification) -> String {
    let line =
        |it: &Violation| format!("entry {}: {}: {}\n", it.entry, it.rule, harmless(&it.message));
    let verdict = match violations.len() {
        0 => format!("Verified: the journal's {entries} entries break no rule.\n"),
        1 => format!("Failed: 1 violation in {entries} entries.\n"),
        MAX_VIOLATIONS.. => {
            format!("Failed: these are the first violations in {entries} entries.\n")
        }
        count => format!("Failed: {count} violations in {entries} entries.\n"),
    };
    let unchecked = (*pruned > 0)
        .then(|| format!("The {pruned} before those were pruned, and their outcome is trusted.\n"));
    violations.iter().map(line).chain([verdict]).chain(unchecked).collect()
}
