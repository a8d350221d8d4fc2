//! `duly observe`

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use duly_lab::slurm::{ObserveError, Observer, Round};
use duly_lab::{counted, local_time};
use duly_slurm::report::harmless;
use duly_slurm::syntax::parse_span;
use duly_store::{Kind, SqliteStore, Store, StoreError};
use duly_wire::Layout;
use jiff::tz::TimeZone;

use super::commands::Commands;
use super::promises::{GLANCE, Knock};
use crate::error::{Error, Result};
use crate::terminal::{print, say};

/// After a round, Slurm is left alone for at least this many times as long as the round took.
const REST: u32 = 10;
/// Unless the interval itself is longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const MOST_NOTES_KEPT: usize = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to keep the record. One that is there is continued [default: --dir]
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// The pause between two rounds of three questions, in seconds or as in 2m
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = interval)]
    interval: Duration,
    /// Make one round and exit, as from cron
    #[arg(long)]
    once: bool,
    /// Print each round as a line of JSON
    #[arg(long)]
    json: bool,
}

fn interval(text: &str) -> std::result::Result<Duration, String> {
    let seconds = match text.parse() {
        Ok(seconds) => seconds,
        Err(_) => parse_span(text).map_err(|it| it.to_string())?.as_seconds(),
    };
    match seconds {
        1..=86_400 => Ok(Duration::from_secs(seconds.unsigned_abs())),
        _ => Err("it must be from a second to a day".to_owned()),
    }
}

fn open(layout: &Layout) -> Result<SqliteStore> {
    SqliteStore::open(&layout.store(), Kind::Observed).map_err(|error| match error {
        StoreError::InUse => {
            Error::new(format!("something else is writing to {}", layout.dir().display()))
                .hint("is another `duly observe` running?")
        }
        error => error.into(),
    })
}

/// It can be killed at any moment, since a round is one commit.
pub fn run(dir: Option<&Path>, arguments: Arguments) -> Result<()> {
    let dir = arguments.save.as_deref().or(dir);
    let dir =
        dir.ok_or_else(|| Error::new("the record needs a directory").hint("add --save DIR"))?;
    let layout = &Layout::new(dir);
    let mut store = open(layout)?;
    let (knock, mut present) = (Knock::open(layout)?, store.recover()?);
    let mut observer = Observer::new(format!("|{:08x}|", RandomState::new().hash_one(0) as u32));
    let (mut failures, mut has_answered, mut said) = (0_u32, false, HashSet::new());
    loop {
        let began = Instant::now();
        let round = observer.round(&mut Commands, &mut store, &mut present, duly_wire::now());
        failures = if round.is_ok() { 0 } else { failures.saturating_add(1) };
        let backed_off = arguments.interval * 2_u32.pow(failures.saturating_sub(1).min(10));
        let pause =
            backed_off.max(began.elapsed() * REST).min(LONGEST_PAUSE).max(arguments.interval);
        match round {
            Ok(round) => {
                if said.len() > MOST_NOTES_KEPT {
                    said.clear();
                }
                for note in round.notes.iter().filter(|note| said.insert((*note).clone())) {
                    say(format!("duly: {}", harmless(note)));
                }
                report(&round, arguments.json, !has_answered)?;
                has_answered = true;
            }
            // A record that has begun waits for Slurm. A new one was more likely set up wrongly.
            Err(ObserveError::Slurm(cause)) if arguments.once || present.length == 0 => {
                return Err(Error::new(cause).hint("squeue and scontrol must work in this shell"));
            }
            Err(ObserveError::Slurm(cause)) => {
                say(format!("duly: {}; trying again in {} s", harmless(&cause), pause.as_secs()));
            }
            Err(error) if arguments.once || present.length == 0 => return Err(error.into()),
            // The disk may have room again later, and only the store knows what was written.
            Err(error) => {
                let cause = error.to_string();
                say(format!("duly: {}; trying again in {} s", harmless(&cause), pause.as_secs()));
                present = store.recover()?;
            }
        }
        if arguments.once {
            return Ok(());
        }
        let resting = Instant::now();
        while resting.elapsed() < pause {
            std::thread::sleep(GLANCE);
            if knock.is_heard() {
                drop(store);
                let _turn = Knock::open(layout)?.hold()?;
                store = open(layout)?;
                present = store.recover()?;
            }
        }
    }
}

/// For people, only a round with news.
fn report(round: &Round, is_json: bool, is_first: bool) -> Result<()> {
    let Round { until, submitted, started, ended, predictions, waiting, running, .. } = round;
    if is_json {
        print(&(serde_json::to_string(round)? + "\n"))?;
    } else if is_first || submitted + started + ended + predictions > 0 {
        print(&format!(
            "{}  {submitted} submitted, {started} started, {ended} ended, {}; {waiting} waiting, {running} running\n",
            local_time(until.0, &TimeZone::system()),
            counted(*predictions, "prediction")
        ))?;
    }
    Ok(())
}
