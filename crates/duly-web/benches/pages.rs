//! What each page of the dashboard costs with a short queue and with a deep one, from a real store.
//! Exits 1 if a page misses the target.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use duly_core::*;
use duly_lab::{Saver, Simulation, StoredChronicle, Trends};
use duly_store::{History, Kind, SqliteStore};
use duly_web::{Look, pages};
use tempfile::TempDir;

const NODES: u32 = 1000;
const USERS: u64 = 10;
const FINISHED: u64 = 5000;
const DEPTHS: [u64; 2] = [1000, 100_000];
const ROUNDS: usize = 15;
const MOST_RATIO: f64 = 3.0;
const BEGINNING: Time = Time::from_seconds(1_893_456_000);

struct Site {
    history: History,
    state: State,
    trends: Trends,
    /// A job that was late, one that runs, and the first and the last that wait.
    jobs: [JobId; 4],
    _dir: TempDir,
}

fn cluster() -> Cluster {
    let node = |number| Node::new(format!("n{number}").into(), 64, 256_000);
    let all = (0..NODES).map(NodeId).collect();
    let partition = Partition { is_default: true, ..Partition::new("main".into(), all) };
    Cluster::new("bench".into(), (0..NODES).map(node).collect(), vec![partition])
}

/// Each has a name of its own, which is the worst for a search.
fn submission(number: u64, cpus: u32, hours: i64) -> Submission {
    let uid = 1000 + (number % USERS) as u32;
    let owner = User { uid: Uid(uid), gid: uid, name: format!("user{uid}").into() };
    let limit = Some(Limit::Finite(Span::minutes(60 * hours)));
    let request = Request { cpus_per_task: cpus, limit, ..Request::default() };
    Submission::new(JobSpec::new(owner, format!("run-{number}").into()), request)
}

impl Site {
    /// A day of finished jobs, then a full cluster, and then the queue.
    fn new(depth: u64) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let saver = Saver::new(SqliteStore::open(dir.path(), Kind::Simulation).unwrap());
        let policy = Policy::shipped("easy").unwrap();
        let mut simulation = Simulation::new(cluster(), policy, BEGINNING, saver).unwrap();
        let submit = |simulation: &mut Simulation<_>, submission: Submission, minutes| {
            let caller = &Caller::user(submission.spec.owner.uid);
            simulation.submit(caller, submission, &[], Span::minutes(minutes)).unwrap().unwrap()
        };
        let at = |minutes: u64| BEGINNING + Span::minutes(minutes as i64);
        for number in 0..FINISHED {
            simulation.advance_to(at(number / 4)).unwrap();
            submit(&mut simulation, submission(number, 32, 2), 90);
        }
        let late = JobId(FINISHED / 2);
        let (by, made, made_by) = (BEGINNING + Span::minutes(600), simulation.now(), Uid(0));
        let (kind, basis) = (PromiseKind::External, Basis::Asked);
        let promise = Promise { by, kind, basis, made, made_by, contract: None, is_at_risk: false };
        simulation.input(vec![Fact::Promised { job: late, promise: Box::new(promise) }]).unwrap();

        simulation.advance_to(at(1380)).unwrap();
        let running = simulation.state().next_job_id();
        for number in 0..u64::from(NODES) {
            submit(&mut simulation, submission(number, 64, 4 + number as i64 % 8), 200);
        }
        simulation.advance_to(at(1390)).unwrap();
        let first = simulation.state().next_job_id();
        for number in 0..depth {
            let mut waiting = submission(number, 1 << (number % 7), 1 + number as i64 % 71);
            let array = || Box::new(ArraySpec { indexes: (0..20).collect(), throttle: None });
            waiting.array = (number % 25 == 5).then(array);
            submit(&mut simulation, waiting, 50);
        }
        simulation.advance_to(at(1400)).unwrap();

        let (state, saver) = simulation.into_parts();
        saver.finish(state.clone()).unwrap();
        let (history, state) = (History::open(dir.path()).unwrap(), state.as_of(at(1400)));
        let jobs = [late, running, first, JobId(first.0 + depth - 1)];
        let mut site = Self { history, state, trends: Trends::default(), jobs, _dir: dir };
        let mut trends = Trends::default();
        trends.catch_up(&site.chronicle()).unwrap();
        site.trends = trends;
        site
    }

    fn chronicle(&self) -> StoredChronicle<'_> {
        let (history, state) = (&self.history, &self.state);
        StoredChronicle { history, state, length: history.length().unwrap(), is_wanted: &|| true }
    }

    fn time(&self, address: &str) -> Duration {
        let named = ["LATE", "RUNNING", "FIRST", "LAST"].into_iter().zip(self.jobs);
        let address =
            named.fold(address.to_owned(), |it, (word, job)| it.replace(word, &job.to_string()));
        let (path, query) = address.split_once('?').unwrap_or((&address, ""));
        let (chronicle, caller) = (&self.chronicle(), &Caller::owner(Uid(1000)));
        let look = Look {
            chronicle,
            caller,
            is_anonymous: false,
            is_live: true,
            trends: &self.trends,
            vitals: None,
        };
        let began = Instant::now();
        let page = pages::render(&look, path, query);
        let took = began.elapsed();
        assert_eq!(page.status, 200, "{address}: {}", page.html);
        took
    }
}

const PAGES: [&str; 26] = [
    "/",
    "/plan",
    "/plan?nodes=n[0-49]",
    "/plan/past?at=2030-01-01T12:00Z",
    "/mine",
    "/jobs",
    "/jobs?state=waiting",
    "/jobs?state=running",
    "/jobs?state=finished",
    "/jobs?q=run-777",
    "/jobs?q=nothing",
    "/jobs/LATE",
    "/jobs/RUNNING",
    "/jobs/FIRST",
    "/jobs/LAST",
    "/jobs/FIRST/why",
    "/jobs/LAST/why",
    "/jobs/LATE/audit",
    "/jobs/LAST/advice",
    "/nodes",
    "/node?name=n7",
    "/findings",
    "/ledger",
    "/shares",
    "/fairness",
    "/policy",
];

fn main() -> ExitCode {
    let (sites, [few, many]) = (DEPTHS.map(Site::new), DEPTHS);
    println!("{NODES} full nodes; the best of {ROUNDS}, with {few} and with {many} jobs waiting");
    let mut is_met = true;
    for address in PAGES {
        // Other work on the machine only ever adds time.
        let mut best = [Duration::MAX; 2];
        for _ in 0..ROUNDS {
            best.iter_mut()
                .zip(&sites)
                .for_each(|(best, site)| *best = site.time(address).min(*best));
        }
        let [short, deep] = best.map(|it| it.as_secs_f64() * 1e3);
        println!(
            "{address:<34}{short:9.2} ms{deep:9.2} ms: {:.2} x (at most {MOST_RATIO})",
            deep / short
        );
        is_met &= deep <= short * MOST_RATIO;
    }
    ExitCode::from(u8::from(!is_met))
}
