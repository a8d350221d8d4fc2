//! Advice, and what is free, for people.

use duly_core::Span;
use duly_slurm::report::harmless;
use jiff::tz::TimeZone;

use super::{Advice, Avail, Chain, Free, PartitionAvail, Saving, Topic};
use crate::prose::{Clock, Page, counted};
use crate::rough_length;

impl Topic {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Time => "Time limit",
            Self::Memory => "Memory",
            Self::Cpus => "CPUs",
            Self::Gpus => "GPUs",
            Self::Partition => "Partition",
            Self::Hardware => "Hardware",
        }
    }
}

impl Saving {
    fn is_nil(&self) -> bool {
        [self.saves_s, self.would_have_saved_s].iter().all(|it| it.unwrap_or(0) == 0)
    }

    /// A sentence or two, or nothing if no start can be forecast.
    pub fn words(&self) -> String {
        let change = |seconds: i64| {
            let way = if seconds > 0 { "sooner" } else { "later" };
            format!("{} {way}", rough_length(Span::seconds(seconds.saturating_abs())))
        };
        let now = self.saves_s.map(|seconds| match seconds {
            0 => "Submitted now, it would start no sooner.".to_owned(),
            _ => format!("Submitted now, it would likely start {}.", change(seconds)),
        });
        let then = self.would_have_saved_s.filter(|it| *it != 0).map(|seconds| {
            format!("When it was submitted, it would likely have started {}.", change(seconds))
        });
        now.into_iter().chain(then).collect::<Vec<_>>().join(" ")
    }
}

impl Advice {
    pub fn text(&self) -> String {
        let Some(chain) = &self.chain else { return self.suggestions_text() };
        let mut page = Page::default();
        page.paragraph(if self.lines.is_empty() { "Stages:" } else { "Or, in stages:" });
        page.note(&format!("{} {} {}", chain.evidence, chain.words(), Chain::HOW_TO));
        with_lines(format!("{}\n{}", self.suggestions_text(), page.finish()), &chain.commands())
    }

    fn suggestions_text(&self) -> String {
        let mut page = Page::default();
        let subject = match &self.job {
            Some(job) => format!("job {job} ({})", self.name),
            None => self.name.clone(),
        };
        page.paragraph(&format!(
            "Advice for {subject}, from {} of {}'s like jobs, of which {} completed.",
            counted(self.runs, "run"),
            self.user,
            self.completed_runs
        ));
        let has_several = self.suggestions.len() > 1;
        for tip in &self.suggestions {
            let options: Vec<_> =
                tip.lines.iter().map(|it| it.trim_start_matches("#SBATCH ")).collect();
            page.paragraph(&format!("{}: {}", tip.topic.heading(), options.join(" ")));
            // Where nothing is gained, saying so once will do.
            let is_said = has_several && self.saving.is_nil() && tip.saving.is_nil();
            let saving = if is_said { String::new() } else { tip.saving.words() };
            page.note(format!("{} {saving}", tip.evidence).trim_end());
        }
        self.notes.iter().for_each(|note| page.paragraph(note));
        if self.lines.is_empty() {
            if self.chain.is_none() {
                page.paragraph("No change is advised.");
            }
            return page.finish();
        }
        let saving = Some(self.saving.words()).filter(|it| has_several && !it.is_empty());
        saving.iter().for_each(|words| page.paragraph(&format!("All together: {words}")));
        page.paragraph("Paste these below the script's last #SBATCH line:");
        with_lines(page.finish(), &self.lines)
    }
}

/// A directive or a command must begin its line, and must not be wrapped.
fn with_lines(text: String, lines: &[String]) -> String {
    lines.iter().fold(text + "\n", |text, line| text + &harmless(line) + "\n")
}

fn gpu_count(free: &Free) -> u64 {
    free.gpus.iter().map(|it| it.count).sum()
}

impl PartitionAvail {
    fn present_cells(&self, clock: &Clock) -> Vec<String> {
        let Self { now, .. } = self;
        let kinds =
            now.gpus.iter().filter_map(|it| Some(format!("{} {}", it.count, it.kind.as_ref()?)));
        let gpus = match kinds.collect::<Vec<_>>().join(", ") {
            _ if self.gpus == 0 => "-".to_owned(),
            kinds if kinds.is_empty() => format!("{}/{}", gpu_count(now), self.gpus),
            kinds => format!("{}/{} ({kinds})", gpu_count(now), self.gpus),
        };
        vec![
            format!("{}{}", self.name, if self.is_open { "" } else { " (closed)" }),
            format!("{}/{}", now.idle_nodes, self.nodes),
            format!("{}/{}", now.cpus, self.cpus),
            now.most_cpus_on_a_node.to_string(),
            format!("{}G", now.memory_mib / 1024),
            gpus,
            self.free_until.map_or("-".to_owned(), |time| clock.at(time)),
            self.waiting.to_string(),
            self.max_time_s.map_or("none".to_owned(), |it| rough_length(Span::seconds(it))),
        ]
    }

    fn forecast_cells(&self) -> Vec<String> {
        let cell = |free: &Free| match self.gpus {
            0 => crate::counted(free.cpus, "CPU"),
            _ => format!(
                "{}, {}",
                crate::counted(free.cpus, "CPU"),
                crate::counted(gpu_count(free), "GPU")
            ),
        };
        [self.name.clone()].into_iter().chain(self.forecast.iter().map(cell)).collect()
    }
}

impl Avail {
    pub fn text(&self, zone: &TimeZone) -> String {
        let (mut page, clock) = (Page::default(), Clock::new(zone, self.as_of));
        let heads = [
            "partition",
            "idle nodes",
            "CPUs",
            "on one node",
            "memory",
            "GPUs",
            "until",
            "waiting",
            "limit",
        ];
        let rows = self.partitions.iter().map(|it| it.present_cells(&clock));
        let heading = format!("Free at {}", clock.dated(self.as_of));
        page.table(&heading, [heads.map(String::from).to_vec()].into_iter().chain(rows));
        match self.partitions.first().map(|it| &it.forecast[..]) {
            None => {}
            Some([]) => page.paragraph("The queue is too deep to forecast what will be free."),
            Some(times) => {
                let ahead =
                    times.iter().map(|it| format!("in {}", rough_length(it.at.0 - self.as_of.0)));
                let heads = ["partition".to_owned()].into_iter().chain(ahead).collect();
                let rows = self.partitions.iter().map(PartitionAvail::forecast_cells);
                page.table(
                    "Forecast to be free, if nothing more arrives",
                    [heads].into_iter().chain(rows),
                );
            }
        }
        page.finish()
    }
}
