//! `duly import` and `duly observe`: records of what a Slurm did.

mod commands;
pub mod observe;
pub mod promises;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use duly_core::Margins;
use duly_lab::ledger::DateOrder;
use duly_lab::slurm::{Export, ExportError, Reading, Site};
use duly_lab::trial::Workload;
use duly_lab::{Memory, public_json};
use duly_store::Kind;
use indicatif::ProgressBar;
use jiff::tz::TimeZone;

use crate::config::{self, Config, Defaults};
use crate::error::{Error, OnFile, Result};
use crate::sim::saving::Saving;
use crate::terminal::{print, say, shell_word};

pub const HOW_TO_EXPORT: &str = "On the Slurm cluster, as an operator:
  SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 sacct -a -D -P -S now-30days -o JobID,JobIDRaw,User,UID,\
Account,Partition,QOS,Constraints,State,ExitCode,Submit,Eligible,Start,End,ElapsedRaw,TimelimitRaw,\
NCPUS,NTasks,ReqNodes,ReqTRES,AllocTRES,NodeList,Priority,Suspended,Reservation,JobName > jobs.txt";

#[derive(clap::Args)]
pub struct Arguments {
    /// What `sacct -P` or `sacct -p` printed, plain or gzipped; - for standard input
    file: PathBuf,
    /// Where to keep the record, for sacct, card, ledger, audit and policy compare with --dir DIR
    #[arg(long, value_name = "DIR")]
    save: PathBuf,
    /// The site's slurm.conf [default: the nodes and partitions that the jobs used]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingOptions,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ReadingOptions {
    /// The zone in which sacct ran, such as Europe/Oslo [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// How to read a date such as 01/02/2030, if no other date in the file tells
    #[arg(long, value_enum, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    /// Accept times that a spreadsheet has cut to minutes
    #[arg(long)]
    whole_minutes: bool,
    /// The cluster to take, of an export that has several
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

impl ReadingOptions {
    fn reading(&self) -> Result<Reading> {
        let Self { ref timezone, date_order, whole_minutes, ref cluster } = *self;
        let zone = match timezone {
            Some(name) => TimeZone::get(name).map_err(|_| {
                Error::new(format!("there is no time zone {name:?}"))
                    .hint("name one such as UTC or Europe/Oslo")
            })?,
            None => TimeZone::system(),
        };
        Ok(Reading { zone, date_order, whole_minutes, cluster: cluster.clone() })
    }
}

pub fn run(Arguments { file, save, config, reading, json }: Arguments) -> Result<()> {
    let (reading, site) = (reading.reading()?, site(config.as_deref())?);
    let export = read(&file, &reading)?;
    let mut saving = Saving::of_kind(save, Kind::Imported)?;
    let recorder = saving.recorder().ok_or_else(|| Error::new("the record is closed"))?;
    // It shows only on a terminal.
    let bar = ProgressBar::new(export.attempts());
    let recorded = export.record(site, recorder, &|ended| bar.set_position(ended));
    bar.finish_and_clear();
    let (state, summary) = recorded.cannot("import", &file)?;
    let dir = saving.finish(state)?;
    print(&if json { public_json(&summary) } else { summary.text(&TimeZone::system()) })?;
    say(format!("Saved. To list its jobs: duly sacct --dir {} -X", shell_word(&dir)));
    Ok(())
}

/// An export as a workload, with the configuration's policy or else one like Slurm's.
pub fn workload(
    input: impl BufRead,
    path: &Path,
    config: Option<&Path>,
    options: &ReadingOptions,
) -> Result<Workload> {
    let site = site(config)?;
    let policy = site.as_ref().map(|site| site.policy.clone());
    let export = Export::read(input, &options.reading()?).map_err(unread(path))?;
    let mut memory = Memory::default();
    let (state, _) = export.record(site, &mut memory, &|_| {}).cannot("play", path)?;
    let mut workload = Workload::of_history(&memory.slurms_chronicle(state), None, None)?;
    workload.policy = policy.unwrap_or(workload.policy);
    workload.add_slurms_accounts();
    Ok(workload)
}

/// What Duly would not act on in the file does not bear on a record, so it goes unsaid.
fn site(config: Option<&Path>) -> Result<Option<Site>> {
    let Some(path) = config else { return Ok(None) };
    let node = Err(Error::new(format!("{} declares no nodes", path.display())));
    let Config { cluster, policy, accounts, .. } =
        config::read(Some(path), Defaults { node, margins: Margins::NONE })?;
    Ok(Some(Site { cluster, policy, accounts }))
}

fn read(path: &Path, reading: &Reading) -> Result<Export> {
    let input: Box<dyn BufRead> = match path.as_os_str() == "-" {
        true => Box::new(io::stdin().lock()),
        false => {
            Box::new(BufReader::with_capacity(1 << 16, File::open(path).cannot("read", path)?))
        }
    };
    Export::read(input, reading).map_err(unread(path))
}

fn unread(path: &Path) -> impl Fn(ExportError) -> Error {
    |error| {
        Error::at(path, error.line, error).hint("`duly import --help` has the sacct line to run")
    }
}
