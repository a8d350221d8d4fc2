//! A large centre's nodes, people and jobs, drawn from a fixed seed.

use std::io::Write;
use std::path::Path;

use duly_core::{
    Account, Ask, BlobId, Change, Condition, Dependency, Edit, GPU, GresRequest, JobId, JobSpec,
    Join, Labels, Limit, Memory, Name, Per, Program, ROOT_ACCOUNT, Request, Span, Submission,
    Target, Term, Terms, Uid, User, Verdict,
};
use duly_wire::{SubmitRequest, fresh_key};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub const USERS: u32 = 1000;
const ACCOUNTS: u32 = 200;
const SHAPES: usize = 500;
/// One in so many shapes, or jobs, is of this kind.
const WIDE_IN: usize = 20;
const WITH_GPUS_IN: usize = 5;
const DEPENDENT_IN: u64 = 10;
const PROMISED_IN: u64 = 1000;
const ENVIRONMENT_BYTES: usize = 4096;
/// A directory is unlikely to know these, so each goes by its number.
const FIRST_UID: u32 = 50_000;
const CORES: u32 = 64;
const WIDEST: u32 = 64;

pub struct Workload {
    nodes: u32,
    shapes: Vec<Request>,
    environment: Vec<u8>,
}

pub fn uid(user: u32) -> Uid {
    Uid(FIRST_UID + user)
}

fn account(user: u32) -> Name {
    format!("project{:03}", user % ACCOUNTS).into()
}

impl Workload {
    pub fn new(nodes: u32) -> Self {
        let (mut random, mut shapes) = (ChaCha8Rng::seed_from_u64(1), Vec::new());
        while shapes.len() < SHAPES {
            // The two kinds overlap as they would by chance.
            let is_wide = (shapes.len() / WITH_GPUS_IN).is_multiple_of(WIDE_IN);
            let has_gpus = shapes.len().is_multiple_of(WITH_GPUS_IN);
            let shape = draw_shape(&mut random, nodes, is_wide, has_gpus);
            shapes.extend(Some(shape).filter(|it| !shapes.contains(it)));
        }
        let variable =
            |it| format!("MODULE_{it}_ROOT=/opt/software/{:016x}\0", random.random::<u64>());
        let environment = (0..).map(variable).flat_map(String::into_bytes).take(ENVIRONMENT_BYTES);
        Self { nodes, shapes, environment: environment.collect() }
    }

    /// GPU nodes come first.
    pub fn node_names(&self) -> impl Iterator<Item = Name> + use<> {
        let (all, with_gpus) = (self.nodes, self.nodes / 4);
        let named = |kind, count| (1..=count).map(move |it| format!("{kind}{it}").into());
        named("gpu", with_gpus).chain(named("cpu", all - with_gpus))
    }

    pub fn config(&self) -> String {
        let (with_gpus, others) = (self.nodes / 4, self.nodes - self.nodes / 4);
        format!(
            "name = \"bench\"\n\n\
             [[nodes]]\nnames = \"gpu[1-{with_gpus}]\"\ncpus = {CORES}\nmemory = \"512G\"\ngres = \"gpu:8\"\n\n\
             [[nodes]]\nnames = \"cpu[1-{others}]\"\ncpus = {CORES}\nmemory = \"256G\"\n"
        )
    }

    pub fn accounts(&self) -> Change {
        let accounts = (0..ACCOUNTS).map(|it| {
            let parent = Some(ROOT_ACCOUNT.into());
            Edit::Account(account(it), Some(Account { parent, ..Account::default() }))
        });
        let members = (0..USERS).flat_map(|it| {
            let (user, terms) = (Name::from(uid(it).0.to_string()), Some(Terms::default()));
            let member = Edit::Member { account: account(it), user: user.clone(), terms };
            [member, Edit::User(user, Some(account(it)))]
        });
        Change::Registry { version: 0, edits: accounts.chain(members).collect() }
    }

