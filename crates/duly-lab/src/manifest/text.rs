//! A manifest in words.

use duly_slurm::report::harmless;
use jiff::tz::TimeZone;

use super::{Manifest, Program, Run};
use crate::counted;
use crate::prose::{Clock, Page, listed};

/// A script that carries encoded data may have thousands. The JSON has them all.
const MOST_OMISSIONS: usize = 30;

pub(super) fn shell_words(words: &[String]) -> String {
    let quoted = |word: &String| match word.split_once('=') {
        Some((name, value))
            if name.starts_with("--") && shlex::try_quote(name).is_ok_and(|it| it == name) =>
        {
            format!("{name}={}", shlex::try_quote(value).unwrap_or_default())
        }
        _ => shlex::try_quote(word).unwrap_or_default().into_owned(),
    };
    Vec::from_iter(words.iter().map(quoted)).join(" ")
}

impl Manifest {
    pub fn text(&self, zone: &TimeZone) -> String {
        let (clock, mut page) = (Clock::new(zone, self.submitted), Page::default());
        let Self { job, name, user, cluster, .. } = self;
        let state = self.state.as_ref().map(|it| format!(" It is {it}.")).unwrap_or_default();
        let submitted = clock.dated(self.submitted);
        page.paragraph(&format!(
            "Job {job} ({name}) was submitted by {user} to {cluster} at {submitted}.{state}"
        ));
        page.table("It was given", self.rows());
        page.list("It ran", self.runs.iter().map(|run| run.words(&clock)));
        if self.runs.is_empty() {
            page.paragraph("It has not run.");
        }
        if let Some(original) = &self.rerun_of {
            let heading = format!("It is a rerun of job {}", original.job);
            match original.differences.as_deref() {
                None => page.paragraph(&format!("{heading}.")),
                Some([]) => {
                    page.paragraph(&format!("{heading}, and no recorded condition differs."))
                }
                Some(all) => page.list(
                    &format!("{heading}. From that job to this"),
                    all.iter().map(ToString::to_string),
                ),
            }
        }
        page.list("Changed since", self.changes.iter().map(ToString::to_string));
        page.list("Not checked for changes", self.unchecked.iter().cloned());
        self.missing.iter().for_each(|cause| page.paragraph(&format!("Not shown: {cause}.")));
        self.list_omissions(&mut page);
        page.finish() + &self.program.as_ref().map(Program::contents).unwrap_or_default()
    }

    /// For a manifest that has gone to a file.
    pub(crate) fn receipt(&self, file: &str) -> String {
        let mut page = Page::default();
        page.paragraph(&format!("The manifest of job {} is in {file}.", self.job));
        self.missing.iter().for_each(|cause| page.paragraph(&format!("Not in it: {cause}.")));
        self.list_omissions(&mut page);
        if self.program.is_some() {
            page.paragraph(
                "Read it before you share it: a secret with no telling name or shape stays in.",
            );
        }
        page.finish()
    }

    fn list_omissions(&self, page: &mut Page) {
        let (first, rest) = self.left_out.split_at(self.left_out.len().min(MOST_OMISSIONS));
        let more = (!rest.is_empty()).then(|| format!("{} more, which the JSON lists", rest.len()));
        page.list(
            "Left out",
            first.iter().map(|it| format!("{}: {}", it.place, it.cause)).chain(more),
        );
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let mut rows = vec![("options", Some(shell_words(&self.options)))];
        if let Some(it) = self.program.as_ref() {
            rows.extend([
                ("submit line", it.submit_line.clone()),
                ("script's file", it.script_file.clone()),
                ("arguments", Some(shell_words(&it.arguments))),
                ("directory", Some(it.work_dir.clone())),
                ("input", it.stdin.clone()),
                ("output", it.stdout.clone()),
                ("errors", it.stderr.clone()),
                ("umask", Some(it.umask.clone())),
            ]);
        }
        if let Some(it) = self.container.clone() {
            rows.extend([("image", it.image), ("bundle", it.bundle), ("mounts", it.mounts)]);
        }
        let row = |(name, value): (&str, Option<String>)| {
            Some(vec![name.to_owned(), value.filter(|it| !it.is_empty())?])
        };
        rows.into_iter().filter_map(row).collect()
    }
}

impl Run {
    fn words(&self, clock: &Clock) -> String {
        let (it, start) = (&self.conditions, clock.at(self.first_start));
        let when = match (&self.tasks, self.attempts) {
            (Some(tasks), 1) => format!("task {tasks} at {start}"),
            (Some(tasks), _) => format!("tasks {tasks} from {start}"),
            (None, 1) => format!("at {start}"),
            (None, count) => format!("in {} from {start}", counted(count, "attempt")),
        };
        let mut parts = vec![format!("{when} on {} in partition {}", self.nodes, it.partition)];
        parts.extend(
            (!it.hardware.is_empty()).then(|| format!("hardware {}", listed(&it.hardware))),
        );
        parts.extend(it.policy_version.map(|version| format!("policy version {version}")));
        parts.extend(it.datasets.iter().map(|data| format!("dataset {} ({data})", data.name)));
        parts.extend(it.container_digest.as_ref().map(|digest| format!("container {digest}")));
        parts.join(", ")
    }
}

impl Program {
    /// These are not wrapped, as their lines and spaces matter.
    fn contents(&self) -> String {
        let block = |heading: &str, lines: Vec<String>| {
            let shown = |line: &String| Vec::from_iter(line.split('\t').map(harmless)).join("\t");
            let body: String = lines.iter().map(|it| format!("  {}\n", shown(it))).collect();
            if body.is_empty() { body } else { format!("\n{heading}:\n{body}") }
        };
        let variables =
            self.environment.iter().flatten().map(|(name, value)| format!("{name}={value}"));
        let script = self.script.iter().flat_map(|it| it.lines()).map(String::from);
        block("Environment", variables.collect()) + &block("Script", script.collect())
    }
}
