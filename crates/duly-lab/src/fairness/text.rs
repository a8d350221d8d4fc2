//! The audit for people.

use duly_core::Span;
use jiff::tz::TimeZone;

use super::{
    Drift, Fairness, FairnessPeriod, FairnessVerdict, GroupRow, Grouping, ShiftOf, WaitRow,
};
use crate::prose::{Page, counted, listed};
use crate::rough_length;

const GROUPS_SHOWN: usize = 20;
const WAIT_HEADS: [&str; 6] = ["started", "waiting", "mean", "median", "90%", "longest"];

fn length(seconds: f64) -> String {
    rough_length(Span::seconds(seconds.round() as i64))
}

fn percent(part: f64) -> String {
    format!("{:.1}%", part * 100.0)
}

fn wait_cells(row: &WaitRow) -> Vec<String> {
    let waits = [row.mean_wait_s, row.median_wait_s, row.p90_wait_s, row.max_wait_s];
    let counts = [row.name.clone(), row.started.to_string(), row.waiting.to_string()];
    counts.into_iter().chain(waits.map(|it| it.map_or("-".to_owned(), length))).collect()
}

fn group_cells(row: &GroupRow) -> Vec<String> {
    let ratio = row.like_jobs.ratio.unwrap_or(1.0);
    let like = match row.like_jobs.verdict {
        FairnessVerdict::Untested => "-".to_owned(),
        FairnessVerdict::NotFlagged => format!("{ratio:.2}"),
        FairnessVerdict::Flagged => format!("{ratio:.2} !"),
    };
    let more = [percent(row.share_received), percent(row.share_due), like];
    wait_cells(&row.waits).into_iter().chain(more).collect()
}

/// With no rows, nothing is written.
fn table(page: &mut Page, heading: &str, heads: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        let heads = [""].iter().chain(heads).map(|it| it.to_string()).collect();
        page.table(heading, [heads].into_iter().chain(rows));
    }
}

impl Grouping {
    pub fn word(self) -> &'static str {
        match self {
            Self::Account => "account",
            Self::Group => "group",
            Self::User => "user",
        }
    }
}

impl GroupRow {
    /// Why it is flagged.
    pub fn evidence(&self) -> Option<String> {
        let like = Some(&self.like_jobs).filter(|it| it.verdict == FairnessVerdict::Flagged)?;
        let [least, most] = like.ratio_interval?;
        Some(format!(
            "{}: {} of {} that waited beside like ones were passed by them. They waited {} on \
             average, against {} in turn: {:.2} times as long ({least:.2} to {most:.2}).",
            self.waits.name,
            like.passed,
            crate::counted(like.compared, "job"),
            length(like.mean_wait_s?),
            length(like.mean_wait_in_turn_s?),
            like.ratio?,
        ))
    }
}

impl FairnessPeriod {
    fn dates(&self, zone: &TimeZone) -> String {
        format!("{} to {}", self.since.local(zone), self.until.local(zone))
    }

    fn verdict(&self, page: &mut Page, noun: &str, is_partial: bool) {
        page.list("Flagged", self.groups.iter().filter_map(GroupRow::evidence));
        let seen = if is_partial { " that you may see" } else { "" };
        let is_tested = |it: &&GroupRow| it.like_jobs.verdict != FairnessVerdict::Untested;
        match self.groups.iter().filter(is_tested).count() {
            0 if is_partial && self.groups.is_empty() => {
                page.paragraph(&format!("There is no {noun} here that you may see."))
            }
            0 => page.paragraph(&format!("Too few jobs waited beside like ones to test any {noun}{seen}.")),
            tested if self.flagged.is_empty() => page.paragraph(&format!(
                "No {noun}{seen} is flagged. {tested} of {} had enough jobs that waited beside like ones \
                 to be tested.",
                self.groups.len()
            )),
            _ => {}
        }
        if let Some(spread) = &self.spread {
            page.paragraph(&format!(
                "The mean waits of {} run from {} to {}, with a median of {} and a Gini \
                 coefficient of {:.2}.",
                counted(spread.groups, noun),
                length(spread.shortest_s),
                length(spread.longest_s),
                length(spread.median_s),
                spread.gini
            ));
        }
    }

