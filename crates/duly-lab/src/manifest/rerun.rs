//! From a job's records to the submission that runs it again.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use duly_core::{
    ArraySpec, ClusterView, Component, GPU, JobSpec, JobView, Labels, Limit, Name, Node, Request,
    Span, Submission, User,
};
use duly_slurm::labels;
use duly_slurm::syntax::fold_hosts;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::changes::offers;
use super::{Difference, Manifest, Subject, indexes, last_run, latest, path_text};
use crate::prose::{Page, listed};

/// What belonged to the first submission alone.
const STALE_LABELS: [&str; 4] =
    [Labels::ADMIN_COMMENT, Labels::HELD_AFTER_PROLOG, labels::RERUN_OF, labels::OWN_PLACES];
const STALE_VARIABLE: &[u8] = b"SLURM_JOB_DEPENDENCY";

#[derive(Default, Serialize)]
pub(crate) struct Rerun {
    pub original: String,
    /// There is none after a dry run.
    pub job: Option<u64>,
    /// What it is kept to. With none, it may run on any that its other options allow.
    pub hardware: BTreeSet<String>,
    /// Some of that is what it asked for, and not what it ran on.
    #[serde(skip)]
    has_own_hardware: bool,
    /// It has a constraint, a type of GPU, or nodes to use or to avoid.
    #[serde(skip)]
    is_narrowed: bool,
    pub changes: BTreeSet<Difference>,
    pub unchecked: BTreeSet<String>,
    /// What the original had, and the rerun goes without.
    pub dropped: BTreeSet<String>,
    pub notes: BTreeSet<String>,
}

pub(crate) struct Terms<'a> {
    pub owner: User,
    pub cluster: &'a ClusterView,
    pub takes_any_hardware: bool,
    pub work_dir: Option<&'a Path>,
}

impl Rerun {
    /// It takes each component's manifest and records, the leader's first. The error is a cause.
    pub fn plan(
        parts: &[(Manifest, Vec<JobView>)],
        terms: &Terms,
    ) -> Result<(Self, Submission), String> {
        let ([(first, records), ..], mut rerun) = (parts, Self::default()) else {
            return Err("the job has no records".to_owned());
        };
        rerun.original = first.job.trim_end_matches("+0").to_owned();
        let each =
            parts.iter().map(|(manifest, records)| rerun.component(manifest, records, terms));
        let mut components = each.collect::<Result<Vec<_>, _>>()?;
        let Component { spec, request } = components.remove(0);
        let array = records.iter().find_map(|it| it.array.as_deref());
        let array = array.map(|whole| {
            let indexes = indexes(records);
            if indexes.len() != u64::from(whole.count) {
                let note = "It is an array of just these tasks, so SLURM_ARRAY_TASK_COUNT, _MIN and _MAX tell of them alone.";
                rerun.notes.insert(note.to_owned());
            }
            Box::new(ArraySpec { indexes, throttle: whole.throttle })
        });
        if latest(records).any(|it| it.ending().is_none()) {
            rerun
                .notes
                .insert(format!("Job {} has not ended, and is left as it is.", rerun.original));
        }
        Ok((
            rerun,
            Submission {
                array,
                components,
                ..Submission::new(Arc::unwrap_or_clone(spec), request)
            },
        ))
    }

