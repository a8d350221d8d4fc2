//! From options to what a job is called, when it may start, and what is kept to be shown again.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::Path;

use duly_core::{
    Dependency, Labels, RefusalKind, Request, Signal, SignalScope, Span, Time, Timing, Warning,
};

use super::choices::{Choice, Choices, MAX_TEXT_BYTES};
use super::table::Key;
use super::{Surroundings, cores, gres, misuse, refused};
use crate::syntax::{digits, parse_dependency, parse_signal, parse_span, parse_time};
use crate::{Failure, labels};

pub(crate) const MAX_PATH_BYTES: usize = 4095;
const TOP_PRIORITY: u32 = u32::MAX - 2;
const DEFAULT_NICE: i32 = 100;
const DEFAULT_LEAD_S: u16 = 60;
const MAIL_EVENTS: [&str; 13] = [
    "NONE",
    "ALL",
    "BEGIN",
    "END",
    "FAIL",
    "REQUEUE",
    "INVALID_DEPEND",
    "STAGE_OUT",
    "TIME_LIMIT",
    "TIME_LIMIT_90",
    "TIME_LIMIT_80",
    "TIME_LIMIT_50",
    "ARRAY_TASKS",
];

pub(super) fn nice(choices: &Choices) -> Result<i32, Failure> {
    let value = choices.specification(Key::Nice, |text| match text {
        "" => Ok(DEFAULT_NICE),
        _ => text.parse().or(Err("write a whole number, as in --nice=100")),
    });
    value.map(Option::unwrap_or_default)
}

/// With 0, the job is held.
pub(super) fn priority(choices: &Choices) -> Result<Option<u32>, Failure> {
    choices.read(Key::Priority, |text| match digits::<u32>(text) {
        _ if text.eq_ignore_ascii_case("top") => Ok(TOP_PRIORITY),
        Some(priority) if priority <= TOP_PRIORITY => Ok(priority),
        _ if text.starts_with('-') => Err(misuse("Priority must be >= 0")),
        _ => Err(misuse("Invalid --priority specification")
            .because(format!("write TOP, or a whole number up to {TOP_PRIORITY}"))),
    })
}

/// `SLURM_UMASK` beats the submitter's own mask.
pub(super) fn umask(around: &Surroundings) -> Result<u32, Failure> {
    let Some(text) = around.variable("SLURM_UMASK") else { return Ok(around.umask) };
    let mask = text.to_str().and_then(|text| u32::from_str_radix(text, 8).ok());
    mask.filter(|mask| *mask <= 0o777).ok_or_else(|| {
        misuse("Invalid SLURM_UMASK specification").because("write an octal number up to 0777")
    })
}

pub(super) fn time(
    choices: &Choices,
    key: Key,
    around: &Surroundings,
) -> Result<Option<Time>, Failure> {
    let mut slurm_line = None;
    let time = choices.specification(key, |text| {
        parse_time(text, around.now, &(around.zone)())
            .inspect_err(|it| slurm_line = Some(it.slurm_line.clone()))
    });
    time.map_err(|mut failure| {
        failure.lines.splice(0..0, slurm_line);
        failure
    })
}

pub(super) fn timing(
    choices: &Choices,
    deadline: Option<Time>,
) -> Result<Option<Box<Timing>>, Failure> {
    let expected = choices.specification(Key::ExpectedTime, |text| match parse_span(text) {
        Ok(Span::ZERO) => Err("write a length above 0, as in 20m".to_owned()),
        span => span.map_err(|error| error.to_string()),
    })?;
    let timing = Timing { expected, deadline };
    Ok((timing != Timing::default()).then(|| timing.into()))
}

pub(super) fn dependency(choices: &Choices) -> Result<Option<Dependency>, Failure> {
    let cancels = choices.specification(Key::KillOnInvalidDep, |text| {
        match text.to_ascii_lowercase().as_str() {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Err("write yes or no"),
        }
    })?;
    let parse = |text: &str| parse_dependency(text).map_err(refused(RefusalKind::BadDependency));
    let dependency = choices.read(Key::Dependency, parse)?.flatten();
    Ok(dependency.map(|it| Dependency { cancel_if_failed: cancels.unwrap_or(false), ..it }))
}

pub(super) fn requeue(choices: &Choices) -> Option<bool> {
    let last = choices.each(&[Key::Requeue, Key::NoRequeue]).next_back();
    last.map(|choice| choice.given.id == Key::Requeue)
}

/// `[R][B]:SIGNAL[@SECONDS]`. `R` is about overlapping a reservation, which no job here does.
pub(super) fn warning(choices: &Choices) -> Result<Option<Warning>, Failure> {
    choices.specification(Key::Signal, |text| {
        let (flags, rest) = text.split_once(':').unwrap_or(("", text));
        if !flags.chars().all(|flag| "BbRr".contains(flag)) {
            return Err("only B: and R: may come before the signal".to_owned());
        }
        let (name, lead) = rest.split_once('@').map_or((rest, None), |(a, b)| (a, Some(b)));
        let number = parse_signal(name).map_err(|error| error.to_string())?;
        let lead_s =
            lead.map_or(Some(DEFAULT_LEAD_S), |it| digits(it).or(it.is_empty().then_some(0)));
        let lead_s = lead_s.ok_or(format!("after @ write seconds, from 0 to {}", u16::MAX))?;
        let scope =
            if flags.contains(['B', 'b']) { SignalScope::Script } else { SignalScope::Steps };
        Ok(Warning { signal: Signal { number, scope }, lead_s })
    })
}

