//! What the job should have asked for, as lines to paste.

use duly_lab::advice::Chain;
use duly_lab::{Advice, Inquiry, InquiryError};
use duly_slurm::report::harmless;
use maud::{Markup, html};

use super::Subject;
use crate::pages::parts::{empty, panel};
use crate::pages::visit::Visit;
use crate::pages::{prose, words};

pub(super) fn section(visit: &Visit, subject: &Subject) -> Result<Markup, InquiryError> {
    let advice: Advice = visit.ask(&Inquiry::Advice(subject.label.clone()))?;
    let basis = format!(
        "From {} of like jobs, of which {} completed",
        words::counted(advice.runs as u64, "run"),
        advice.completed_runs
    );
    let body = html! {
        @if advice.lines.is_empty() {
            @if advice.chain.is_none() { (empty("No change is advised", "")) }
        } @else {
            p { "Paste these below the script's last #SBATCH line. " (advice.saving.words()) }
            (lines(&advice.lines))
        }
        @if let Some(chain) = &advice.chain {
            p { (chain.evidence) " " strong { (chain.words()) } " " (Chain::HOW_TO) }
            (lines(&chain.commands()))
        }
        @for note in &advice.notes { p.soft { (prose::inline(note)) } }
    };
    Ok(html! {
        (panel("advice", "Advice", basis, body))
        @if !advice.suggestions.is_empty() {
            div.columns { @for (position, tip) in advice.suggestions.iter().enumerate() {
                (panel(&format!("tip-{position}"), tip.topic.heading(), "", html! {
                    (lines(&tip.lines))
                    p { (prose::inline(&tip.evidence)) " " strong { (tip.saving.words()) } }
                }))
            } }
        }
    })
}

fn lines(lines: &[String]) -> Markup {
    html! { pre tabindex="0" { @for line in lines { (harmless(line)) "\n" } } }
}
