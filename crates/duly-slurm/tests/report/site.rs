//! A small cluster with a job in each state, and a backend that answers for it.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use duly_core::*;
use duly_slurm::report::{Backend, Names, SavedRun};
use duly_slurm::{Failure, labels};

/// 2030-03-17T17:46:40Z, a Sunday.
pub const NOW: Time = Time::from_seconds(1_900_000_000);

pub struct Site {
    pub jobs: Vec<JobView>,
    pub view: ClusterView,
    /// What was done to it, in words.
    pub effects: Vec<String>,
}

pub struct Accounts;

impl Names for Accounts {
    fn host(&self) -> String {
        "head".to_owned()
    }

    fn uid(&self, user: &str) -> Option<Uid> {
        (user == "ada").then_some(Uid(1000))
    }

    fn user(&self, uid: Uid) -> Option<Name> {
        (uid == Uid(1000)).then(|| "ada".into())
    }

    fn gid(&self, group: &str) -> Option<u32> {
        (group == "staff").then_some(1000)
    }

    fn group(&self, gid: u32) -> Option<Name> {
        (gid == 1000).then(|| "staff".into())
    }
}

pub fn ago(seconds: i64) -> Time {
    NOW - Span::seconds(seconds)
}

fn gpus(count: u64) -> Pool {
    Pool { name: GPU.into(), kind: Some("a100".into()), count }
}

pub struct Job(pub JobView);

impl Job {
    pub fn new(id: u64, name: &str, reason: Reason) -> Self {
        let program = Program {
            script: BlobId([0; 32]),
            environment: BlobId([0; 32]),
            source: Some(Path::new("a.sh").into()),
            arguments: Box::new([Path::new("one").as_os_str().into()]),
            work_dir: Path::new("/home/ada").into(),
            stdin: None,
            stdout: None,
            stderr: None,
            append_output: false,
            umask: 0o22,
        };
        let spec = JobSpec {
            account: Some("physics".into()),
            program: Some(Box::new(program)),
            ..JobSpec::new(User { uid: Uid(1000), gid: 1000, name: "ada".into() }, name.into())
        };
        let request = Request {
            limit: Some(Limit::Finite(Span::minutes(90))),
            memory: Memory::PerCpu(1000),
            partitions: vec!["batch".into()],
            ..Request::default()
        };
        let is_free = !matches!(reason, Reason::Held(_) | Reason::Dependency);
        Self(JobView {
            id: JobId(id),
            spec: Arc::new(spec),
            request: Arc::new(request),
            size: Size { nodes: 1, tasks: 1, cpus: 1, memory_mib: 1000, gpus: 0, billing: 1 },
            submitted: ago(7200),
            eligible: is_free.then(|| ago(7200)),
            array: None,
            dependency: None,
            restarts: 0,
            preemptible: None,
            run: None,
            phase: Phase::Waiting {
                reason,
                priority: u32::from(is_free) * id as u32,
                planned: None,
                detail: None,
                forecast: None,
            },
        })
    }

    pub fn started(id: u64, name: &str, seconds_ago: i64, nodes: &[&str]) -> Self {
        let share = |node: &&str| ShareView {
            node: (*node).into(),
            tasks: 1,
            cpus: 1,
            memory_mib: 1000,
            pools: Vec::new(),
            gpus: GpuSet(0),
            gpu_share: None,
        };
        let (started, shares) = (ago(seconds_ago), nodes.iter().map(share).collect());
        Self::new(id, name, Reason::Resources).with(|job| {
            job.run = Some(RunView {
                attempt: 1,
                started,
                partition: "batch".into(),
                shares,
                stop: None,
                suspended_for: Span::ZERO,
                steps: Steps::new(),
                provenance: Default::default(),
                cost: None,
            });
            job.submitted = job.submitted.min(started - Span::seconds(5));
            job.eligible = Some(job.submitted);
            job.phase = Phase::Running;
        })
    }

    pub fn ended(self, seconds_ago: i64, outcome: Outcome, code: u8, signal: u8) -> Self {
        let usage = Usage { user_cpu: Span(61_250), system_cpu: Span(500), max_rss_kib: 20_480 };
        let has_failed = outcome == Outcome::LaunchFailed;
        let ending = Ending {
            exit: Exit { code, signal },
            usage: (self.0.run.is_some() && !has_failed).then_some(usage),
            note: has_failed.then(|| "cannot open /full/out: No space left on device".into()),
            ..Ending::bare(ago(seconds_ago), outcome)
        };
        self.with(|job| job.phase = Phase::Ended(ending))
    }

