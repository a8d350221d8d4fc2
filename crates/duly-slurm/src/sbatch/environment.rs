//! The variables that a job takes from its submitter.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Surroundings;
use super::choices::Choices;
use super::table::Key;
use crate::is_stale_variable;
use crate::variables::Variables;

/// What a login would set. They pass whatever `--export` says.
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

impl Environment {
    pub(super) fn read(choices: &Choices, around: &Surroundings, append: Option<bool>) -> Self {
        let mut environment = Self::exported(choices, around, |environment| {
            for (name, key) in OPTION_VARIABLES {
                environment.set_or_remove(name, choices.last(key).map(|it| it.given.raw()));
            }
            let mode = append.map(|it| OsStr::new(if it { "a" } else { "t" }));
            environment.set_or_remove("SLURM_OPEN_MODE", mode);
        });
        environment.set_origin(around);
        environment
    }

    /// What tasks take from `srun`. What the job's own options set is kept unless it is overridden.
    pub(crate) fn for_step(choices: &Choices, around: &Surroundings, in_job: bool) -> Self {
        let mut environment = Self::exported(choices, around, |environment| {
            let per_node = ("SLURM_NTASKS_PER_NODE", Key::NtasksPerNode);
            for (name, key) in OPTION_VARIABLES.into_iter().chain([per_node]) {
                choices.last(key).inspect(|choice| environment.set(name, choice.given.raw()));
            }
            // The command is looked for where it was typed, whatever is exported.
            around.variable("PATH").inspect(|path| environment.set("PATH", path));
        });
        if !in_job {
            environment.set_origin(around);
        }
        environment
    }

    /// What `--export` lets through, then whatever `adjust` does, then what `--export` assigns.
    fn exported(choices: &Choices, around: &Surroundings, adjust: impl FnOnce(&mut Self)) -> Self {
        let export = choices.last(Key::Export).map(|choice| choice.given.raw());
        let export = export.filter(|list| !list.is_empty() && !list.eq_ignore_ascii_case("all"));
        let items = export.map_or_else(|| vec![b"ALL".to_vec()], |list| split(list.as_bytes()));
        let takes_all = items.iter().any(|item| item.eq_ignore_ascii_case(b"all"));
        let mut environment = Self::default();
        for (name, value) in around.environment {
            let is_asked = takes_all || items.iter().any(|item| item == name.as_bytes());
            let is_basic = name.as_bytes().starts_with(b"SLURM_")
                || LOGIN_VARIABLES.iter().any(|it| name == it);
            if (is_asked || is_basic) && !is_stale_variable(name.as_bytes()) {
                environment.set(name, value);
            }
        }
        adjust(&mut environment);
        for item in &items {
            if let Some(at) = item.iter().position(|byte| *byte == b'=').filter(|at| *at > 0) {
                environment.set(OsStr::from_bytes(&item[..at]), OsStr::from_bytes(&item[at + 1..]));
            }
        }
        if let Some(list) = export {
            environment.set("SLURM_EXPORT_ENV", list);
        }
        environment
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
            None => drop(self.0.remove(OsStr::new(name))),
        }
    }

    /// Lets a job find the cluster's commands and the system's even if no `PATH` was exported.
    pub fn ensure_path(&mut self, commands_dir: &Path) {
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

/// Splits at commas. A value in quotes may hold them, and loses its quotes.
fn split(mut list: &[u8]) -> Vec<Vec<u8>> {
    let mut items = Vec::new();
    while !list.is_empty() {
        let find = |text: &[u8], byte: u8| text.iter().position(|it| *it == byte);
        let comma = find(list, b',').unwrap_or(list.len());
        let (name, value) = list.split_at(find(&list[..comma], b'=').map_or(comma, |at| at + 1));
        let quoted = match value {
            [quote @ (b'"' | b'\''), inside @ ..] => {
                find(inside, *quote).map(|end| (&inside[..end], &inside[end + 1..]))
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