    fn component(
        &mut self,
        manifest: &Manifest,
        records: &[JobView],
        terms: &Terms,
    ) -> Result<Component, String> {
        let job = latest(records).next().ok_or("the job has no records")?;
        if latest(records).any(|it| {
            it.request.as_submitted() != job.request.as_submitted()
                && it.request.least_limit.is_none()
        }) {
            self.notes.insert("Some tasks were edited apart from the rest. All get the options that `duly manifest` shows.".to_owned());
        }
        self.changes.extend(manifest.changes.iter().cloned());
        self.unchecked.extend(manifest.unchecked.iter().cloned());
        let limit =
            manifest.time_limit_s.map_or(Limit::Unlimited, |it| Limit::Finite(Span::seconds(it)));
        let mut request = Request { limit: Some(limit), ..job.request.as_submitted() };
        let mut spec = JobSpec {
            owner: terms.owner.clone(),
            part: None,
            treatment: None,
            ..(*job.spec).clone()
        };
        if request.wants().seeks_cheapest || terms.takes_any_hardware {
            self.drop_added_places(&job.spec, &mut request);
        }
        let own_places = job.spec.labels.get(labels::OWN_PLACES);
        let own_places = own_places.map_or_else(|| labels::own_places(&request), String::from);
        self.drop_stale(job, &mut spec, &mut request, terms.cluster);
        match terms.takes_any_hardware {
            true => request.change_wants(|wants| wants.hardware.clear()),
            false => self.pin(&mut request, records, &terms.cluster.cluster.nodes)?,
        }
        self.is_narrowed |= !request.features.0.is_empty()
            || !request.required_nodes.is_empty()
            || !request.excluded_nodes.is_empty()
            || request.gres.iter().any(|it| it.kind.is_some());
        let kept = job.spec.labels.iter().filter(|(name, _)| !STALE_LABELS.contains(name));
        spec.labels = kept
            .chain([(labels::RERUN_OF, &*manifest.job), (labels::OWN_PLACES, &*own_places)])
            .collect();
        if let Some(program) = &mut spec.program {
            let is_own = |path: &&Path| {
                ["%j", "%J", "%A", "/dev/"].iter().any(|it| path.to_string_lossy().contains(it))
            };
            let mut files =
                [&program.stdout, &program.stderr].into_iter().flatten().map(|it| &**it);
            let shared =
                files.find(|it| !is_own(it) && (it.is_absolute() || terms.work_dir.is_none()));
            if let Some(file) = shared.filter(|_| !program.append_output) {
                self.notes.insert(format!(
                    "Its output is added to {}, so that the first run's is kept.",
                    file.display()
                ));
                program.append_output = true;
            }
            if let Some(dir) = terms.work_dir.filter(|it| **it != *program.work_dir) {
                let [was, is] = [&*program.work_dir, dir].map(|it| Some(path_text(it)));
                self.changes.retain(|it| it.subject != Subject::WorkDir || it.is.is_some());
                self.changes.insert(Difference { subject: Subject::WorkDir, name: None, was, is });
                program.work_dir = dir.into();
            } else if manifest.changes.iter().any(|it| it.subject == Subject::WorkDir) {
                let note = "It will fail unless its nodes have its working directory. --chdir gives it another.";
                self.notes.insert(note.to_owned());
            }
        }
        Ok(Component { spec: Arc::new(spec), request })
    }

    /// What `--cheapest` chose for the job, or what a rerun was kept to.
    fn drop_added_places(&mut self, spec: &JobSpec, request: &mut Request) {
        let hardware = &request.wants().hardware;
        let Some(own) = labels::with_own_places(spec, request) else {
            if request.wants().seeks_cheapest
                && (!hardware.is_empty() || !request.excluded_nodes.is_empty())
            {
                let note = "Its --hardware or --exclude may be the choice of --cheapest. The record does not tell, so it counts as its own.";
                self.notes.insert(note.to_owned());
            }
            return;
        };
        let mut added = request.excluded_nodes.clone();
        added.retain(|it| !own.excluded_nodes.contains(it));
        if !added.is_empty() {
            self.notes.insert(format!(
                "It goes without --exclude={}, which was added after the job was submitted.",
                fold_hosts(&added)
            ));
        }
        *request = own;
    }

    fn drop_stale(
        &mut self,
        job: &JobView,
        spec: &mut JobSpec,
        request: &mut Request,
        cluster: &ClusterView,
    ) {
        let is_gone = |name: &mut Name| cluster.reservations.iter().all(|it| it.name != *name);
        let stale = [
            (job.dependency.is_some(), "--dependency"),
            (spec.begin.take().is_some(), "--begin"),
            (spec.timing.as_mut().and_then(|it| it.deadline.take()).is_some(), "--deadline"),
            (request.wants().seeks_cheapest, "--cheapest"),
            (request.neighbours.as_ref().is_some_and(|it| !it.near.is_empty()), "--near"),
            (request.neighbours.take().is_some_and(|it| !it.apart_from.is_empty()), "--apart-from"),
            (request.reservation.take_if(is_gone).is_some(), "--reservation"),
            (spec.priority.take().is_some(), "--priority"),
            (spec.nice < 0, "--nice"),
        ];
        self.dropped
            .extend(stale.into_iter().filter(|(had, _)| *had).map(|(_, name)| name.to_owned()));
        spec.nice = spec.nice.max(0);
        spec.timing.take_if(|it| **it == Default::default());
        request.change_wants(|wants| wants.seeks_cheapest = false);
    }

