//! The reporting commands, run against a cluster that is built by hand.

mod properties;
mod sharing;
mod site;
mod wants;

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use duly_core::Uid;
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::report::{Context, Report, Sacct, Scontrol, Sinfo, Squeue, Trouble, reference};
use jiff::tz::{TimeZone, offset};
use site::{Accounts, NOW, Site};

const REGENERATE: &str = "run `UPDATE_EXPECTED=1 cargo test -p duly-slurm --test report`";

#[derive(Default)]
struct Ran {
    stdout: Vec<u8>,
    stderr: Vec<String>,
    status: u8,
}

/// Words of the form `NAME=value` before the command are variables. `AS` is the caller's uid, and
/// `SAVED` makes the site's finished jobs a saved run.
fn run(site: &mut Site, words: &[&str]) -> Ran {
    let variables: Vec<_> = words.iter().map_while(|word| word.split_once('=')).collect();
    let lookup = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1);
    let variable = |name: &str| lookup(name).map(OsString::from);
    let (command, arguments) = words[variables.len()..].split_first().unwrap();
    let arguments: Vec<_> = arguments.iter().map(OsString::from).collect();
    let caller = Uid(lookup("AS").map_or(0, |uid| uid.parse().unwrap()));
    let context = &mut Context::new(NOW, TimeZone::fixed(offset(1)), caller, Box::new(Accounts));
    let mut ran = Ran::default();
    macro_rules! run_as {
        ($kind:ty, $report:ident => $print:expr) => {
            <$kind>::parse(&arguments, &variable, context).and_then(|mut asked| {
                ran.stderr = asked.complaints;
                let $report = &mut asked.report;
                $print.map_err(|trouble| match trouble {
                    Trouble::Failed(failure) => Stop::Fail(failure),
                    Trouble::Output(error) => panic!("{error}"),
                })
            })
        };
    }
    let out = &mut ran.stdout;
    let result = match (*command, lookup("SAVED")) {
        ("squeue", _) => run_as!(Squeue, it => it.print(site, context, out)),
        ("sinfo", _) => run_as!(Sinfo, it => it.print(site, context, out)),
        ("sacct", None) => run_as!(Sacct, it => it.print(site, context, out)),
        ("sacct", Some(_)) => run_as!(Sacct, it => it.print_saved(site, context, out)),
        _ => run_as!(Scontrol, it => it.print(site, context, out)),
    };
    match result {
        Ok(()) => ran.stderr.extend(context.notes.iter().map(|it| format!("duly: (note) {it}"))),
        Err(Stop::Print(text)) => ran.stdout.extend(text.bytes()),
        Err(Stop::Fail(Failure { status, lines, causes })) => {
            ran.status = status;
            ran.stderr
                .extend(lines.into_iter().chain(causes.iter().map(|it| format!("duly: {it}"))));
        }
    }
    ran
}

/// Runs each line of a transcript that starts with `$ `, and compares all the rest.
fn check(name: &str, mut site: Site) {
    let path = format!("tests/report/transcripts/{name}.txt");
    let mut actual = String::new();
    for line in read(&path).lines() {
        let Some(command) = line.strip_prefix("$ ") else {
            actual.extend(line.starts_with("## ").then(|| format!("{line}\n")));
            continue;
        };
        let quoted = command.split('\'').enumerate();
        let words = quoted.flat_map(|(at, it)| match at % 2 {
            0 => it.split_whitespace().collect(),
            _ => vec![it],
        });
        let ran = run(&mut site, &words.collect::<Vec<_>>());
        actual += &format!("{line}\n{}", String::from_utf8(ran.stdout).unwrap());
        actual.extend(site.effects.drain(..).map(|it| format!("effect: {it}\n")));
        actual.extend(ran.stderr.iter().map(|it| format!("stderr: {it}\n")));
        actual.extend((ran.status != 0).then(|| format!("[exit {}]\n", ran.status)));
    }
    compare(&path, &actual);
}

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn compare(path: &str, actual: &str) {
    if env::var_os("UPDATE_EXPECTED").is_some() {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(path), actual).unwrap();
    }
    let expected = read(path);
    for (at, (expected, actual)) in expected.split('\n').zip(actual.split('\n')).enumerate() {
        assert_eq!(expected, actual, "{path}:{} differs; if that is meant, {REGENERATE}", at + 1);
    }
    assert_eq!(
        expected.len(),
        actual.len(),
        "{path} ends elsewhere; if that is meant, {REGENERATE}"
    );
}

#[test]
fn squeue() {
    check("squeue", Site::busy());
}

#[test]
fn sinfo() {
    check("sinfo", Site::busy());
}

#[test]
fn sacct() {
    check("sacct", Site::busy());
}

#[test]
fn scontrol() {
    check("scontrol", Site::busy());
}

#[test]
fn updates() {
    check("updates", Site::busy());
}

#[test]
fn shared_jobs() {
    check("shared-jobs", sharing::site());
}

#[test]
fn shared_nodes() {
    check("shared-nodes", sharing::site());
}

#[test]
fn reservations() {
    check("reservations", sharing::site());
}

#[test]
fn jobs_with_wants() {
    check("wants", wants::site());
    check("private-data", wants::private_site());
}

#[test]
fn json() {
    check("json", Site::busy());
}

#[test]
fn text_stays_text() {
    check("hostile", Site::with_text("é\n7|x\u{1b}[2J\u{202e} JobState=COMPLETED|"));
}

#[test]
fn the_reference_is_current() {
    const PATH: &str = "../../docs/reports.md";
    const MARK: &str = "<!-- What follows is generated from the commands' tables. -->\n";
    let page = read(PATH);
    let (introduction, _) = page.split_once(MARK).unwrap();
    compare(PATH, &format!("{introduction}{MARK}{}", reference()));
}
