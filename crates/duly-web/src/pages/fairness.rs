//! The fairness audit: who waited how long, and who got what share.

use duly_lab::fairness::{FairnessPeriod, FairnessVerdict, GroupRow, Grouping, ShiftOf, WaitRow};
use duly_lab::{Drift, Fairness, FairnessQuery, InquiryError, Stamp};
use maud::{Markup, html};

use super::frame::{Content, Section};
use super::parts::{
    self, Tile, Tone, badge, empty, heading, meter, missing, notice, or_missing, panel,
};
use super::visit::Visit;
use super::{shares, words};

pub(super) const PATH: &str = "/fairness";
const GROUPINGS: [(&str, &str, Option<Grouping>); 4] = [
    ("any", "Any grouping", None),
    ("account", "By account", Some(Grouping::Account)),
    ("group", "By group", Some(Grouping::Group)),
    ("user", "By user", Some(Grouping::User)),
];
const TIMES: [(&str, &str); 3] = [("since", "From"), ("split", "Split at"), ("until", "Until")];
const WAIT_HEADS: [&str; 6] = ["", "#Started", "?#Waiting", "#Median", "?#Mean", "#9 in 10"];

/// A live cluster shows the controller's last audit, until the reader asks for another.
pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    let (chronicle, caller, by) =
        (visit.chronicle, visit.look.caller, visit.address.choice("by", &GROUPINGS)?);
    let time = |key| Ok::<_, InquiryError>(visit.time(key)?.map(Stamp));
    let query = FairnessQuery {
        since: time("since")?,
        until: time("until")?,
        split: time("split")?,
        by: by.flatten(),
        policy_version: visit.address.number("version")?,
        ..FairnessQuery::default()
    };
    let is_asked = !visit.look.is_live || by.is_some() || query != FairnessQuery::default();
    let report = match is_asked {
        true => audit(visit, &Fairness::of(chronicle, caller, &query)?)?,
        false => match Drift::last(chronicle, caller)? {
            Some(last) => html! { (drift(visit, &last)) (audit(visit, &last.audit)?) },
            None => {
                html! { section.panel { (empty("The controller has made no audit yet", "It makes one regularly. Press Audit for one now.")) } }
            }
        },
    };
    let body = html! {
        (heading("Fair-share", "Who waited how long, and whether some group was kept behind like jobs.", ""))
        (shares::tabs(visit))
        div.controls { form action=(PATH) {
            @for (key, label) in TIMES {
                label.controls { (label) input id=(key) type="datetime-local" name=(key) value=[visit.address.get(key)]; }
            }
            select id="by" name="by" aria-label="Whose jobs count together" {
                @for (word, label, value) in GROUPINGS { option value=(word) selected[value == query.by] { (label) } }
            }
            button.primary { "Audit" }
        } }
        (report)
    };
    Ok(Content { is_settled: is_asked, ..Content::new(Section::Shares, "Fairness audit", body) })
}

fn drift(visit: &Visit, drift: &Drift) -> Markup {
    let changes = [
        (Tone::Red, "Newly flagged", &drift.newly_flagged),
        (Tone::Amber, "Waiting longer, while the cluster as a whole is not", &drift.falling_behind),
        (Tone::Green, "No longer flagged", &drift.cleared),
    ];
    html! {
        p.soft { "This is the controller's own audit, of " (visit.when(drift.audit.as_of.0)) "." }
        @for (tone, what, names) in changes.into_iter().filter(|it| !it.2.is_empty()) {
            (notice(tone, html! { span { strong { (what) ": " } (parts::text(&names.join(", "))) } }))
        }
    }
}

fn audit(visit: &Visit, audit: &Fairness) -> Result<Markup, InquiryError> {
    let (period, address) = (&audit.period, &visit.address);
    let noun = audit.by.word();
    let (shown, pager) = parts::paged(
        address,
        address.number("page")?.unwrap_or(1),
        &period.groups,
        period.groups.len(),
    );
    let heads = [
        &*words::capital(noun),
        "?#Started",
        "#Median wait",
        "?#9 in 10",
        "Share received",
        "?#Due",
        "Against like jobs",
    ];
    let groups = html! { (parts::table("Groups", &heads, html! { @for it in shown { (group(it)) } })) (pager) };
    let contrasts = period.small_groups.iter().chain(&period.urgent).flatten();
    let others: Vec<_> = period.partitions.iter().chain(contrasts).collect();
    Ok(html! {
        @for words in period.groups.iter().filter_map(GroupRow::evidence) {
            (notice(Tone::Red, html! { span { strong { "Flagged. " } (parts::text(&words)) } }))
        }
        (tiles(period, noun))
        @for note in &audit.notes { p.soft { (words::sentence(note)) } }
        @if audit.is_partial { p.soft { "This site has private data, so only what you may see is shown." } }
        @if let Some(before) = &audit.before { (panel("shifts", "Beside the period before", dates(visit, before), shifts(audit))) }
        @if !period.sizes.is_empty() {
            div.columns {
                (panel("sizes", "Time to start, by size", "", waits("By size", period.sizes.iter())))
                (panel("partitions", "By partition, and for small groups and urgent work", "", waits("By partition", others.into_iter())))
            }
        }
        (panel("groups", format!("By {noun}"), dates(visit, period), if shown.is_empty() { empty("No job became eligible in this period", "") } else { groups }))
    })
}

