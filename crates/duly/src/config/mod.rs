//! Reading a cluster's configuration and its policy.

mod cluster;
mod form;
mod machine;
mod origin;
mod source;

use std::path::Path;

use duly_core::{Cluster, Margins, Node, Policy};

use crate::error::{Error, Result};
use machine::this_machine;
pub use origin::Origin;
use source::Source;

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
pub fn load(path: Option<&Path>, defaults: Defaults) -> Result<(Cluster, Policy)> {
    let Config { cluster, policy, notes } = read(path, defaults)?;
    notes.iter().for_each(|note| crate::terminal::say(format!("duly: {note}")));
    Ok((cluster, policy))
}

fn parse(source: &Source, defaults: Defaults) -> Result<Config> {
    let file: form::File = toml::from_str(&source.text).map_err(|error| {
        let located = source.error(error.span().map_or(0, |span| span.start), error.message());
        match source.text.to_ascii_lowercase().contains("nodename=") {
            true => located.hint("this looks like a slurm.conf; write the cluster in TOML instead"),
            false => located,
        }
    })?;
    let beside = source.path.parent().unwrap_or(Path::new(""));
    let policy = match &file.policy {
        Some(name) => load_policy(name.get_ref().as_ref(), beside).map_err(|error| Error {
            hint: error.hint,
            ..source.error(name.span().start, error.cause)
        })?,
        None => Policy::default(),
    };
    Ok(Config { cluster: cluster::build(source, &file, defaults)?, policy, notes: Vec::new() })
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

/// Names go into paths, host lists and columns, so they are kept plain.
fn is_valid_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
