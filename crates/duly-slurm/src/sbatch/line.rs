//! A command line of `sbatch`, and how it is joined with its script's directives.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use duly_core::{Name, Submission};
use serde_json::{Map, Value};

use super::choices::{Choices, Origin};
use super::listed::ReadFile;
use super::{
    Key, Prepared, SBATCH, Submitter, Surroundings, assemble, directives, error, foreign, script,
    spec, summary,
};
use crate::UNNAMED_JOB;
use crate::options::{Given, Parsed, Stop};

/// A command line that has been read. It says where its script is.
#[derive(Clone, Debug)]
pub struct CommandLine<'a> {
    arguments: &'a [OsString],
    /// One for each component that it describes.
    typed: Vec<Parsed<Key>>,
    /// The script and its arguments.
    operands: Vec<OsString>,
    read_file: Option<ReadFile>,
    most_components: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<'a> {
    File(&'a Path),
    StandardInput,
    /// The command of `--wrap`.
    Wrap(&'a OsStr),
}

impl<'a> CommandLine<'a> {
    pub fn parse(arguments: &'a [OsString]) -> Result<Self, Stop> {
        let mut typed = SBATCH.parse_components(arguments)?;
        let operands = typed.iter_mut().flat_map(|it| std::mem::take(&mut it.operands)).collect();
        let line = Self { arguments, typed, operands, read_file: None, most_components: None };
        if matches!(line.source(), Source::Wrap(_)) && !line.operands.is_empty() {
            return Err(error("Script arguments not permitted with --wrap option")
                .because("put the whole command in quotes")
                .into());
        }
        Ok(line)
    }

    /// Names the script, for a command that takes it apart from the options. Whatever follows them
    /// is then an argument for it.
    pub fn with_script(mut self, path: &Path) -> Self {
        self.operands.insert(0, path.into());
        self
    }

    /// Reads the files that options name through `read_file`, and not from the file system.
    pub fn with_files(self, read_file: ReadFile) -> Self {
        Self { read_file: Some(read_file), ..self }
    }

    /// Each component costs as much to read as a whole job, so a server may allow fewer.
    pub fn with_most_components(self, most: usize) -> Self {
        Self { most_components: Some(most), ..self }
    }

    fn last(&self, key: Key) -> Option<&Given<Key>> {
        self.typed.iter().flat_map(|parsed| &parsed.options).rfind(|given| given.id == key)
    }

    pub fn source(&self) -> Source<'_> {
        match (self.last(Key::Wrap), self.operands.first()) {
            (Some(wrap), _) => Source::Wrap(wrap.raw()),
            (None, Some(file)) => Source::File(Path::new(file)),
            (None, None) => Source::StandardInput,
        }
    }

    /// What messages call the script.
    pub(super) fn shown_name(&self) -> Cow<'_, str> {
        match self.source() {
            Source::File(path) => path.to_string_lossy(),
            Source::StandardInput => "stdin".into(),
            Source::Wrap(_) => "wrap".into(),
        }
    }

    /// The script was found here, and not by the name that it was given.
    pub fn found_at(&mut self, path: &Path) {
        self.operands.splice(..self.operands.len().min(1), [path.into()]);
    }

    /// For `--gres=help`: the value of `--dir`, if there is one.
    pub fn asks_for_resources(&self) -> Option<Option<&Path>> {
        let dir = self.typed.iter().rev().find_map(|parsed| parsed.dir.as_deref());
        self.last(Key::Gres).filter(|given| given.raw() == "help").map(|_| dir)
    }

    /// `content` is what the file or standard input held. With none and no `--wrap`, the job has
    /// no program, as in a simulation.
    pub fn prepare(self, content: Option<&[u8]>, around: &Surroundings) -> Result<Prepared, Stop> {
        self.read(content, around, |_, _| {})
    }

    /// As `prepare`, and with what the request means, field by field. Those of a heterogeneous
    /// job are its first component's, and `components` has them for each.
    pub fn check(
        self,
        content: Option<&[u8]>,
        around: &Surroundings,
    ) -> Result<(Prepared, Map<String, Value>), Stop> {
        let mut components = Vec::new();
        let prepared = self.read(content, around, |choices, submission| {
            components.push(summary::fields(choices, submission));
        })?;
        let mut fields = components.first().cloned().unwrap_or_default();
        if components.len() > 1 {
            fields.insert("components".into(), components.into());
        }
        Ok((prepared, fields))
    }

    fn read(
        self,
        content: Option<&[u8]>,
        around: &Surroundings,
        mut inspect: impl FnMut(&Choices, &Submission),
    ) -> Result<Prepared, Stop> {
        let shown = self.shown_name();
        let (name, wrapped) = match self.source() {
            Source::File(path) => {
                let name = path.file_name().unwrap_or(path.as_os_str());
                (Name::from(name.to_string_lossy()), None)
            }
            Source::StandardInput => (UNNAMED_JOB.into(), None),
            Source::Wrap(it) => ("wrap".into(), Some(script::wrap(it.as_bytes()))),
        };
        let mut notes = Vec::new();
        let saved = content.filter(|_| wrapped.is_none());
        let saved = saved.map(|content| script::clean(content, &mut notes)).transpose()?;
        let text = saved.as_deref().unwrap_or_default();
        let mut choices = Choices { notes, read_file: self.read_file, ..Choices::default() };
        let mut header = directives::read(&shown, text, &mut choices)?;
        let variables = SBATCH.parse_variables(|name| around.variable(name))?;
        let line = spec::submit_line("sbatch", self.arguments);

        let count = header.component_count().max(self.typed.len());
        if let Some(most) = self.most_components.filter(|most| count > *most) {
            let cause = format!("there may be at most {most} here");
            return Err(error("Too many heterogeneous job components").because(cause).into());
        }
        let (mut components, mut umask) = (Vec::new(), None);
        for position in 0..count {
            // The command line's last component also counts for all later ones of the script.
            let typed = &self.typed[position.min(self.typed.len() - 1)];
            header.hand_over(position, &mut choices);
            let mut later = variables.options.iter().chain(&typed.options);
            if !choices.has(Key::IgnorePbs) && !later.any(|given| given.id == Key::IgnorePbs) {
                umask = foreign::read(&shown, text, &mut choices)?.or(umask);
            }
            choices.add(variables.clone(), Origin::Variable);
            choices.add(typed.clone(), Origin::CommandLine);
            let (line, name) = (line.clone(), name.clone());
            let component =
                assemble(Submitter::Sbatch, &mut choices, around, line, name, &self.operands)?;
            inspect(&choices, &component.submission);
            components.push(component);
            choices = choices.carried(&[]);
        }
        header.stray_word.take().map_or(Ok(()), Err)?;

        let mut prepared = Prepared::join(components)?;
        let Submission { spec, components, .. } = &mut prepared.submission;
        for spec in components.iter_mut().map(|component| &mut component.spec).chain([spec]) {
            let program = &mut Arc::make_mut(spec).program;
            match program.as_mut().filter(|_| wrapped.is_some() || saved.is_some()) {
                Some(program) => program.umask = umask.unwrap_or(program.umask),
                None => *program = None,
            }
        }
        prepared.script = wrapped.or(saved).unwrap_or_default();
        Ok(prepared)
    }
}
