//! Reading a cluster's configuration and its policy, from TOML or from a `slurm.conf`.

mod accounts;
mod cluster;
mod confinement;
mod equipment;
mod form;
mod health;
pub mod import;
mod launchers;
mod machine;
mod origin;
mod partitions;
mod reader;
#[cfg(test)]
mod round_trip;
mod settings;
mod source;
mod spelling;
mod telemetry;
mod write;

use std::path::Path;

use duly_core::{Cluster, Edit, Margins, Node, Policy};
use duly_slurm::conf::{self, Conf};

use crate::error::{Error, OnFile, Result};
use crate::terminal::say_notes;
use machine::this_machine;
pub use origin::Origin;
pub use reader::span_with_unit;
pub use source::Source;

/// What stands where the file is silent.
pub struct Defaults {
    /// The one node of a cluster that declares none.
    pub node: Result<Node>,
    pub margins: Margins,
}

impl Defaults {
    pub fn live() -> Self {
        Self { node: Ok(this_machine()), margins: Margins::default() }
    }
}

/// What a file asks for.
pub struct Config {
    pub cluster: Cluster,
    pub policy: Policy,
    /// What gives a new cluster its accounts.
    pub accounts: Vec<Edit>,
    /// What in it is not acted on, a line each.
    pub notes: Vec<String>,
}

/// No file is the same as an empty one.
pub fn read(path: Option<&Path>, defaults: Defaults) -> Result<Config> {
    let source = match path {
        Some(path) => Source::read(path)?,
        None => Source { path: "the default configuration".into(), text: String::new() },
    };
    parse(&source, defaults)
}

/// As [`read`], with the notes put on standard error.
pub fn load(path: Option<&Path>, defaults: Defaults) -> Result<Config> {
    read(path, defaults).inspect(|config| say_notes(&config.notes))
}

fn parse(source: &Source, defaults: Defaults) -> Result<Config> {
    let mut config = match conf::is_slurm_conf(&source.text) {
        true => parse_slurm_conf(source)?,
        false => parse_toml(source, defaults)?,
    };
    anchor_hooks(&mut config.cluster)?;
    Ok(config)
}

/// The daemons that run them have another working directory.
fn anchor_hooks(cluster: &mut Cluster) -> Result<()> {
    let duly_core::Launchers { oci_runtime, image_runtime, external } =
        &mut cluster.settings.on_nodes.launchers;
    for program in [oci_runtime, image_runtime, external].into_iter().flatten() {
        *program = std::path::absolute(&program).cannot("find", program)?.into();
    }
    if let Some(hooks) = &mut cluster.settings.preemption.suspend_hooks {
        for hook in [&mut hooks.suspend, &mut hooks.resume] {
            *hook = std::path::absolute(&hook).cannot("find", hook)?.into();
        }
    }
    for (_, program) in cluster.settings.on_nodes.health.programs_mut() {
        if let Some(program) = program {
            *program = std::path::absolute(&program).cannot("find", program)?.into();
        }
    }
    if let Some(program) = &mut cluster.settings.promises.mail_program {
        let path = Path::new(&**program);
        *program = std::path::absolute(path).cannot("find", path)?.to_string_lossy().into();
    }
    Ok(())
}

fn parse_slurm_conf(source: &Source) -> Result<Config> {
    let Conf { cluster, policy, notes, .. } =
        conf::read(&source.path, &source.text, &mut Source::text_of)?;
    Ok(Config { cluster, policy, accounts: Vec::new(), notes })
}

fn parse_toml(source: &Source, defaults: Defaults) -> Result<Config> {
    let file: form::File = toml::from_str(&source.text).map_err(|error| {
        source.error(error.span().map_or(0, |span| span.start), error.message())
    })?;
    let policy = match &file.policy {
        Some(name) => load_policy(name.get_ref().as_ref(), source.dir()).map_err(|error| {
            Error { hint: error.hint, ..source.error(name.span().start, error.cause) }
        })?,
        None => Policy::default(),
    };
    let cluster = cluster::build(source, &file, defaults)?;
    let mut accounts = Vec::new();
    if let Some(name) = &file.accounts {
        let own = Source::read(&source.dir().join(name.get_ref()))
            .map_err(|error| source.error(name.span().start, error.cause))?;
        accounts = accounts::edits(&accounts::read(&own)?);
    }
    Ok(Config { cluster, policy, accounts, notes: Vec::new() })
}

/// A shipped policy by its name, or a file by its path from `base`.
pub fn load_policy(name: &Path, base: &Path) -> Result<Policy> {
    if let Some(policy) = name.to_str().and_then(Policy::shipped) {
        return Ok(policy);
    }
    let path = base.join(name);
    if !path.exists() {
        let shipped: Vec<_> = Policy::shipped_names().collect();
        return Err(Error::new(format!("there is no policy or policy file {name:?}"))
            .hint(format!("the shipped policies are {}", shipped.join(", "))));
    }
    let source = Source::read(&path)?;
    Policy::parse(&source.text).map_err(|error| source.error(error.offset, error))
}