    fn tables(&self, page: &mut Page, noun: &str, most: usize) {
        let heads = [&WAIT_HEADS[..], &["got", "due", "like"]].concat();
        let groups = self.groups.iter().take(most).map(group_cells).collect();
        table(page, &format!("Time to start and share, by {noun}"), &heads, groups);
        if self.groups.len() > most {
            page.note(&format!("{} more; --all lists them", self.groups.len() - most));
        } else if self.groups_left_out > 0 {
            page.note(&format!("{} smaller ones are left out", self.groups_left_out));
        }
        let cells = |rows: &[WaitRow]| rows.iter().map(wait_cells).collect::<Vec<_>>();
        table(page, "By partition", &WAIT_HEADS, cells(&self.partitions));
        table(page, "By size", &WAIT_HEADS, cells(&self.sizes));
        let contrasts = self.small_groups.iter().chain(&self.urgent).flatten();
        table(
            page,
            "In all",
            &WAIT_HEADS,
            self.all.iter().chain(contrasts).map(wait_cells).collect(),
        );
    }
}

impl Fairness {
    pub fn text(&self, zone: &TimeZone, lists_all: bool) -> String {
        let mut page = Page::default();
        self.write(&mut page, zone, lists_all);
        page.finish()
    }

    fn write(&self, page: &mut Page, zone: &TimeZone, lists_all: bool) {
        let (noun, most) = (self.by.word(), if lists_all { usize::MAX } else { GROUPS_SHOWN });
        page.paragraph(&format!("Jobs that became eligible from {}.", self.period.dates(zone)));
        self.notes.iter().for_each(|note| page.note(note));
        if self.is_partial {
            page.note("This site has private data, so only what you may see is shown.");
        }
        self.period.verdict(page, noun, self.is_partial);
        self.period.tables(page, noun, most);
        let Some(before) = &self.before else { return };
        page.paragraph(&format!("Before, from {}.", before.dates(zone)));
        before.verdict(page, noun, self.is_partial);
        let share = |period: &FairnessPeriod, name: &str| {
            let row = period.groups.iter().find(|it| it.waits.name == name);
            row.map(|it| percent(it.share_received)).unwrap_or_default()
        };
        let (mut groups, mut rows) = (0, Vec::new());
        for shift in &self.shifts {
            let is_group = shift.of == ShiftOf::Group;
            groups += usize::from(is_group);
            if is_group && groups > most && !shift.is_clear {
                continue;
            }
            let change = match (shift.is_clear, shift.mean_wait_s > shift.mean_wait_before_s) {
                (false, _) => "unclear",
                (true, true) => "longer",
                (true, false) => "shorter",
            };
            let kind = if shift.of == ShiftOf::Partition { "partition " } else { "" };
            let [old, new] = [before, &self.period]
                .map(|period| if is_group { share(period, &shift.name) } else { String::new() });
            rows.push(vec![
                format!("{kind}{}", shift.name),
                length(shift.mean_wait_before_s),
                length(shift.mean_wait_s),
                change.to_owned(),
                old,
                new,
            ]);
        }
        let heads = ["mean before", "mean after", "change", "got before", "got after"];
        table(page, "Side by side", &heads, rows);
    }
}

impl Drift {
    pub fn text(&self, zone: &TimeZone, lists_all: bool) -> String {
        let mut page = Page::default();
        page.paragraph(&format!("The controller's audit of {}.", self.audit.as_of.local(zone)));
        for (heading, names) in [
            ("Newly flagged", &self.newly_flagged),
            ("No longer flagged", &self.cleared),
            ("Waiting longer, while the cluster as a whole is not", &self.falling_behind),
        ] {
            if !names.is_empty() {
                page.note(&format!("{heading}: {}.", listed(names)));
            }
        }
        self.audit.write(&mut page, zone, lists_all);
        page.finish()
    }
}
