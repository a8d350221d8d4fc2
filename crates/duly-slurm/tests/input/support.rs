use std::ffi::OsString;
use std::path::Path;

use duly_core::{Time, Uid, User};
use duly_slurm::options::Stop;
use duly_slurm::sbatch::{CommandLine, Prepared, Surroundings};
use jiff::tz::TimeZone;

/// 2030-06-15T10:00:00Z.
pub const NOW: Time = Time::from_seconds(1_907_748_000);

pub fn words(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(OsString::from).collect()
}

/// `line` is as in a shell: any `NAME=value` words, then `sbatch`, then its arguments.
pub fn sbatch(line: &str, script: impl AsRef<[u8]>) -> Result<Prepared, Stop> {
    let (variables, arguments) = line.split_once("sbatch").unwrap();
    let pairs = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let environment: Vec<_> = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    prepare(&words(arguments), &environment, Some(script.as_ref()))
}

pub fn prepare(
    arguments: &[OsString],
    environment: &[(OsString, OsString)],
    script: Option<&[u8]>,
) -> Result<Prepared, Stop> {
    CommandLine::parse(arguments)?.prepare(script, &around(environment))
}

pub fn around(environment: &[(OsString, OsString)]) -> Surroundings<'_> {
    Surroundings {
        owner: User { uid: Uid(1000), gid: 100, name: "ada".into() },
        environment,
        work_dir: Path::new("/home/ada"),
        host: "login",
        umask: 0o022,
        now: NOW,
        zone: || TimeZone::UTC,
    }
}

/// The exit status in brackets, then the lines as a terminal would show them.
pub fn show(stop: &Stop) -> String {
    match stop {
        Stop::Print(text) => format!("[0] {text}"),
        Stop::Fail(failure) => {
            let causes = failure.causes.iter().map(|cause| format!("duly: {cause}"));
            let lines: Vec<_> = failure.lines.iter().cloned().chain(causes).collect();
            format!("[{}] {}", failure.status, lines.join("\n"))
        }
    }
}

/// Runs every case, and reports all that differ. An expectation that ends in `...` is a prefix.
#[track_caller]
pub fn check(run: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let differs = |(input, wanted): &(&str, &str)| {
        let got = run(input);
        let agrees =
            wanted.strip_suffix("...").map_or(got == *wanted, |start| got.starts_with(start));
        (!agrees).then(|| format!("{input:?}\n  wanted {wanted:?}\n  got    {got:?}"))
    };
    let failures: Vec<_> = cases.iter().filter_map(differs).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
