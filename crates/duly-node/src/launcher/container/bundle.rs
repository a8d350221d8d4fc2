//! From a user's OCI bundle to the configuration that is run.
//!
//! It gives its root, variables, mounts, hooks and restrictions. Its user, capabilities, namespaces,
//! devices and cgroups are not read.

use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::read_bounded;
use super::underlay::Underlay;
use super::view::{Bind, View};
use crate::launcher::minder::{Program, text};
use crate::launcher::{Failure, cannot};

/// The node's own take the place of a bundle's mounts here.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];
const NAME_FILES: [&str; 2] = ["/etc/resolv.conf", "/etc/hosts"];
const RESTRICTIONS: [&str; 3] = ["seccomp", "maskedPaths", "readonlyPaths"];

#[derive(Deserialize)]
struct Config {
    root: Root,
    process: Option<Process>,
    mounts: Option<Vec<Mount>>,
    hooks: Option<Map<String, Value>>,
    linux: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Root {
    path: PathBuf,
    #[serde(default)]
    readonly: bool,
}

#[derive(Deserialize)]
struct Process {
    env: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Mount {
    destination: PathBuf,
    source: Option<PathBuf>,
    r#type: Option<String>,
    options: Option<Vec<String>>,
}

/// For the owner's own process. It makes `root`.
pub fn configure(
    bundle: &Path,
    view: &View,
    program: &Program,
    root: &Path,
) -> Result<Value, Failure> {
    let file = bundle.join("config.json");
    let bytes = read_bounded(&file).map_err(cannot(format_args!("read {file:?}")))?;
    program.note_digest(&duly_slurm::launching::bundle_digest(&bytes));
    let config: Config = serde_json::from_slice(&bytes)
        .map_err(|error| format!("{file:?} is not an OCI configuration: {error}"))?;

    let mut own = config.mounts.unwrap_or_default();
    own.retain(|mount| !SYSTEM.iter().any(|dir| mount.destination.starts_with(dir)));
    let names = NAME_FILES.into_iter().filter(|file| Path::new(file).exists());
    let mut system: Vec<_> =
        names.map(|it| Bind { is_read_only: true, ..Bind::in_place(it) }).collect();
    system.extend(["/proc", "/sys"].map(Bind::in_place));
    let bound = system.iter().chain(&view.binds).map(|bind| &*bind.target);
    let targets = bound.chain(own.iter().map(|it| &*it.destination)).chain([Path::new("/dev")]);
    let (original, targets) = (bundle.join(&config.root.path), &Vec::from_iter(targets));
    let underlay =
        Underlay { original: &original, root, targets, is_read_only: config.root.readonly };
    let pieces = underlay.lay().map_err(cannot(format_args!("use the root {original:?}")))?;

    let mut mounts: Vec<_> = pieces.iter().chain(&system).map(bind).collect::<Result<_, _>>()?;
    mounts.push(json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs",
        "options": ["nosuid", "mode=755"]}));
    mounts.push(json!({"destination": "/dev/pts", "type": "devpts", "source": "devpts",
        "options": ["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"]}));
    for mount in &own {
        mounts.push(mount.to_json(bundle)?);
    }
    for it in &view.binds {
        mounts.push(bind(it)?);
    }

    let variables = view.variables(&config.process.and_then(|it| it.env).unwrap_or_default());
    let entries = variables.iter().map(|(name, value)| format!("{name}={value}"));
    let mapping = |id: u32| json!([{"containerID": 0, "hostID": id, "size": 1}]);
    let mut linux = config.linux.unwrap_or_default();
    linux.retain(|key, _| RESTRICTIONS.contains(&&**key));
    // As process 1 a program would not die of TERM, and MPI's ranks must see each other.
    linux.insert("namespaces".into(), json!([{"type": "user"}, {"type": "mount"}]));
    linux.insert("uidMappings".into(), mapping(geteuid().as_raw()));
    linux.insert("gidMappings".into(), mapping(getegid().as_raw()));
    Ok(json!({
        "ociVersion": "1.0.2",
        "root": {"path": text(root)?},
        "process": {
            "args": program.text_words()?,
            "env": Vec::from_iter(entries),
            "cwd": text(&view.work_dir)?,
            "terminal": program.has_terminal,
            "user": {"uid": 0, "gid": 0, "umask": program.umask},
            "capabilities": {},
            "noNewPrivileges": true,
        },
        "mounts": mounts,
        "hooks": config.hooks.unwrap_or_default(),
        "annotations": {"run.oci.keep_original_groups": "1"},
        "linux": linux,
    }))
}

fn bind(Bind { source, target, is_read_only }: &Bind) -> Result<Value, Failure> {
    // A user may not take these two off a mount that has them.
    let options: &[&str] =
        if *is_read_only { &["rbind", "ro", "nosuid", "nodev"] } else { &["rbind"] };
    Ok(
        json!({"destination": text(target)?, "source": text(source)?, "type": "bind", "options": options}),
    )
}

impl Mount {
    fn to_json(&self, bundle: &Path) -> Result<Value, Failure> {
        let mut options = self.options.clone().unwrap_or_default();
        options.retain(|option| !option.starts_with("uid=") && !option.starts_with("gid="));
        let is_bind = options.iter().chain(&self.r#type).any(|it| it == "bind" || it == "rbind");
        let source = self.source.clone().unwrap_or_default();
        let source = if is_bind { bundle.join(source) } else { source };
        Ok(json!({"destination": text(&self.destination)?, "source": text(&source)?,
            "type": self.r#type.as_deref().unwrap_or("none"), "options": options}))
    }
}
