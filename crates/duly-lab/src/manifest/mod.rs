//! What a job was given and what it ran on, what has changed since, and how to submit it again.

mod changes;
mod options;
mod redaction;
pub(crate) mod rerun;
mod secrets;
mod statements;
mod telling;
mod text;

use std::collections::BTreeMap;
use std::path::Path;

pub use changes::{Difference, Subject};
use duly_core::{
    Caller, Fact, JobFilter, JobQuery, JobView, Labels, Launching, Limit, Name, RunView, TaskSet,
    Time,
};
use duly_slurm::labels;
use duly_slurm::launching::{of_job, spell_mounts};
use duly_slurm::report::Named;
use duly_slurm::syntax::{fold_hosts, format_tasks, state_name};
use serde::{Deserialize, Serialize};

use crate::card::no_such_job;
use crate::{Chronicle, InquiryError, Stamp, job_label};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// As in `7`, `7_2`, `7_[1-9]` or `7+1`.
    pub job: String,
    pub id: u64,
    pub name: String,
    pub user: String,
    pub cluster: String,
    pub submitted: Stamp,
    /// There is none for tasks that are in different states.
    pub state: Option<String>,
    /// For `sbatch`: its resources, with the defaults that it was given and the edits that it had.
    pub options: Vec<String>,
    /// Before any slice or cut. There is none if it is unlimited.
    pub time_limit_s: Option<i64>,
    pub container: Option<Container>,
    /// In order of their first start.
    pub runs: Vec<Run>,
    pub program: Option<Program>,
    /// Why there is no program, or it lacks its script and environment.
    pub missing: Option<String>,
    /// The secrets that are not shown.
    pub left_out: Vec<Omission>,
    /// From its runs to the present.
    pub changes: Vec<Difference>,
    /// What may have changed, and why that cannot be told.
    pub unchecked: Vec<String>,
    pub rerun_of: Option<Original>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    pub image: Option<String>,
    pub bundle: Option<String>,
    pub mounts: Option<String>,
}

