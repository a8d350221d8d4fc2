//! Reading a file as a workload. Its content tells what kind it is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use duly_core::{Margins, Node};
use duly_lab::trial::Workload;
use duly_lab::trial::source::{self, GpuTrace, Limits};
use duly_lab::{
    Scenario, Trace, TraceError, begins_with_command, is_scenario, read_swf, trace_node,
};
use flate2::bufread::MultiGzDecoder;

use crate::config::{self, Config, Defaults, Source};
use crate::error::{Error, OnFile, Result};

/// So much of a file is looked at to tell its kind.
const START_BYTES: u64 = 8 << 10;

#[derive(clap::Args)]
#[command(next_help_heading = "For the Philly and Alibaba traces, and sacct exports")]
pub struct Options {
    /// What stands in for the traces' time limits
    #[arg(long, value_enum, default_value_t)]
    limits: Limits,
    /// Alibaba's list of nodes [default: the file beside it with `node` for `pod` in its name]
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    #[command(flatten)]
    reading: crate::import::ReadingOptions,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Swf,
    Scenario,
    Gpu(GpuTrace),
    Sacct,
}

/// It is read once, so it may be a pipe.
pub struct Input<'a> {
    pub path: &'a Path,
    pub kind: Kind,
    /// Unpacked.
    pub bytes: Box<dyn BufRead>,
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path).cannot("read", path)?);
        let mut bytes: Box<dyn BufRead> = match file.fill_buf().cannot("read", path)? {
            [0x1f, 0x8b, ..] => {
                Box::new(BufReader::with_capacity(1 << 16, MultiGzDecoder::new(file)))
            }
            _ => Box::new(file),
        };
        let mut start = Vec::new();
        // The reader meets the same fault, and can name its line.
        let fault = bytes.by_ref().take(START_BYTES).read_to_end(&mut start).err();
        let text = Source::text_from(&start[..]).cannot("read", path)?;
        let kind = match GpuTrace::of(&text) {
            _ if begins_with_command(&text) => Kind::Scenario,
            // A job may be named like a trace's column.
            _ if duly_lab::slurm::is_export(&start) => Kind::Sacct,
            Some(trace) => Kind::Gpu(trace),
            None if is_scenario(&start) => Kind::Scenario,
            None => Kind::Swf,
        };
        let rest = if fault.is_some() { Box::new(BufReader::new(Broken(fault))) } else { bytes };
        Ok(Self { path, kind, bytes: Box::new(io::Cursor::new(start).chain(rest)) })
    }

    fn text(self) -> Result<String> {
        Source::text_from(self.bytes).cannot("read", self.path)
    }

    pub fn trace(self) -> Result<Trace> {
        let Self { path, bytes, .. } = self;
        let trace = read_swf(bytes).map_err(at(path))?;
        match (trace.jobs.len(), trace.dropped) {
            (0, 0) => Err("it has no job records".to_owned()).cannot("play", path),
            (0, dropped) => Err(format!(
                "each of its {dropped} records lacks a width, run time or time limit, or is wider than MaxProcs"
            ))
            .cannot("play", path),
            _ => Ok(trace),
        }
    }

    pub fn scenario(self) -> Result<Scenario> {
        let path = self.path;
        Scenario::parse(&self.text()?).map_err(|it| Error::at(path, it.line, it))
    }

    pub fn workload(self, config: Option<&Path>, options: &Options) -> Result<Workload> {
        let (path, mut policy) = (self.path, None);
        let mut site = |config: Config| {
            policy = Some(config.policy);
            (config.cluster, config.accounts)
        };
        let given =
            || config.map(|_| config::load(config, needing_nodes("this trace"))).transpose();
        let mut workload = match self.kind {
            Kind::Swf => {
                let trace = self.trace()?;
                let (cluster, accounts) = site(trace_config(&trace, path, config)?);
                Workload::of_trace(&trace, cluster, accounts)
            }
            Kind::Scenario => {
                let scenario = self.scenario()?;
                source::read_scenario(
                    &scenario,
                    site(config::load(config, needing_nodes("a scenario"))?),
                )?
            }
            Kind::Sacct => {
                return crate::import::workload(self.bytes, path, config, &options.reading);
            }
            Kind::Gpu(GpuTrace::Philly) => {
                let (limits, date_order) = (options.limits, options.reading.date_order);
                source::read_philly(&self.text()?, given()?.map(site), limits, date_order)
                    .map_err(at(path))?
            }
            Kind::Gpu(GpuTrace::AlibabaPods) => {
                let site = match given()? {
                    Some(config) => site(config),
                    None => {
                        let nodes = options.nodes.clone().map_or_else(|| nodes_beside(path), Ok)?;
                        let text = Input::open(&nodes)?.text()?;
                        (source::alibaba_nodes(&text).map_err(at(&nodes))?, Vec::new())
                    }
                };
                source::read_alibaba(&self.text()?, site, options.limits).map_err(at(path))?
            }
            Kind::Gpu(GpuTrace::AlibabaNodes) => {
                let error = Error::new(format!("{} lists nodes, and no jobs", path.display()));
                return Err(error.hint("name the file of pods, and give this one with --nodes"));
            }
        };
        if workload.jobs.is_empty() {
            let cause = match workload.notes.first().filter(|_| workload.dropped > 0) {
                Some(left_out) => format!("it has no jobs. {left_out}"),
                None => "it has no jobs".to_owned(),
            };
            return Err(cause).cannot("play", path);
        }
        workload.policy = policy.unwrap_or_default();
        Ok(workload)
    }
}

struct Broken(Option<io::Error>);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::ErrorKind::InvalidData.into()))
    }
}

fn at(path: &Path) -> impl Fn(TraceError) -> Error {
    move |error| Error::at(path, error.line, error)
}

pub fn needing_nodes(what: &str) -> Defaults {
    let error = Error::new(format!("{what} needs a cluster with nodes"));
    let node: Result<Node> =
        Err(error.hint("name a slurm.conf or a TOML file that has them with --config"));
    Defaults { node, margins: Margins::default() }
}

pub fn trace_config(trace: &Trace, path: &Path, config: Option<&Path>) -> Result<Config> {
    let node = trace_node(trace).ok_or_else(|| {
        Error::at(path, 1, "the header does not give the machine's size")
            .hint("add a line such as `; MaxProcs: 128`, or declare nodes with --config")
    });
    let margins = if config.is_some() { Margins::default() } else { Margins::NONE };
    config::load(config, Defaults { node, margins })
}

fn nodes_beside(pods: &Path) -> Result<PathBuf> {
    let name = pods.file_name().unwrap_or_default().to_string_lossy();
    // The second is what its publishers call it.
    let names = [name.replace("pod", "node"), "openb_node_list_all_node.csv".to_owned()];
    let found = names.iter().map(|it| pods.with_file_name(it)).find(|it| it != pods && it.exists());
    found.ok_or_else(|| {
        Error::new(format!("there is no list of nodes beside {}", pods.display()))
            .hint("name it with --nodes, or give a cluster with --config")
    })
}
