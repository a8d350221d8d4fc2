//! The overview. Without a token it shows totals, and no name of a job, a user or an account.

mod charts;
mod trouble;

use duly_core::{Census, Hindrance, NodeState, Span};
use duly_lab::InquiryError;
use duly_lab::trends::Activity;
use maud::{Markup, html};

use super::address::Address;
use super::frame::{Content, Section};
use super::parts::{Tile, Tone, heading, notice, panel};
use super::trend::Period;
use super::visit::Visit;
use super::{findings, jobs, words};

const NEXT_TO_START: usize = 8;

pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    let period = Period::chosen(visit, Span::days(1))?;
    let (census, total) = (visit.state.census(), visit.look.trends.total(period.since));
    let (course, cluster, is_known) =
        (period.course(visit), visit.state.cluster(), !visit.look.is_anonymous);
    let hardware = [
        (cluster.nodes.len() as u64, "node"),
        (census.all.capacity.cpus, "CPU"),
        (census.all.capacity.gpus, "GPU"),
    ];
    let about = html! {
        @for (count, noun) in hardware.into_iter().filter(|it| it.0 > 0) { (words::counted(count, noun)) " · " }
        "since " (visit.when(course.axis.from))
    };
    let head = visit.state.head_of_queue(if is_known { NEXT_TO_START } else { 0 });
    let body = html! {
        (heading("Overview", about, period.choices(visit)))
        (alerts(visit, &census))
        @if is_known { (super::cost::alert(visit)) }
        @if visit.look.is_live && total.submitted + census.all.waiting.jobs + census.all.running.jobs == 0 {
            (notice(Tone::Blue, html! { span {
                strong { "Nothing runs or waits. " } "Submit a job with " code { "sbatch --wrap 'sleep 60'" } ", and this page follows it."
            } }))
        }
        div.tiles { @for tile in tiles(visit, period, &census, &total) { (tile) } }
        div.columns.charts { (charts::all(visit, &course, &census, &total)) }
        @if is_known {
            div.columns.three {
                (trouble::promises(visit, period, &course, &census)?)
                (findings::summary(visit)?)
                (trouble::outliers(visit, &total))
            }
            @if let Some(table) = jobs::table_of_live(visit, "The head of the queue", head) {
                (panel("next", "The head of the queue", html! { a href="/jobs?state=waiting" { "All that wait" } }, table))
            }
        } @else {
            (notice(Tone::Grey, html! {
                span { "These are totals, with " (findings::count(visit)) ". To see jobs, the plan and the ledger, open the link from " code { "duly token --url" } "." }
                a.button href="/sign-in" { "Sign in" }
            }))
        }
    };
    Ok(Content::new(Section::Overview, "Overview", body))
}

fn alerts(visit: &Visit, census: &Census) -> Markup {
    let problems = visit.look.vitals.map(|it| it.readiness().problems).unwrap_or_default();
    let out =
        NodeState::ALL.into_iter().filter(|it| !it.takes_work() && census.all.nodes_in(*it) > 0);
    let out: Vec<_> =
        out.map(|it| format!("{} {}", words::count(census.all.nodes_in(it)), it.word())).collect();
    html! {
        @for problem in problems {
            (notice(Tone::Red, html! { span { strong { "Jobs are not being scheduled. " } (words::sentence(&problem)) } }))
        }
        @if !out.is_empty() && !visit.sight.hides(duly_core::Private::Nodes) {
            div id="out" { (notice(Tone::Amber, html! {
                span { strong { "Nodes out of service: " } (out.join(", ")) "." }
                @if !visit.look.is_anonymous { a href="/nodes?show=out" { "See which" } }
            })) }
        }
    }
}

/// The first two stay side by side at any width: a full cluster that misses its promises serves nobody.
fn tiles(visit: &Visit, period: Period, census: &Census, total: &Activity) -> [Tile<'static>; 4] {
    let link = |address: Address| (!visit.look.is_anonymous).then_some(address);
    let spell = |counts: [(u64, &str); 2]| {
        let counts = counts.into_iter().filter(|it| it.0 > 0);
        Vec::from_iter(counts.map(|it| format!("{} {}", words::count(it.0), it.1))).join(", ")
    };
    // A job that is late and still waits is in both.
    let mut counts = vec![
        spell([(total.promises_kept, "kept"), (total.promises_missed, "missed")]),
        spell([(census.promised, "waiting"), (census.at_risk, "late or at risk")]),
    ];
    counts.retain(|it| !it.is_empty());
    let promises = Tile {
        id: "promises-kept",
        title: "Promises kept",
        figure: total.part_kept().map(words::percent),
        meter: Some((
            total.part_kept().unwrap_or(0.0),
            if total.promises_missed > 0 { Tone::Amber } else { Tone::Green },
        )),
        about: if counts.is_empty() { "None fell due".to_owned() } else { counts.join("; ") },
        link: link(period.on("/ledger")),
    };
    let gpus = total.gpu_use().map(|it| format!(", and {} of GPU time", words::percent(it)));
    let utilisation = Tile {
        id: "utilisation",
        title: "Utilisation",
        figure: total.cpu_use().map(words::percent),
        meter: Some((total.cpu_use().unwrap_or(0.0), Tone::Blue)),
        about: format!("Of CPU time{}", gpus.unwrap_or_default()),
        link: link(Address::new("/plan")),
    };
    let (all, kept_back) = (
        &census.all,
        census.all.waiting.jobs.saturating_sub(census.all.hindered_by(Hindrance::None)),
    );
    let kept_back =
        (kept_back > 0).then(|| format!("{} of them cannot start yet; ", words::count(kept_back)));
    let queue = match visit.look.is_live || all.running.jobs > 0 {
        true => Tile {
            title: "Jobs waiting",
            figure: Some(words::count(all.waiting.jobs)),
            about: format!(
                "{}{} running",
                kept_back.unwrap_or_default(),
                words::count(all.running.jobs)
            ),
            link: link(Address::new("/jobs").with("state", "waiting")),
            ..Tile::default()
        },
        false => Tile {
            title: "Jobs waiting, on average",
            figure: Some(words::decimal(total.levels().waiting)),
            about: format!(
                "{} at most, of {}",
                words::count(total.most_waiting),
                words::counted(total.submitted, "job")
            ),
            link: link(Address::new("/jobs")),
            ..Tile::default()
        },
    };
    let wait = Tile {
        id: "wait",
        title: "Median wait",
        figure: total.waits.quantile(0.5).map(words::length),
        about: (total.waits.quantile(0.9)).map_or("No job has started".to_owned(), |it| {
            format!("9 in 10 started within {}", words::length(it))
        }),
        link: link(Address::new(super::fairness::PATH)),
        meter: None,
    };
    [promises, utilisation, Tile { id: "waiting", ..queue }, wait]
}