/// The attempts and tasks that ran under the same conditions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub attempts: u64,
    pub tasks: Option<String>,
    pub first_start: Stamp,
    pub nodes: String,
    #[serde(flatten)]
    pub conditions: Conditions,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Conditions {
    pub partition: String,
    /// GPU types, or else classes of node.
    pub hardware: Vec<String>,
    /// There is none in a record of Slurm's.
    pub policy_version: Option<u32>,
    pub datasets: Vec<Data>,
    /// It is known once the attempt has ended.
    pub container_digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Data {
    pub name: String,
    pub version: Option<String>,
    pub size_mib: u64,
}

/// Bytes that are not UTF-8 are shown as U+FFFD.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub submit_line: Option<String>,
    pub script_file: Option<String>,
    pub arguments: Vec<String>,
    pub work_dir: String,
    pub stdin: Option<String>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub umask: String,
    /// The controller gives these two in calls of their own, which record an administrator's reading.
    pub script: Option<String>,
    pub environment: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omission {
    /// As in `variable HF_TOKEN`, `argument 2` or `script line 14`.
    pub place: String,
    pub cause: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Original {
    pub job: String,
    /// From its last run to this job's. There is no list unless both have run.
    pub differences: Option<Vec<Difference>>,
}

/// A job's script and environment, byte for byte.
pub struct Contents {
    pub script: Vec<u8>,
    /// `NAME=value` entries, each ended by a zero byte.
    pub environment: Vec<u8>,
}

/// What a name stands for: one job, one component, or tasks of one array.
pub(crate) struct Selection(Named);

impl Selection {
    pub fn parse(job: &str) -> Result<Self, InquiryError> {
        Named::parse(job).map(Self).map_err(|cause| InquiryError::Invalid(cause.to_string()))
    }

    pub fn query(&self) -> JobQuery {
        JobQuery {
            filter: JobFilter { jobs: vec![self.0.job.clone()], ..JobFilter::default() },
            ended_since: Some(Time::MIN),
            submitted_until: None,
            earlier_attempts: true,
        }
    }

    /// Of the query's answer. The attempts of each record come in order.
    pub fn records(&self, mut found: Vec<JobView>) -> Vec<JobView> {
        let is_other_component = |it: &JobView| {
            self.0.job.tasks.is_none() && it.spec.part.is_some() && it.id != self.0.job.id
        };
        found.retain(|it| !self.0.mistakes(it) && !is_other_component(it));
        found.sort_by_key(|it| (it.id, it.restarts));
        found
    }

    fn find(
        &self,
        chronicle: &dyn Chronicle,
        caller: &Caller,
    ) -> Result<Vec<JobView>, InquiryError> {
        let sight = chronicle.state().sight(caller);
        let mut records = self.records(chronicle.jobs(&self.query())?);
        records.retain(|it| sight.sees_job(&it.spec));
        Ok(records)
    }
}

/// The last attempt of each job or task, or the one that it waits for.
fn latest(records: &[JobView]) -> impl Iterator<Item = &JobView> {
    records.chunk_by(|a, b| a.id == b.id).filter_map(<[_]>::last)
}

fn indexes<'a>(records: impl IntoIterator<Item = &'a JobView>) -> TaskSet {
    let arrays = records.into_iter().filter_map(|it| it.array.as_ref());
    arrays.fold(TaskSet::new(), |all, array| all | &array.indexes)
}

fn last_run(records: &[JobView]) -> Option<(&JobView, &RunView)> {
    let runs = records.iter().filter_map(|job| Some((job, job.run.as_ref()?)));
    runs.max_by_key(|(_, run)| (run.started, run.attempt))
}

fn label(job: &JobView, records: &[JobView]) -> String {
    let mut whole = job.clone();
    whole.array.iter_mut().for_each(|array| array.indexes = indexes(records));
    if job.spec.part.is_some() { Named::of(job).spell() } else { job_label(&whole) }
}

fn path_text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl Manifest {
    pub fn of(chronicle: &dyn Chronicle, caller: &Caller, job: &str) -> Result<Self, InquiryError> {
        let selection = Selection::parse(job)?;
        let records = selection.find(chronicle, caller)?;
        let unknown = || InquiryError::NotFound(no_such_job(chronicle, &selection.0.spell()));
        let job = latest(&records).next().ok_or_else(unknown)?;
        let (state, limit) = (chronicle.state(), uncut_limit(chronicle, job)?);
        let (program, missing) = match &job.spec.program {
            None => (None, Some("the record of this job has no script or environment")),
            Some(_) if !state.sight(caller).sees_script(&job.spec) => (
                None,
                Some("only its owner and administrators see its script, arguments and environment"),
            ),
            Some(program) => (Some(Program::new(job, program)), None),
        };
        let is_alike = latest(&records).all(|it| it.status() == job.status());
        let mut manifest = Self {
            job: label(job, &records),
            id: job.id.0,
            name: job.spec.name.to_string(),
            user: job.spec.owner.name.to_string(),
            cluster: state.cluster().name.to_string(),
            submitted: Stamp(job.submitted),
            state: is_alike.then(|| state_name(job.status()).to_owned()),
            options: options::of(job, limit, &indexes(&records)),
            time_limit_s: limit.finite().map(|it| it.as_seconds()),
            container: container_then(chronicle, job, last_run(&records)),
            runs: runs(chronicle, &records),
            program,
            missing: missing.map(String::from),
            left_out: Vec::new(),
            changes: Vec::new(),
            unchecked: Vec::new(),
            rerun_of: None,
        };
        manifest.compare_with_cluster(chronicle, caller, &records)?;
        if let Some(original) = job.spec.labels.get(labels::RERUN_OF) {
            let found = Selection::parse(original).ok().map(|it| it.find(chronicle, caller));
            let earlier = found.transpose()?.unwrap_or_default();
            let conditions =
                |records| last_run(records).map(|(job, run)| Conditions::of(chronicle, job, run));
            let both = conditions(&earlier).zip(conditions(&records));
            let differences = both.map(|(then, now)| changes::between(&then, &now));
            manifest.rerun_of = Some(Original { job: original.to_owned(), differences });
        }
        Ok(manifest)
    }

    pub(crate) fn add_contents(&mut self, contents: &Contents) {
        let Some(program) = &mut self.program else { return };
        let text = String::from_utf8_lossy(&contents.environment);
        let variables = text.split('\0').filter_map(|entry| entry.split_once('='));
        program.environment =
            Some(variables.map(|(name, value)| (name.into(), value.into())).collect());
        program.script = Some(String::from_utf8_lossy(&contents.script).into_owned());
    }
}

/// A start in a gap cuts the limit of a job with `--time-min`. The journal has what it was.
fn uncut_limit(chronicle: &dyn Chronicle, job: &JobView) -> Result<Limit, InquiryError> {
    let mut limit = job.request.as_submitted().time_limit();
    if job.request.least_limit.is_none() {
        return Ok(limit);
    }
    let is_own = |id| [job.id, job.origin()].contains(&id);
    let entries = chronicle.courses_of(&[job.origin(), job.id].map(duly_core::Subject::Job))?;
    for fact in entries.iter().flat_map(|(_, entry)| &entry.facts) {
        match fact {
            Fact::Submitted(it) if is_own(it.job) => limit = it.request.time_limit(),
            Fact::LimitChanged { job, limit: new, .. } if is_own(*job) => limit = *new,
            Fact::Amended(it) if is_own(it.job) => limit = it.request.as_submitted().time_limit(),
            _ => {}
        }
    }
    Ok(limit)
}

/// Once the journal is pruned, what a partition ran its jobs in is taken to be as it is now.
fn container_then(
    chronicle: &dyn Chronicle,
    job: &JobView,
    last: Option<(&JobView, &RunView)>,
) -> Option<Container> {
    let has_digest = |job: &JobView| job.ending().is_some_and(|it| it.container_digest.is_some());
    let then = last.filter(|(job, _)| has_digest(job)).and_then(|(_, run)| {
        let length = chronicle.length_before(run.started + duly_core::Span(1));
        length.and_then(|length| chronicle.cluster_after(length)).ok()
    });
    Container::of(
        last.map_or(job, |(job, _)| job),
        then.as_ref().unwrap_or(chronicle.state().cluster()),
    )
}

impl Container {
    fn of(job: &JobView, cluster: &duly_core::Cluster) -> Option<Self> {
        let partition =
            cluster.partitions.iter().find(|it| job.partitions().first() == Some(&it.name));
        let own = of_job(&job.spec).unwrap_or_default();
        let Launching { image, bundle, mounts, .. } =
            partition.map_or(own.clone(), |it| own.over(&it.launching));
        let [image, bundle] = [image, bundle].map(|it| it.as_deref().map(String::from));
        let mounts = (!mounts.is_empty()).then(|| spell_mounts(&mounts));
        (image.is_some() || bundle.is_some()).then_some(Self { image, bundle, mounts })
    }

    fn name(&self) -> &str {
        self.image.as_deref().or(self.bundle.as_deref()).unwrap_or_default()
    }
}

fn runs(chronicle: &dyn Chronicle, records: &[JobView]) -> Vec<Run> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (job, run) in records.iter().filter_map(|job| Some((job, job.run.as_ref()?))) {
        groups.entry(Conditions::of(chronicle, job, run)).or_default().push((job, run));
    }
    let summary = |(conditions, group): (Conditions, Vec<(&JobView, &RunView)>)| {
        let shares = group.iter().flat_map(|(_, run)| &run.shares);
        let nodes: std::collections::BTreeSet<Name> = shares.map(|it| it.node.clone()).collect();
        let tasks = indexes(group.iter().map(|(job, _)| *job));
        Run {
            attempts: group.len() as u64,
            tasks: (!tasks.is_empty()).then(|| format_tasks(&tasks)),
            first_start: Stamp(group.iter().map(|(_, run)| run.started).min().unwrap_or_default()),
            nodes: fold_hosts(Vec::from_iter(nodes)),
            conditions,
        }
    };
    let mut runs: Vec<_> = groups.into_iter().map(summary).collect();
    runs.sort_by_key(|run| run.first_start);
    runs
}

