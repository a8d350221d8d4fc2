//! How things differ from when a job ran.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use duly_core::{Caller, Cluster, JobId, JobView, Node};
use duly_slurm::launching::bundle_digest;
use duly_slurm::syntax::size_text;
use duly_store::Among;
use serde::{Deserialize, Serialize};

use super::{Conditions, Container, Data, Manifest, last_run};
use crate::{Chronicle, InquiryError, job_label};

/// So many of the owner's latest jobs are searched for what an image's name stands for now.
const WITNESSES: usize = 200;
/// More than any script or bundle's configuration has.
const MOST_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Difference {
    pub subject: Subject,
    /// The dataset, the file, or whatever else the subject has several of.
    pub name: Option<String>,
    pub was: Option<String>,
    /// There is none for what is gone.
    pub is: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    ScriptFile,
    WorkDir,
    Container,
    ContainerDigest,
    Dataset,
    Hardware,
    Partition,
    PolicyVersion,
}

impl Difference {
    fn gone(subject: Subject, name: &str) -> Self {
        Self { subject, name: Some(name.to_owned()), was: None, is: None }
    }

    fn of(
        subject: Subject,
        name: Option<&str>,
        was: impl ToString,
        is: impl ToString,
    ) -> Option<Self> {
        let (name, was, is) = (name.map(String::from), Some(was.to_string()), Some(is.to_string()));
        (was != is).then_some(Self { subject, name, was, is })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.subject {
            Subject::ScriptFile => "the script's file",
            Subject::WorkDir => "the working directory",
            Subject::Container => "the container",
            Subject::ContainerDigest => "the container's digest",
            Subject::Dataset => "dataset",
            Subject::Hardware => "the hardware",
            Subject::Partition => "partition",
            Subject::PolicyVersion => "the policy's version",
        })?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        match (&self.was, &self.is) {
            (Some(was), Some(is)) => write!(f, " was {was}, and is {is}"),
            (None, Some(is)) => write!(f, " is {is}"),
            (_, None) => f.write_str(" is gone"),
        }
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "version {version} of {}", size_text(self.size_mib)),
            None => f.write_str(&size_text(self.size_mib)),
        }
    }
}

/// Whether a job could be said to have run on that hardware there.
pub(super) fn offers(node: &Node, hardware: &str) -> bool {
    *node.class() == *hardware || node.gpu_pools().any(|it| it.kind.as_deref() == Some(hardware))
}

pub(super) fn between(then: &Conditions, now: &Conditions) -> Vec<Difference> {
    let digests = then.container_digest.as_ref().zip(now.container_digest.as_ref());
    let digest =
        digests.and_then(|(was, is)| Difference::of(Subject::ContainerDigest, None, was, is));
    let data = then.datasets.iter().filter_map(|was| {
        match now.datasets.iter().find(|it| it.name == was.name) {
            Some(is) => Difference::of(Subject::Dataset, Some(&was.name), was, is),
            None => Some(Difference::gone(Subject::Dataset, &was.name)),
        }
    });
    let [was, is] = [then, now].map(|it| it.hardware.join(","));
    let hardware = Difference::of(Subject::Hardware, None, was, is);
    let versions = then.policy_version.zip(now.policy_version);
    let policy =
        versions.and_then(|(was, is)| Difference::of(Subject::PolicyVersion, None, was, is));
    digest.into_iter().chain(data).chain(hardware).chain(policy).collect()
}

fn lost(then: &Conditions, cluster: &Cluster) -> Vec<Difference> {
    let hardware =
        then.hardware.iter().filter(|name| !cluster.nodes.iter().any(|it| offers(it, name)));
    let has_partition = cluster.partitions.iter().any(|it| *it.name == *then.partition);
    let partition = (!has_partition).then(|| Difference::gone(Subject::Partition, &then.partition));
    hardware.map(|name| Difference::gone(Subject::Hardware, name)).chain(partition).collect()
}