    /// The job of this number. If it is dependent, that is on the user's `previous` one.
    pub fn job(&self, number: u64, user: u32, previous: Option<JobId>) -> SubmitRequest {
        let shape = ChaCha8Rng::seed_from_u64(number).random_range(0..self.shapes.len());
        let (name, home) = (format!("run-{shape}"), format!("/home/{}/study", uid(user).0));
        let owner = User { uid: uid(user), gid: uid(user).0, name: Name::default() };
        let mut spec = JobSpec::new(owner, name.as_str().into());
        let file = format!("{home}/{name}.sh");
        spec.account = Some(account(user));
        spec.labels =
            Labels::from_iter([(Labels::SUBMIT_LINE, &*format!("sbatch {name}.sh {number}"))]);
        spec.program = Some(Box::new(Program {
            script: BlobId([0; 32]),
            environment: BlobId([0; 32]),
            source: Some(Path::new(&file).into()),
            arguments: [std::ffi::OsStr::new(&number.to_string()).into()].into(),
            work_dir: Path::new(&home).into(),
            stdin: None,
            stdout: None,
            stderr: None,
            append_output: false,
            umask: 0o022,
        }));
        let mut submission = Submission::new(spec, self.shapes[shape].clone());
        submission.key = Some(fresh_key());
        submission.dependency = previous.filter(|_| number.is_multiple_of(DEPENDENT_IN)).map(after);
        submission.promise = (number % PROMISED_IN == 1).then(Ask::default);
        let script = format!("#!/bin/sh\nsrun ./simulate --case {shape} \"$1\"\n").into_bytes();
        SubmitRequest { submission, script, environment: self.environment_of(number) }
    }

    fn environment_of(&self, number: u64) -> Vec<u8> {
        let mut environment = Vec::with_capacity(2 * ENVIRONMENT_BYTES);
        _ = write!(environment, "RUN_ID={number:020}\0");
        environment.extend(&self.environment);
        environment.truncate(ENVIRONMENT_BYTES - 1);
        environment.push(0);
        environment
    }
}

fn after(job: JobId) -> Box<Dependency> {
    let term =
        Term { condition: Condition::Succeeded, target: Target::Job(job), verdict: Verdict::Open };
    let terms = vec![term];
    Box::new(Dependency { join: Join::All, terms, singleton: false, cancel_if_failed: false })
}

fn draw_shape(random: &mut ChaCha8Rng, nodes: u32, is_wide: bool, has_gpus: bool) -> Request {
    let mut pick = |among: &[u32]| among.choose(random).copied().unwrap_or(1);
    let minutes = pick(&[10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360, 480, 720, 1440, 2880]);
    let gpus = if is_wide { 8 } else { pick(&[1, 1, 2, 4, 8]) };
    let cpus = match (is_wide, has_gpus) {
        (true, _) => CORES,
        (false, true) => gpus * pick(&[2, 4, 8]),
        (false, false) => pick(&[1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64]),
    };
    let widest = (if has_gpus { nodes / 4 } else { nodes }).min(WIDEST);
    let width = if is_wide { pick(&[2, 2, 4, 4, 8, 16, 32, 64]).min(widest) } else { 1 };
    let gres = GresRequest { name: GPU.into(), kind: None, count: gpus.into(), per: Per::Node };
    Request {
        limit: Some(Limit::Finite(Span::minutes(minutes.into()))),
        cpus_per_task: cpus,
        min_nodes: width,
        max_nodes: Some(width),
        memory: Memory::PerCpu(pick(&[1024, 2048, 3072, 4096]).into()),
        gres: Vec::from_iter(has_gpus.then_some(gres)),
        ..Request::default()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_jobs_are_of_the_stated_kinds() {
        let workload = Workload::new(10_000);
        let count = |is_such: fn(&&Request) -> bool| workload.shapes.iter().filter(is_such).count();
        assert_eq!(BTreeSet::from_iter(&workload.shapes).len(), 500);
        assert_eq!([count(|it| it.min_nodes > 1), count(|it| !it.gres.is_empty())], [25, 100]);

        let jobs = Vec::from_iter((0..2000).map(|it| workload.job(it, 7, Some(JobId(1)))));
        let count = |is_such: fn(&&SubmitRequest) -> bool| jobs.iter().filter(is_such).count();
        assert_eq!(count(|it| it.submission.dependency.is_some()), 200);
        assert_eq!(count(|it| it.submission.promise.is_some()), 2);
        assert_eq!(count(|it| it.environment.len() == 4096), 2000);
        assert_eq!(BTreeSet::from_iter(jobs.iter().map(|it| &it.environment)).len(), 2000);
    }
}
