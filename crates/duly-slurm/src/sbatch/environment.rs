//! The variables that a job takes from its submitter.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::choices::Choices;
use super::table::Key;
use super::{Submitter, Surroundings, error, listed, steps};
use crate::syntax::digits;
use crate::variables::{GROUP_SUFFIX, Variables};
use crate::{Failure, is_stale_variable};

/// The resource limits that a job may take from its submitter. Each travels in a variable whose
/// name is [`LIMIT_PREFIX`] and this.
pub const LIMITS: [&str; 10] =
    ["AS", "CORE", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "RSS", "STACK"];
pub const LIMIT_PREFIX: &str = "SLURM_RLIMIT_";

/// Asks the node for the variables of a login.
const LOGIN_WISH: &str = "SLURM_GET_USER_ENV";
/// What a login would set. They pass to a step whatever `--export` says.
const LOGIN_VARIABLES: [&str; 4] = ["HOME", "LOGNAME", "SHELL", "USER"];
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Each repeats an option, and is absent without it.
const OPTION_VARIABLES: [(&str, Key); 4] = [
    ("SLURM_CPUS_PER_TASK", Key::CpusPerTask),
    ("SLURM_GPUS", Key::Gpus),
    ("SLURM_GPUS_PER_NODE", Key::GpusPerNode),
    ("SLURM_GPUS_PER_TASK", Key::GpusPerTask),
];

/// In order of name, so that equal environments are stored once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Environment(BTreeMap<OsString, OsString>);

/// The value of `--export`.
struct Export<'a> {
    /// Unless it is `ALL` alone.
    list: Option<&'a OsStr>,
    items: Vec<Vec<u8>>,
    takes_all: bool,
}

impl<'a> Export<'a> {
    fn read(choices: &'a Choices) -> Self {
        let list = choices.last(Key::Export).map(|choice| choice.given.raw());
        let list = list.filter(|list| !list.is_empty() && !list.eq_ignore_ascii_case("all"));
        let items = list.map(|list| split(list.as_bytes())).unwrap_or_default();
        let has_all = items.iter().any(|item| item.eq_ignore_ascii_case(b"all"));
        Self { list, items, takes_all: has_all || list.is_none() && !choices.has(Key::ExportFile) }
    }

    /// `srun` reads no further than `NONE`, where `sbatch` passes over it.
    fn up_to_none(mut self) -> Self {
        if let Some(at) = self.items.iter().position(|item| item.eq_ignore_ascii_case(b"none")) {
            self.items.truncate(at);
            self.takes_all = self.items.iter().any(|item| item.eq_ignore_ascii_case(b"all"));
        }
        self
    }
}

impl Environment {
    pub(super) fn read(
        submitter: Submitter,
        choices: &Choices,
        around: &Surroundings,
        append: Option<bool>,
    ) -> Result<Self, Failure> {
        let export = Export::read(choices);
        let mut environment = Self::exported(&export, around);
        environment.0.retain(|name, _| !name.to_string_lossy().contains(GROUP_SUFFIX));
        let file = listed::exports(choices, around)?;
        environment.assign(file.iter().flatten());
        for (name, key) in OPTION_VARIABLES {
            environment.set_or_remove(name, choices.last(key).map(|it| it.given.raw()));
        }
        let mode = append.map(|it| OsStr::new(if it { "a" } else { "t" }));
        environment.set_or_remove("SLURM_OPEN_MODE", mode);
        if submitter != Submitter::Srun {
            for (name, value) in steps::variables(choices, around)? {
                // Outside a job, one that is set already was meant for the steps.
                if value.is_some() || around.present_job().is_some() {
                    environment.set_or_remove(name, value.as_deref());
                }
            }
        }
        environment.assign_exports(&export);
        let asks_for_login = choices.specification(Key::GetUserEnv, login_mode)?.is_some();
        let is_bare = export.list.is_some_and(|list| !list.eq_ignore_ascii_case("nil"));
        if submitter == Submitter::Sbatch && (asks_for_login || is_bare && !export.takes_all) {
            environment.set(LOGIN_WISH, "1");
        }
        let has_limits = submitter == Submitter::Sbatch && !asks_for_login && file.is_none();
        let usual = if has_limits { &LIMITS[..] } else { &[] };
        environment.keep_limits(choices.read(Key::Propagate, limits)?.as_deref().unwrap_or(usual));
        environment.set_origin(around);
        Ok(environment)
    }

    /// What tasks take from `srun`. What the job's own options set is kept unless it is overridden.
    pub(crate) fn for_step(choices: &Choices, around: &Surroundings, in_job: bool) -> Self {
        let export = Export::read(choices).up_to_none();
        let mut environment = Self::exported(&export, around);
        let per_node = ("SLURM_NTASKS_PER_NODE", Key::NtasksPerNode);
        for (name, key) in OPTION_VARIABLES.into_iter().chain([per_node]) {
            choices.last(key).inspect(|choice| environment.set(name, choice.given.raw()));
        }
        // The command is looked for where it was typed, whatever is exported.
        for name in LOGIN_VARIABLES.into_iter().chain(["PATH"]) {
            around.variable(name).inspect(|value| environment.set(name, value));
        }
        environment.assign_exports(&export);
        // A bad value has been reported with the job's options.
        let named = choices.read(Key::Propagate, limits).ok().flatten();
        environment.keep_limits(named.as_deref().unwrap_or(&LIMITS));
        if !in_job {
            environment.set_origin(around);
        }
        environment
    }