impl Manifest {
    pub(super) fn compare_with_cluster(
        &mut self,
        chronicle: &dyn Chronicle,
        caller: &Caller,
        records: &[JobView],
    ) -> Result<(), InquiryError> {
        let Some((job, _)) = last_run(records) else { return Ok(()) };
        let (state, cluster) = (chronicle.state(), chronicle.state().cluster());
        let datasets = job.request.wants().data.iter().filter_map(|name| {
            let it = cluster.datasets.iter().find(|it| it.name == *name)?;
            let version = it.version.as_deref().map(String::from);
            Some(Data { name: name.to_string(), version, size_mib: it.size_mib })
        });
        let (datasets, present) = (Vec::from_iter(datasets), Container::of(job, cluster));
        let name = |it: &Option<Container>| it.as_ref().map_or("none", Container::name).to_owned();
        let replaced =
            Difference::of(Subject::Container, None, name(&self.container), name(&present));
        let image = present.and_then(|it| it.image).filter(|_| replaced.is_none());
        let witness =
            image.as_ref().map(|it| witness(chronicle, caller, job, it)).transpose()?.flatten();
        if let Some(image) = image {
            self.unchecked.push(match &witness {
                Some((job, _)) => format!("the image {image} since job {job} ran in it"),
                None => format!("the image {image}, which only a node looks up"),
            });
        }
        for then in self.runs.iter().map(|run| &run.conditions) {
            let now = Conditions {
                policy_version: Some(state.policy_version()),
                datasets: datasets.clone(),
                container_digest: witness.clone().map(|(_, digest)| digest),
                ..then.clone()
            };
            self.changes.extend(between(then, &now).into_iter().chain(lost(then, cluster)));
        }
        self.changes.extend(replaced);
        self.tidy_changes();
        Ok(())
    }

    /// With the files as the host that asks sees them.
    pub(crate) fn compare_with_files(&mut self, script: Option<&[u8]>) {
        let Some(program) = self.program.clone() else { return };
        if let Err(error) = Path::new(&program.work_dir).metadata() {
            self.note_unreadable(Subject::WorkDir, &program.work_dir, &error);
        }
        let is_stream =
            |path: &str| ["/dev/fd/", "/dev/stdin", "/proc/"].iter().any(|it| path.starts_with(it));
        if let Some((path, script)) = program.script_file.filter(|it| !is_stream(it)).zip(script) {
            match read(path.as_ref()) {
                Ok(content) if plain(&content).eq(plain(script)) => {}
                Ok(_) => self.changes.push(Difference {
                    is: Some("not what the job was submitted with".to_owned()),
                    ..Difference::gone(Subject::ScriptFile, &path)
                }),
                Err(error) => self.note_unreadable(Subject::ScriptFile, &path, &error),
            }
        }
        if let Some(bundle) = self.container.as_ref().and_then(|it| it.bundle.clone()) {
            match read(&Path::new(&bundle).join("config.json")).map(|it| bundle_digest(&it)) {
                Ok(is) => {
                    let digests =
                        self.runs.iter().filter_map(|it| it.conditions.container_digest.as_ref());
                    self.changes.extend(digests.filter_map(|was| {
                        Difference::of(Subject::ContainerDigest, None, was, &is)
                    }));
                    self.unchecked.push(format!("the files in the root of the bundle {bundle}"));
                }
                Err(error) => self.note_unreadable(Subject::Container, &bundle, &error),
            }
        }
        self.tidy_changes();
    }

    fn note_unreadable(&mut self, subject: Subject, path: &str, error: &io::Error) {
        match error.kind() {
            // It has not come through JSON as it was.
            _ if path.contains(char::REPLACEMENT_CHARACTER) => {
                self.unchecked.push(format!("{path}, whose name is not UTF-8"))
            }
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                self.changes.push(Difference::gone(subject, path))
            }
            _ => self.unchecked.push(format!("{path}, which cannot be read here: {error}")),
        }
    }

    fn tidy_changes(&mut self) {
        self.changes.sort();
        self.changes.dedup();
    }
}

/// The owner's job that has run in that image last, if it is later than this one, and its digest.
fn witness(
    chronicle: &dyn Chronicle,
    caller: &Caller,
    job: &JobView,
    image: &str,
) -> Result<Option<(String, String)>, InquiryError> {
    let (state, started) =
        (chronicle.state(), |job: &JobView| job.run.as_ref().map(|it| it.started));
    let (sight, mut later) = (
        state.sight(caller),
        chronicle.newest(Among::OwnedBy(job.spec.owner.uid), JobId::MAX, WITNESSES)?,
    );
    later.retain(|it| {
        let has_image = || Container::of(it, state.cluster()).is_some_and(|it| it.name() == image);
        started(it) > started(job) && sight.sees_job(&it.spec) && has_image()
    });
    later.sort_by_key(started);
    let digest =
        |it: &JobView| Some((job_label(it), it.ending()?.container_digest.as_deref()?.into()));
    Ok(later.iter().rev().find_map(digest))
}

/// Opening a pipe could wait for ever.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut content = Vec::new();
    File::open(path)?.take(MOST_FILE_BYTES).read_to_end(&mut content).map(|_| content)
}

/// Without what `sbatch` may have taken out.
fn plain(script: &[u8]) -> impl Iterator<Item = &u8> {
    script.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(script).iter().filter(|it| **it != b'\r')
}
