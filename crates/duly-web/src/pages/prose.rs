//! The explanations that the commands print, laid out for a browser.

use duly_lab::Passage;
use duly_slurm::report::harmless;
use maud::{Markup, html};

use super::parts::job_link;

pub(super) fn passages(passages: &[Passage]) -> Markup {
    html! {
        div.prose {
            @for passage in passages {
                @match passage {
                    Passage::Paragraph(text) => p { (inline(text)) },
                    Passage::Note(text) => p.soft { (inline(text)) },
                    Passage::List { heading, items } => {
                        h3 { (harmless(heading)) }
                        ul { @for item in items { li { (inline(item)) } } }
                    }
                    Passage::Table { heading, rows } => {
                        h3 { (harmless(heading)) }
                        div.scroll tabindex="0" { table { tbody { @for row in rows {
                            tr { @for cell in row { td { (inline(cell)) } } }
                        } } } }
                    }
                }
            }
        }
    }
}

/// The first paragraph is the answer, and stands out.
pub(super) fn with_lead(all: &[Passage]) -> Markup {
    match all {
        [Passage::Paragraph(lead), rest @ ..] => {
            html! { p.lead { (inline(lead)) } @if !rest.is_empty() { (passages(rest)) } }
        }
        _ => passages(all),
    }
}

/// Sets what is between backticks as code, and links each `job 7` or `job 7_3`.
pub(super) fn inline(text: &str) -> Markup {
    let text = harmless(text);
    html! {
        @for (position, stretch) in text.split('`').enumerate() {
            @if position % 2 == 1 { code { (stretch) } } @else { (linked(stretch)) }
        }
    }
}

fn linked(text: &str) -> Markup {
    let mut stretches = text.split("job ");
    html! {
        (stretches.next().unwrap_or_default())
        @for stretch in stretches {
            @let end = stretch.find(|it: char| !it.is_ascii_digit() && it != '_');
            @let id = stretch[..end.unwrap_or(stretch.len())].trim_end_matches('_');
            "job "
            @if !id.is_empty() { (job_link(id)) }
            (stretch[id.len()..])
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn jobs_are_linked_and_all_else_stays_text() {
        assert_eq!(
            super::inline("behind job 7_2 (<b>), a job of job 9_[1-3]: `job 1 <i>`").0,
            "behind job <a href=\"/jobs/7_2\">7_2</a> (&lt;b&gt;), a job of job \
             <a href=\"/jobs/9\">9</a>_[1-3]: <code>job 1 &lt;i&gt;</code>"
        );
    }
}