    fn tasks(self, indexes: impl IntoIterator<Item = u32>) -> Self {
        let (id, indexes) = (JobId(20), indexes.into_iter().collect());
        let array = ArrayView { id, indexes, throttle: Some(1), count: 5, min: 1, max: 5, step: 1 };
        self.with(|job| job.array = Some(Box::new(array)))
    }

    pub fn with(mut self, change: impl FnOnce(&mut JobView)) -> Self {
        change(&mut self.0);
        self
    }
}

impl Site {
    pub fn busy() -> Self {
        let by = Uid(1000);
        let term = |condition, target, verdict| Term { condition, target, verdict };
        let jobs = [
            Job::started(1, "yesterday", 200_000, &["n1"]).ended(100_000, Outcome::Completed, 0, 0),
            Job::started(2, "failed", 4000, &["n2"]).ended(100, Outcome::Failed, 3, 0),
            Job::started(3, "timed-out", 6000, &["n1"]).ended(600, Outcome::TimedOut, 0, 15),
            Job::started(4, "cancelled", 90, &["n1"]).ended(30, Outcome::Cancelled { by }, 0, 15),
            Job::new(5, "withdrawn", Reason::Held(Hold::User)).ended(
                20,
                Outcome::Cancelled { by },
                0,
                0,
            ),
            Job::started(6, "unlaunched", 10, &["n2"]).ended(10, Outcome::LaunchFailed, 0, 0),
            Job::started(7, "simulated", 900, &["n2"]).ended(800, Outcome::Completed, 0, 0).with(
                |job| {
                    let spec = Arc::make_mut(&mut job.spec);
                    (spec.owner, spec.program) =
                        (User { uid: Uid(12), gid: 12, name: "user12".into() }, None);
                },
            ),
            Job::started(8, "stopping", 65, &["n1"]).with(|job| job.phase = Phase::Stopping { by }),
            Job::started(9, "a-rather-long-name", 3725, &["n3", "n4"]).with(|job| {
                let (run, request) = (job.run.as_mut().unwrap(), Arc::make_mut(&mut job.request));
                run.partition = "preempt_gpu".into();
                for share in &mut run.shares {
                    (share.memory_mib, share.pools, share.gpus) = (1536, vec![gpus(1)], GpuSet(2));
                }
                request.memory = Memory::PerNode(1536);
                request.gres =
                    vec![GresRequest { name: GPU.into(), kind: None, count: 1, per: Per::Node }];
                job.size =
                    Size { nodes: 2, tasks: 2, cpus: 2, memory_mib: 3072, gpus: 2, billing: 2 };
            }),
            Job::new(10, "wide", Reason::Resources).with(|job| {
                let nodes = vec!["n1".into(), "n2".into()];
                let planned = Some(Planned { start: Some(ago(-1675)), nodes });
                job.phase = Phase::Waiting {
                    reason: Reason::Resources,
                    priority: 900,
                    planned,
                    detail: None,
                    forecast: None,
                };
                job.size =
                    Size { nodes: 2, tasks: 8, cpus: 8, memory_mib: 8000, gpus: 0, billing: 8 };
                let request = Arc::make_mut(&mut job.request);
                (request.min_nodes, request.max_nodes) = (2, Some(3));
            }),
            Job::new(11, "held", Reason::Held(Hold::Operator))
                .with(|job| Arc::make_mut(&mut job.request).limit = Some(Limit::Unlimited)),
            Job::new(12, "later", Reason::BeginTime).with(|job| job.eligible = Some(ago(-260_000))),
            Job::new(13, "after", Reason::Dependency).with(|job| {
                let terms = vec![
                    term(Condition::Succeeded, Target::Job(JobId(1)), Verdict::Met(ago(9))),
                    term(Condition::Ended, Target::Array(JobId(20)), Verdict::Open),
                    term(
                        Condition::Begun(Span::minutes(5)),
                        Target::Task(JobId(20), 3),
                        Verdict::Open,
                    ),
                ];
                let (join, singleton, cancel_if_failed) = (Join::All, true, false);
                job.dependency =
                    Some(Box::new(Dependency { join, terms, singleton, cancel_if_failed }));
            }),
            Job::new(20, "array", Reason::ArrayThrottle).tasks(3..=5),
            Job::started(22, "array", 5, &["n2"]).tasks([2]),
            Job::started(21, "array", 50, &["n2"]).tasks([1]).ended(5, Outcome::Completed, 0, 0),
        ];
        Self { jobs: jobs.map(|job| job.0).into(), view: hardware(), effects: Vec::new() }
    }