fn dates(visit: &Visit, period: &FairnessPeriod) -> Markup {
    html! { (visit.when(period.since.0)) " to " (visit.when(period.until.0)) }
}

fn tiles(period: &FairnessPeriod, noun: &str) -> Markup {
    let tile = |id, title, figure: Option<String>, about: Option<String>| Tile {
        id,
        title,
        figure,
        about: about.unwrap_or_else(|| "Too few jobs to tell".to_owned()),
        ..Tile::default()
    };
    let tested =
        period.groups.iter().filter(|it| it.like_jobs.verdict != FairnessVerdict::Untested).count()
            as u64;
    let (all, spread) = (period.all.as_ref(), period.spread.as_ref());
    let [small, rest] = [0, 1].map(|it| {
        period.small_groups.as_ref().and_then(|rows| rows[it].median_wait_s).map(words::seconds)
    });
    html! { div.tiles {
        (tile("flagged", "Flagged", (tested > 0).then(|| period.flagged.len().to_string()), (tested > 0).then(|| format!("Of {} that could be tested", words::counted(tested, noun)))))
        (tile("median", "Median wait", all.and_then(|it| it.median_wait_s).map(words::seconds), all.map(|it| format!("Of {} that started", words::counted(it.started, "job")))))
        (tile("spread", "Spread of waits (Gini)", spread.map(|it| format!("{:.2}", it.gini)), spread.map(|it| format!("Means run from {} to {}", words::seconds(it.shortest_s), words::seconds(it.longest_s)))))
        (tile("small", "Small groups' median", small, rest.map(|it| format!("The others' is {it}"))))
    } }
}

fn wait(seconds: Option<f64>) -> Markup {
    or_missing(seconds.map(words::seconds))
}

fn group(row: &GroupRow) -> Markup {
    let (waits, like) = (&row.waits, &row.like_jobs);
    let tone = if row.share_received > row.share_due { Tone::Amber } else { Tone::Blue };
    let times = format!("{:.2} × the wait", like.ratio.unwrap_or(1.0));
    html! { tr {
        td { (parts::name(&waits.name)) }
        td.number.optional { (words::count(waits.started)) }
        td.number { (wait(waits.median_wait_s)) }
        td.number.optional { (wait(waits.p90_wait_s)) }
        td.wide { (meter(row.share_received, Some(row.share_due), tone)) (words::percent(row.share_received)) }
        td.number.optional { (words::percent(row.share_due)) }
        td { @match like.verdict {
            FairnessVerdict::Untested => (missing()),
            FairnessVerdict::NotFlagged => (times),
            FairnessVerdict::Flagged => (badge(Tone::Red, &times)),
        } }
    } }
}

fn waits<'a>(label: &str, rows: impl Iterator<Item = &'a WaitRow>) -> Markup {
    let rows = html! { @for it in rows { tr {
        td { (parts::name(&it.name)) }
        td.number { (words::count(it.started)) }
        td.number.optional { (words::count(it.waiting)) }
        td.number { (wait(it.median_wait_s)) }
        td.number.optional { (wait(it.mean_wait_s)) }
        td.number { (wait(it.p90_wait_s)) }
    } } };
    parts::table(label, &WAIT_HEADS, rows)
}

/// Of groups, only those whose change is clear.
fn shifts(audit: &Fairness) -> Markup {
    let shown = audit.shifts.iter().filter(|it| it.of != ShiftOf::Group || it.is_clear);
    let rows = html! { @for it in shown.take(parts::ROWS_ON_A_PAGE) { tr {
        td { @if it.of == ShiftOf::Partition { "partition " } (parts::name(&it.name)) }
        td.number { (words::seconds(it.mean_wait_before_s)) }
        td.number { (words::seconds(it.mean_wait_s)) }
        td { @match (it.is_clear, it.mean_wait_s > it.mean_wait_before_s) {
            (false, _) => (badge(Tone::Grey, "Unclear")),
            (true, true) => (badge(Tone::Amber, "Longer")),
            (true, false) => (badge(Tone::Green, "Shorter")),
        } }
    } } };
    match audit.shifts.is_empty() {
        true => empty("No job started in one of the two periods", ""),
        false => parts::table("Mean waits", &["", "#Mean wait before", "#After", "Change"], rows),
    }
}