impl Conditions {
    fn of(chronicle: &dyn Chronicle, job: &JobView, run: &RunView) -> Self {
        let datasets = run.provenance.datasets.iter().map(|it| Data {
            name: it.name.to_string(),
            version: it.version.as_deref().map(String::from),
            size_mib: it.size_mib,
        });
        Self {
            partition: run.partition.to_string(),
            hardware: run.provenance.hardware.iter().map(ToString::to_string).collect(),
            policy_version: (!chronicle.is_foreign()).then_some(run.provenance.policy_version),
            datasets: datasets.collect(),
            container_digest: job
                .ending()
                .and_then(|it| it.container_digest.as_deref())
                .map(String::from),
        }
    }
}

impl Program {
    fn new(job: &JobView, program: &duly_core::Program) -> Self {
        Self {
            submit_line: job.spec.labels.get(Labels::SUBMIT_LINE).map(String::from),
            script_file: program.source.as_deref().map(path_text),
            arguments: program.arguments.iter().map(|it| path_text(it.as_ref().as_ref())).collect(),
            work_dir: path_text(&program.work_dir),
            stdin: program.stdin.as_deref().map(path_text),
            stdout: program.stdout.as_deref().map(path_text),
            stderr: program.stderr.as_deref().map(path_text),
            umask: format!("{:04o}", program.umask),
            script: None,
            environment: None,
        }
    }
}