    /// To what the last attempt of the job, or of each task, ran on.
    fn pin(
        &mut self,
        request: &mut Request,
        records: &[JobView],
        nodes: &[Node],
    ) -> Result<(), String> {
        let runs = records.chunk_by(|a, b| a.id == b.id).filter_map(last_run);
        let used: BTreeSet<_> = runs.flat_map(|(_, run)| run.provenance.hardware.clone()).collect();
        if used.is_empty() {
            let own = &request.wants().hardware;
            self.has_own_hardware |= !own.is_empty();
            self.hardware.extend(own.iter().map(ToString::to_string));
            self.notes.insert(format!(
                "Job {} has not run, so there is no earlier hardware to keep to.",
                self.original
            ));
            return Ok(());
        }
        let (left, gone): (Vec<_>, Vec<_>) =
            used.into_iter().partition(|name| nodes.iter().any(|it| offers(it, name)));
        if left.is_empty() {
            return Err(format!(
                "job {} ran on {}, which the cluster no longer has\nhint: --any-hardware lets it run on other hardware",
                self.original,
                gone.join(" and ")
            ));
        }
        // `--hardware` also takes a name for a feature, which other hardware may have too.
        let featured =
            || nodes.iter().filter(|node| left.iter().any(|it| node.features.contains(it)));
        let lookalikes = featured().filter(|node| !left.iter().any(|it| offers(node, it)));
        request.excluded_nodes.extend(lookalikes.map(|node| node.name.clone()));
        if let [kind] = &left[..] {
            let is_mixed = |node: &Node| {
                let mut kinds = node.gpu_pools().map(|it| it.kind.as_ref() == Some(kind));
                node.gpu_pools().any(|it| it.kind.as_ref() == Some(kind))
                    && kinds.any(|is_it| !is_it)
            };
            let gpus =
                request.gres.iter_mut().filter(|it| *it.name == *GPU && featured().any(is_mixed));
            gpus.for_each(|it| it.kind = Some(kind.clone()));
        }
        self.hardware.extend(left.iter().map(ToString::to_string));
        request.change_wants(|wants| wants.hardware = left);
        Ok(())
    }

    pub fn text(&self, _: &TimeZone) -> String {
        let (mut page, original) = (Page::default(), &self.original);
        let names = Vec::from_iter(self.hardware.clone()).join(", ");
        let hardware = match self.hardware.is_empty() {
            true if self.is_narrowed => "any hardware that its other options allow".to_owned(),
            true => "any hardware".to_owned(),
            false if self.has_own_hardware => format!("the hardware that it asks for ({names})"),
            false => format!("the same hardware ({names})"),
        };
        page.paragraph(&match self.job {
            Some(job) => {
                format!("Submitted job {job}, which runs job {original} again on {hardware}.")
            }
            None => format!("Job {original} can run again on {hardware}. Nothing was submitted."),
        });
        self.notes.iter().for_each(|note| page.note(note));
        if !self.dropped.is_empty() {
            page.note(&format!(
                "It goes without the original's {}.",
                listed(&Vec::from_iter(self.dropped.clone()))
            ));
        }
        if self.changes.is_empty() {
            page.paragraph("No change since then was found.");
        }
        page.list("Changed since", self.changes.iter().map(ToString::to_string));
        if self.changes.iter().any(|it| it.subject == Subject::ScriptFile) {
            page.note("The rerun has the script as it was submitted.");
        }
        page.list("Not checked for changes", self.unchecked.iter().cloned());
        page.finish()
    }
}

pub(crate) fn without_stale_variables(environment: &[u8]) -> Vec<u8> {
    let entries = environment.split_inclusive(|byte| *byte == 0);
    entries.filter(|entry| !entry.starts_with(STALE_VARIABLE)).flatten().copied().collect()
}