    /// One running job, with this text wherever its owner may choose some.
    pub fn with_text(text: &str) -> Self {
        let job = Job::started(1, text, 5, &["n1"]).with(|job| {
            let spec = Arc::make_mut(&mut job.spec);
            let keys = [labels::COMMENT, labels::FEATURES, labels::SUBMIT_LINE, labels::WCKEY];
            spec.labels = keys.into_iter().map(|key| (key, text)).collect();
            spec.account = Some(text.into());
            spec.program.as_mut().unwrap().work_dir = Path::new(text).into();
        });
        Self { jobs: vec![job.0], view: hardware(), effects: Vec::new() }
    }

    fn select(&self, query: &JobQuery) -> impl Iterator<Item = JobView> {
        let is_in_time = |job: &&JobView| {
            query.submitted_until.is_none_or(|until| job.submitted <= until)
                && (query.earlier_attempts || job.status() != Status::Requeued)
                && job
                    .ending()
                    .is_none_or(|it| query.ended_since.is_some_and(|since| it.at >= since))
        };
        self.jobs
            .iter()
            .filter(is_in_time)
            .filter_map(|job| query.filter.selector().select(job.clone()))
    }
}

fn hardware() -> ClusterView {
    let node = |(number, cpus, used_cpus): (u32, u32, u32)| {
        let has_gpus = matches!(number, 3 | 4);
        let node = Node {
            pools: Vec::from_iter(has_gpus.then(|| gpus(2))),
            features: Vec::from_iter(has_gpus.then(|| "a100".into())),
            ..Node::new(format!("n{number}").into(), cpus, 2000 * u64::from(cpus))
        };
        let used = NodeView {
            is_ready: number != 5,
            closure: None,
            used_cpus,
            stopping_cpus: 0,
            used_memory_mib: 1024 * u64::from(used_cpus),
            used_pools: Vec::from_iter(has_gpus.then_some(1)),
            used_gpus: GpuSet(if has_gpus { 2 } else { 0 }),
        };
        (node, used)
    };
    let all = [(1, 4, 4), (2, 4, 1), (3, 8, 1), (4, 8, 1), (5, 4, 0), (10, 4, 0)];
    let (nodes, used) = all.map(node).into_iter().unzip();
    let partition = |name: &str, nodes: std::ops::Range<u32>, max_time| Partition {
        is_default: name == "batch",
        max_time,
        ..Partition::new(name.into(), nodes.map(NodeId).collect())
    };
    let partitions = vec![
        partition("preempt_gpu", 2..4, Limit::Unlimited),
        partition("batch", 0..6, Limit::Finite(Span::days(2))),
    ];
    ClusterView {
        cluster: Arc::new(Cluster::new("lab".into(), nodes, partitions)),
        nodes: used,
        reservations: Vec::new(),
        used_licences: Vec::new(),
        policy: "easy".into(),
        policy_text: Policy::shipped("easy").unwrap().text,
        concealed: Default::default(),
    }
}

impl Backend for Site {
    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, Failure> {
        Ok(self.select(query).collect())
    }

    fn cluster(&mut self) -> Result<ClusterView, Failure> {
        Ok(self.view.clone())
    }

    fn control(
        &mut self,
        Control { action, filter, .. }: &Control,
    ) -> Result<Vec<Problem>, Failure> {
        let query = JobQuery { filter: filter.clone(), ..JobQuery::default() };
        let ids: Vec<_> = self.select(&query).map(|job| job.id.0).collect();
        self.effects.push(format!("{action:?} {ids:?}"));
        let problem = |named: &JobRef| {
            let kind = match self.jobs.iter().find(|job| job.id == named.id) {
                Some(job) => match (action, job.status()) {
                    _ if job.ending().is_some() => ProblemKind::AlreadyFinished,
                    (Action::Suspend | Action::Requeue, Status::Waiting) => ProblemKind::NotRunning,
                    (Action::Resume, Status::Running) => ProblemKind::NotSuspended,
                    (Action::Requeue, _) if job.spec.is_interactive => ProblemKind::NotRequeueable,
                    _ => return None,
                },
                None => ProblemKind::UnknownJob,
            };
            Some(Problem { job: named.id, kind })
        };
        Ok(filter.jobs.iter().filter_map(problem).collect())
    }

    fn script(&mut self, job: JobId) -> Result<Vec<u8>, Failure> {
        Ok(format!("#!/bin/sh\necho {job}\n").into())
    }