pub(super) fn append_output(choices: &Choices) -> Result<Option<bool>, Failure> {
    choices.specification(Key::OpenMode, |text| match text.as_bytes() {
        [b'a' | b'A', ..] => Ok(true),
        [b't' | b'T', ..] => Ok(false),
        _ => Err("write append or truncate"),
    })
}

pub(crate) fn path(choices: &Choices, key: Key) -> Result<Option<Box<Path>>, Failure> {
    let Some(choice) = choices.last(key) else { return Ok(None) };
    choice.check_length(MAX_PATH_BYTES)?;
    Ok(Some(choice.given.raw()).filter(|it| !it.is_empty()).map(|it| Path::new(it).into()))
}

/// `overcommitted` is the count of tasks, if the request has another.
pub(super) fn labels(
    choices: &Choices,
    request: &Request,
    overcommitted: Option<u32>,
    around: &Surroundings,
    line: String,
) -> Result<Labels, Failure> {
    let mut found = gres::labels(choices)?;
    found.extend(crate::launching::labels_of(choices, around.work_dir)?);
    let as_typed = [
        (labels::COMMENT, "comment"),
        (labels::WCKEY, "wckey"),
        (labels::MAIL_USER, "mail-user"),
        (labels::FEATURES, "constraint"),
        (labels::PREFER, "prefer"),
        (labels::BATCH_FEATURES, "batch"),
        (labels::NETWORK, "network"),
        (labels::MCS_LABEL, "mcs-label"),
        (labels::EXTRA, "extra"),
    ];
    for (label, long) in as_typed {
        if let Some(choice) = choices.named(long) {
            choice.check_length(MAX_TEXT_BYTES)?;
            found.push((label, choice.given.text().into_owned()));
        }
    }
    let [sockets, cores, threads] = cores::geometry(choices)?;
    let count = |long| choices.named(long).map(Choice::count).transpose();
    let minutes = request.least_limit.and_then(|it| u32::try_from(it.as_seconds() / 60).ok());
    let counts = [
        (labels::TASKS, overcommitted),
        (labels::MIN_CPUS, request.least_cpus),
        (labels::NTASKS_PER_CORE, count("ntasks-per-core")?),
        (labels::NTASKS_PER_SOCKET, count("ntasks-per-socket")?),
        (labels::NTASKS_PER_GPU, count("ntasks-per-gpu")?),
        (labels::SOCKETS_PER_NODE, sockets),
        (labels::CORES_PER_SOCKET, cores),
        (labels::THREADS_PER_CORE, threads),
        (labels::CONTIGUOUS, choices.named("contiguous").map(|_| 1)),
        (labels::SPREAD_JOB, choices.has(Key::SpreadJob).then_some(1)),
        (labels::TIME_MIN, minutes),
    ];
    found.extend(counts.into_iter().filter_map(|(label, count)| Some((label, count?.to_string()))));
    found.extend(choices.text(Key::GpuBind)?.map(|it| (labels::TRES_BIND, format!("gpu:{it}"))));
    let sharing = match choices.text(Key::Exclusive)?.filter(|_| request.exclusive) {
        Some(kind) => Some(kind.to_ascii_uppercase()).filter(|kind| kind != "EXCLUSIVE"),
        None => choices.named("oversubscribe").filter(|_| !request.exclusive).map(|_| "YES".into()),
    };
    found.extend(sharing.map(|sharing| (labels::SHARING, sharing)));
    found.extend(wanted_mail(choices)?.map(|events| (labels::MAIL_TYPE, events)));
    if request.wants().seeks_cheapest {
        found.push((labels::OWN_PLACES, labels::own_places(request)));
    }
    found.push((labels::SUBMIT_HOST, around.host.to_owned()));
    found.push((labels::SUBMIT_LINE, line));
    found.retain(|(_, value)| !value.is_empty());
    Ok(found.into_iter().collect())
}

/// Repeats add up.
fn wanted_mail(choices: &Choices) -> Result<Option<String>, Failure> {
    let mut wanted = None;
    for choice in choices.each(&[Key::MailType]) {
        let earlier = wanted.map(|events| format!("{events},")).unwrap_or_default();
        wanted = choice.specification(|text| mail_events(&(earlier + text)))?;
    }
    Ok(wanted)
}

/// The label for a value of `--mail-type`. `NONE` takes back what came before it.
pub(crate) fn mail_events(text: &str) -> Result<Option<String>, String> {
    let mut wanted = Vec::new();
    for word in text.split(',') {
        match MAIL_EVENTS.into_iter().find(|event| event.eq_ignore_ascii_case(word)) {
            Some("NONE") => wanted.clear(),
            Some(event) => wanted.push(event),
            None => return Err(format!("\"{word}\" is not one of {}", MAIL_EVENTS.join(", "))),
        }
    }
    let events: Vec<_> = MAIL_EVENTS.into_iter().filter(|event| wanted.contains(event)).collect();
    Ok((!events.is_empty()).then(|| events.join(",")))
}

pub(super) fn submit_line(command: &str, arguments: &[OsString]) -> String {
    let words = arguments.iter().map(|argument| argument.to_string_lossy());
    let mut line = [Cow::from(command)].into_iter().chain(words).collect::<Vec<_>>().join(" ");
    if line.len() > labels::MAX_SUBMIT_LINE_BYTES {
        let ends = (0..=labels::MAX_SUBMIT_LINE_BYTES - "...".len()).rev();
        line.truncate(ends.into_iter().find(|end| line.is_char_boundary(*end)).unwrap_or(0));
        line += "...";
    }
    line
}
