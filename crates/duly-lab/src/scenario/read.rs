//! Reading a scenario: the commands that people typed, each with its time.

use std::ffi::OsString;

use duly_core::{Name, Span, Time};
use duly_slurm::syntax::parse_span;

use super::commands::KNOWN;
use super::users::OPERATOR;
use crate::simulation::{Course, WHOLE_LIMIT};
use crate::world::{Nature, Profile, Speeds};

/// 2030-01-01T00:00:00Z.
pub const EPOCH: Time = Time::from_seconds(1_893_456_000);
const MAX_DAYS: i64 = 3660;
const MAX_USER_BYTES: usize = 64;
const FORM: &str = "[DAYS-]HH:MM[:SS] [user=NAME] [runs=DURATION] [saves=no] [load=PROFILE] [speed=SPEEDS] COMMAND...";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ScenarioError {
    pub line: usize,
    pub message: String,
}

/// In order of time, and then of place in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario(pub(super) Vec<Line>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Counts from 1.
    pub number: usize,
    /// As it was written.
    pub text: String,
    pub(crate) at: Time,
    pub(super) user: Name,
    pub(super) runs: Span,
    pub(super) saves: bool,
    /// Its job is checkpointable if it has a longer limit.
    pub(super) checkpointable_over: Option<Span>,
    pub(crate) nature: Nature,
    pub(super) command: String,
    pub(super) arguments: Vec<OsString>,
}

/// Whether the text begins with a scenario's command, whatever columns its later lines may name.
pub fn begins_with_command(start: &str) -> bool {
    let first = start.lines().find_map(|text| parse_line(0, text.trim()).transpose());
    let is_known =
        |name: &str| ["duly", "world"].contains(&name) || KNOWN.split(", ").any(|it| it == name);
    first.is_some_and(|line| line.is_ok_and(|it| is_known(&it.command)))
}

/// Whether a file that begins with these bytes is a scenario, and not a trace.
pub fn is_scenario(start: &[u8]) -> bool {
    let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start();
    let after_number = start.iter().find(|byte| !byte.is_ascii_digit() && **byte != b'-');
    let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    is_utf16 || start.starts_with(b"#") || after_number == Some(&b':')
}

impl Line {
    /// What it says after `world`, if that is its command.
    pub(crate) fn setting(&self) -> Option<&[OsString]> {
        (self.command == "world").then_some(&self.arguments)
    }

    /// If it submits a job.
    pub(crate) fn course(&self) -> Option<Course> {
        let course = Course { saves: self.saves, ..Course::completing(self.runs) };
        (self.command == "sbatch").then_some(course)
    }
}

impl Scenario {
    pub fn parse(text: &str) -> Result<Self, ScenarioError> {
        let mut lines = Vec::new();
        for (number, text) in (1..).zip(text.lines()) {
            let line = parse_line(number, text.trim());
            lines.extend(line.map_err(|message| ScenarioError { line: number, message })?);
        }
        if lines.is_empty() {
            return Err(ScenarioError {
                line: 1,
                message: format!("it has no commands; write {FORM}"),
            });
        }
        lines.sort_by_key(|line| line.at);
        Ok(Self(lines))
    }

    /// As [`make_checkpointable`](crate::trial::make_checkpointable), for each job.
    pub fn make_checkpointable(&mut self, over: Span) {
        self.0.iter_mut().for_each(|line| line.checkpointable_over = Some(over));
    }
}

fn parse_line(number: usize, text: &str) -> Result<Option<Line>, String> {
    let mut words = shlex::split(text).ok_or("a quote or a backslash is left open")?.into_iter();
    let Some(clock) = words.next() else { return Ok(None) };
    let at = parse_clock(&clock).ok_or_else(|| {
        format!("{} is not a time within {MAX_DAYS} days; write {FORM}", quoted(&clock))
    })?;
    let (mut user, mut runs, mut nature) = (Name::from(OPERATOR), WHOLE_LIMIT, Nature::default());
    let mut saves = None;
    let command = loop {
        let word = words.next().ok_or_else(|| format!("there is no command; write {FORM}"))?;
        match word.split_once('=') {
            None => break word,
            Some(("user", name)) if is_user_name(name) => user = name.into(),
            Some(("user", name)) => return Err(format!("{} is not a user's name", quoted(name))),
            Some(("runs", length)) => runs = parse_span(length).map_err(|it| it.to_string())?,
            Some(("saves", word @ ("yes" | "no"))) => saves = Some(word == "yes"),
            Some(("saves", word)) => return Err(format!("{} is neither yes nor no", quoted(word))),
            Some(("load", profile)) => nature.load = Some(Profile::parse(profile)?),
            Some(("speed", speeds)) => nature.speeds = Some(Speeds::parse(speeds)?),
            Some((key, _)) => {
                return Err(format!(
                    "{} is neither user= nor runs= nor saves= nor load= nor speed=",
                    quoted(key)
                ));
            }
        }
    };
    if runs != WHOLE_LIMIT && command != "sbatch" {
        return Err("runs= goes with sbatch only".to_owned());
    }
    if saves.is_some() && command != "sbatch" {
        return Err("saves= goes with sbatch only".to_owned());
    }
    if nature.speeds.is_some() && command != "sbatch" {
        return Err("speed= goes with sbatch only".to_owned());
    }
    if nature.load.is_some() && command != "sbatch" {
        return Err("load= goes with sbatch only".to_owned());
    }
    let arguments = words.map(OsString::from).collect();
    Ok(Some(Line {
        number,
        text: text.to_owned(),
        at,
        user,
        runs,
        saves: saves.unwrap_or(true),
        checkpointable_over: None,
        nature,
        command,
        arguments,
    }))
}

fn parse_clock(text: &str) -> Option<Time> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let number = |text: &str| {
        let is_plain = text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse::<u32>().ok().filter(|_| is_plain).map(i64::from)
    };
    let fields: Vec<_> = clock.split(':').map(number).collect::<Option<_>>()?;
    let (hours, minutes, seconds) = match fields[..] {
        [hours, minutes @ ..60] => (hours, minutes, 0),
        [hours, minutes @ ..60, seconds @ ..60] => (hours, minutes, seconds),
        _ => return None,
    };
    let span = Span::days(number(days)?) + Span::seconds(hours * 3600 + minutes * 60 + seconds);
    (span <= Span::days(MAX_DAYS)).then_some(EPOCH + span)
}

fn is_user_name(name: &str) -> bool {
    name.len() <= MAX_USER_BYTES
        && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "._-@".contains(it))
}

pub(super) fn quoted(word: &str) -> String {
    format!("{:?}", word.chars().take(60).collect::<String>())
}