    /// The submitter's variables that `--export` lets through.
    fn exported(export: &Export, around: &Surroundings) -> Self {
        let named: BTreeSet<_> = export.items.iter().map(Vec::as_slice).collect();
        let passes = |name: &[u8]| {
            let is_asked = export.takes_all || named.contains(name);
            (is_asked || name.starts_with(b"SLURM_"))
                && name != LOGIN_WISH.as_bytes()
                && !is_stale_variable(name)
        };
        Self(
            around
                .environment
                .iter()
                .filter(|(name, _)| passes(name.as_bytes()))
                .cloned()
                .collect(),
        )
    }

    fn assign_exports(&mut self, export: &Export) {
        self.assign(&export.items);
        export.list.inspect(|list| self.set("SLURM_EXPORT_ENV", list));
    }

    /// Sets those of the items that are `NAME=value`.
    fn assign<'a>(&mut self, items: impl IntoIterator<Item = &'a Vec<u8>>) {
        for item in items {
            if let Some(at) = item.iter().position(|byte| *byte == b'=').filter(|at| *at > 0) {
                self.set(OsStr::from_bytes(&item[..at]), OsStr::from_bytes(&item[at + 1..]));
            }
        }
    }

    fn keep_limits(&mut self, kept: &[&str]) {
        for limit in LIMITS.iter().filter(|limit| !kept.contains(limit)) {
            self.remove(&format!("{LIMIT_PREFIX}{limit}"));
        }
    }

    /// Adds the variables that one component's options set, under that component's names. They lose
    /// their plain names, by which a step of another component would take them for its own.
    pub(super) fn add_group(&mut self, group: usize, component: &Self) {
        for name in OPTION_VARIABLES.into_iter().map(|(name, _)| name).chain(steps::names()) {
            if let Some(value) = component.0.get(OsStr::new(name)) {
                self.set(format!("{name}{GROUP_SUFFIX}{group}"), value);
            }
            if !matches!(name, "SLURM_HINT" | "SLURM_JOB_DEPENDENCY") {
                self.remove(name);
            }
        }
    }

    fn set_origin(&mut self, around: &Surroundings) {
        self.set("SLURM_SUBMIT_DIR", around.work_dir);
        self.set("SLURM_SUBMIT_HOST", around.host);
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(OsStr::new(name))
    }

    pub(crate) fn extend(&mut self, variables: Variables) {
        variables.0.into_iter().for_each(|(name, value)| self.set(name, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.0.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
    }

    fn set_or_remove(&mut self, name: &str, value: Option<&OsStr>) {
        match value {
            Some(value) => self.set(name, value),
            None => self.remove(name),
        }
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.remove(OsStr::new(name));
    }

    /// Lets a job find the cluster's commands and the system's even if no `PATH` was exported.
    /// A login brings its own.
    pub fn ensure_path(&mut self, commands_dir: &Path) {
        if self.has(LOGIN_WISH) {
            return;
        }
        let path = [commands_dir.as_os_str(), SYSTEM_PATH.as_ref()].join(OsStr::new(":"));
        self.0.entry("PATH".into()).or_insert(path);
    }

    /// `NAME=value` entries, each ended by a zero byte.
    pub fn to_blob(&self) -> Vec<u8> {
        let entries =
            self.0.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"]);
        entries.collect::<Vec<_>>().as_flattened().concat()
    }
}

fn limits(text: &str) -> Result<Vec<&'static str>, Failure> {
    let mut named = Vec::new();
    for word in text.split(',') {
        let name = word.to_ascii_uppercase();
        match name.strip_prefix("RLIMIT_").unwrap_or(&name) {
            "" | "ALL" => named.extend(LIMITS),
            "NONE" => {}
            name => {
                named.push(LIMITS.into_iter().find(|limit| *limit == name).ok_or_else(|| {
                    error(format!("Bad rlimit name: {word}"))
                        .then(format!("sbatch: error: --propagate={text} is not valid."))
                        .because(format!("write ALL, NONE, or some of {}", LIMITS.join(",")))
                })?)
            }
        }
    }
    Ok(named)
}

/// The node has one way to log in and its own deadline, so these are only checked.
fn login_mode(text: &str) -> Result<(), &'static str> {
    let seconds = text.strip_suffix(['L', 'l', 'S', 's']).unwrap_or(text);
    let is_valid = seconds.is_empty() || digits::<u32>(seconds).is_some();
    is_valid.then_some(()).ok_or("it takes no value, or seconds, or L or S, as in 10L")
}

/// Splits at commas. A value in quotes may hold them, and keeps its quotes.
fn split(mut list: &[u8]) -> Vec<Vec<u8>> {
    let mut items = Vec::new();
    while !list.is_empty() {
        let find = |text: &[u8], byte: u8| text.iter().position(|it| *it == byte);
        let comma = find(list, b',').unwrap_or(list.len());
        let (name, value) = list.split_at(find(&list[..comma], b'=').map_or(comma, |at| at + 1));
        let quoted = match value {
            [quote @ (b'"' | b'\''), inside @ ..] => {
                find(inside, *quote).map(|end| value.split_at(end + 2))
            }
            _ => None,
        };
        let whole = quoted.filter(|(_, rest)| matches!(rest, [] | [b',', ..]));
        let (value, rest) = whole.unwrap_or(value.split_at(comma - name.len()));
        items.push([name, value].concat());
        list = rest.get(1..).unwrap_or_default();
    }
    items
}
