//! Reading a `slurm.conf`, with the `gres.conf` and `topology.conf` beside it.

mod confinement;
mod enforcement;
mod equipment;
mod files;
mod gres;
mod health;
mod keys;
mod launchers;
mod lines;
mod names;
mod nodes;
mod notes;
mod own;
mod partitions;
mod policy;
mod private;
mod record;
mod sampling;
mod settings;
mod topology;
mod tree;
mod values;
mod verdicts;

use std::io;
use std::path::{Path, PathBuf};

use duly_core::{Cluster, Policy};

pub use enforcement::{Leniency, Lifted};
pub use equipment::{
    Zones, add_bandwidth, add_file_system, check_holders, check_holding_zone, file_system_licence,
    parse_version, set_gpu_memory,
};
use files::Files;
pub use health::parse_set_aside;
use keys::Scope;
pub use names::{MAX_PARTITIONS, NodeIndex, check_name};
use notes::Notes;
pub use own::check_dataset_name;
pub use private::parse_private_data;
use record::Record;
use settings::Selection;
pub use tree::{Branch, Fault, Tree, arrange};
pub use values::{
    parse_domain, parse_licences, parse_mpi, parse_names, parse_preempt_mode,
    parse_resource_limits, parse_webhook, parse_weights,
};
use verdicts::Verdicts;
pub use verdicts::{Standing, Verdict};

/// What the files ask for.
#[derive(Debug)]
pub struct Conf {
    pub cluster: Cluster,
    pub policy: Policy,
    /// What in them is not acted on, a line for each group.
    pub notes: Vec<String>,
    /// Those of the notes that are not lists of keys.
    pub remarks: Vec<String>,
}

/// That, with all that a move from Slurm should tell.
#[derive(Debug)]
pub struct Survey {
    pub conf: Conf,
    /// In the order of the files and of their lines.
    pub verdicts: Vec<Verdict>,
    pub leniency: Leniency,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{line}: {cause}", file.display())]
pub struct ConfError {
    pub file: PathBuf,
    pub line: usize,
    pub cause: String,
}

type Result<T> = std::result::Result<T, ConfError>;

/// Gives the text of the file at a path.
pub type ReadFile<'a> = &'a mut dyn FnMut(&Path) -> io::Result<String>;

/// Whether the text has a line that only a `slurm.conf` can have.
pub fn is_slurm_conf(text: &str) -> bool {
    const SIGNS: [&str; 6] =
        ["Include", "NodeName", "PartitionName", "ClusterName", "SlurmctldHost", "ControlMachine"];
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).any(|line| {
        let word = line.trim_start().split(|c: char| c == '=' || c.is_whitespace()).next();
        word.is_some_and(|word| SIGNS.iter().any(|sign| sign.eq_ignore_ascii_case(word)))
    })
}

/// `text` is that of the file at `path`.
pub fn read(path: &Path, text: &str, read_file: ReadFile) -> Result<Conf> {
    read_with(path, text, &mut Files::new(path, read_file)).map(|(conf, ..)| conf)
}

/// As [`read`], and it also judges the files beside it that say nothing to Duly.
pub fn survey(path: &Path, text: &str, read_file: ReadFile) -> Result<Survey> {
    let files = &mut Files::new(path, read_file);
    let (conf, mut verdicts, leniency) = read_with(path, text, files)?;
    verdicts.survey_neighbours(files);
    Ok(Survey { conf, verdicts: verdicts.into_list(), leniency })
}

fn read_with(path: &Path, text: &str, files: &mut Files) -> Result<(Conf, Verdicts, Leniency)> {
    let mut notes = Notes::default();
    let lines = files.lines_of(path, text)?;
    notes.survey(&lines, Scope::of_line);
    let site = Record::site(&lines);
    let whole = |cause: String| ConfError { file: path.to_owned(), line: 1, cause };

    let selection = Selection::read(&site, &mut notes)?;
    let (mut nodes, mut index) = nodes::read(&lines, &mut notes)?;
    if nodes.is_empty() {
        return Err(whole("no NodeName line declares a node".into()));
    }
    if let Some(lines) = files.neighbour("gres.conf")? {
        notes.survey(&lines, |_| Scope::Gres);
        gres::refine(&lines, &mut nodes, &mut index, &mut notes)?;
    }
    own::describe_nodes(&lines, &mut nodes, &mut index)?;
    let partitions = partitions::read(&lines, &site, selection, &nodes, &mut index, &mut notes)?;
    if partitions.is_empty() {
        return Err(whole("no PartitionName line declares a partition".into()));
    }
    selection.remark_on(&nodes, &mut notes);
    let name = site.value("ClusterName", |name| check_name(&name.to_ascii_lowercase()))?;
    let mut cluster = Cluster {
        name: name.unwrap_or_else(|| "duly".into()),
        switches: topology::read(&site, files, &mut index, &mut notes)?,
        licences: site.value("Licenses", parse_licences)?.unwrap_or_default(),
        settings: settings::read(&site, selection, files.dir(), &mut notes)?,
        datasets: own::datasets(&lines, &nodes, &mut index)?,
        nodes,
        partitions,
    };
    own::add_file_systems(&lines, &mut cluster.licences)?;
    cluster.settings.private_data = private::read(&site, files)?;
    let limits_memory_unasked;
    (cluster.settings.on_nodes.confinement, limits_memory_unasked) =
        confinement::read(&site, selection, &cluster.nodes, files, &mut notes)?;
    cluster.check().map_err(whole)?;
    let policy = Policy::parse(&policy::text(&site, &mut notes)?);
    let policy = policy.map_err(|error| whole(error.message))?;
    let verdicts = std::mem::take(&mut notes.verdicts);
    let conf = Conf { cluster, policy, remarks: notes.remarks(), notes: notes.into_lines() };
    Ok((conf, verdicts, Leniency::read(&lines, &site, selection, limits_memory_unasked)))
}