    /// Only looks at names, and keeps nothing but jobs and partitions.
    fn change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, Failure> {
        let nodes = &self.view.cluster.nodes;
        let has_all =
            |names: &[Name]| names.iter().all(|it| nodes.iter().any(|node| node.name == *it));
        let (effect, kind) = match change {
            Change::Reserve { reservation: it, node_count, features, .. } => {
                let (start, length) = ((it.start - NOW).as_seconds(), it.duration.as_seconds());
                let effect = format!(
                    "{:?} at {start:+} for {length} every {:?} on {:?} {node_count:?} {:?} {:?} to {:?} {:?} {:?}",
                    it.name,
                    it.repeat.map(Span::as_seconds),
                    it.nodes,
                    features.0,
                    it.partition,
                    it.users,
                    it.accounts,
                    [it.has_named_nodes, it.is_maintenance, it.ignores_jobs, it.may_overlap],
                );
                (effect, (!has_all(&it.nodes)).then_some(RefusalKind::UnknownNode))
            }
            Change::CloseNodes { nodes, .. } | Change::OpenNodes(nodes) => {
                (format!("{change:?}"), (!has_all(nodes)).then_some(RefusalKind::UnknownNode))
            }
            Change::SetLimit { .. } | Change::Forced(_) => (format!("{change:?}"), None),
            Change::Amend(amendment) => (amend(&mut self.jobs, amendment), None),
            Change::Rearrange(cluster) => {
                self.view.cluster = Arc::new(Cluster::clone(cluster));
                ("configured".to_owned(), None)
            }
            Change::Unreserve(name) => {
                let is_known = self.view.reservations.iter().any(|it| it.name == *name);
                (format!("{change:?}"), (!is_known).then_some(RefusalKind::UnknownReservation))
            }
            _ => (String::new(), Some(RefusalKind::NotPermitted)),
        };
        if let Some(kind) = kind {
            return Ok(Err(Refusal::new(kind, "the controller's own words")));
        }
        self.effects.push(effect);
        let is_unnamed =
            matches!(change, Change::Reserve { reservation, .. } if reservation.name.is_empty());
        Ok(Ok(Receipt { reservation: is_unnamed.then(|| "ada_1".into()), ..Receipt::default() }))
    }

    fn accounts(&mut self) -> Result<AccountsView, Failure> {
        Err(Failure::new(1, "this site has no accounts"))
    }

    fn priorities(&mut self, _: &JobFilter) -> Result<PrioritiesView, Failure> {
        let weights = PriorityWeights { age: 1000, fair_share: 10_000, ..Default::default() };
        let weights = (*self.view.policy == *"multifactor").then_some(weights);
        Ok(PrioritiesView { weights, rows: Vec::new() })
    }

    fn confirm(&mut self, _: &str) -> bool {
        false
    }

    fn reconfigure(&mut self, is_forced: bool) -> Result<Receipt, Failure> {
        self.effects
            .push(if is_forced { "reconfigured by force" } else { "reconfigured" }.to_owned());
        Ok(Receipt::default())
    }

    fn read_file(&mut self, path: &Path, _: u64) -> io::Result<Vec<u8>> {
        let is_there = path == Path::new("/hosts");
        is_there.then(|| "\u{feff}n10\r\nn9,n8\r\nn9".into()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn write_file(&mut self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.effects.push(format!("{} holds {}", path.display(), content.escape_ascii()));
        Ok(())
    }
}

/// Says what reports could not show afterwards, since nothing here works a request out.
fn amend(jobs: &mut [JobView], amendment: &Amendment) -> String {
    let Amendment { job, tasks, spec, request, old_request, dependency, throttle, .. } = amendment;
    let record = jobs.iter_mut().find(|it| it.id == *job).unwrap();
    (record.spec, record.request) = (Arc::new(spec.clone()), Arc::new(request.clone()));
    let counts = |it: &Request| {
        let Request { tasks, cpus_per_task, min_nodes, max_nodes, .. } = it;
        format!(" {tasks:?} tasks of {cpus_per_task} on {min_nodes} to {max_nodes:?}")
    };
    let notes = [
        tasks.as_ref().map(|it| format!(" tasks {:?}", Vec::from_iter(it))),
        Some(counts(request)).filter(|it| *it != counts(old_request)),
        dependency.as_ref().map(|it| format!(" {} terms", it.terms.len())),
        throttle.map(|it| format!(" throttle {it}")),
    ];
    format!("Amend {job}{}", notes.into_iter().flatten().collect::<String>())
}

impl SavedRun for Site {
    fn each(
        &self,
        query: &JobQuery,
        visit: &mut dyn FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        _ = self.select(query).filter(|job| job.ending().is_some()).try_for_each(visit);
        Ok(())
    }
}
