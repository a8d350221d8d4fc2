use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use duly_core::*;
use duly_store::{
    Batch, Database, History, Kind, Lease, Location, Member, PostgresStore, Recovered, Snapshot,
    SqliteStore, Store,
};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::postgres::Postgres;

pub const LONG: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    /// Where there is no store yet.
    pub fn place(self, dir: &Path) -> Location {
        match self {
            Self::Sqlite => Location::Dir(dir.into()),
            Self::Postgres => Location::Postgres(new_database(Postgres::shared())),
        }
    }
}

pub fn new_database(server: &Postgres) -> Database {
    Database::parse(&server.new_database()).unwrap()
}

pub fn lease(database: &Database, name: &str) -> Lease {
    Lease::new(database, Member { name: name.into(), address: None })
}

/// Its lease runs out at once, so the next may take over.
pub fn open(location: &Location, kind: Kind) -> Box<dyn Store + Send> {
    match location {
        Location::Dir(dir) => Box::new(SqliteStore::open(dir, kind).unwrap()),
        Location::Postgres(database) => {
            let epoch = lease(database, "test").try_take(Duration::ZERO).unwrap().unwrap();
            Box::new(PostgresStore::open(database, epoch).unwrap())
        }
    }
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A store, with the state that its commits should add up to.
pub struct Site {
    pub store: Box<dyn Store + Send>,
    pub location: Location,
    pub state: State,
    pub length: u64,
    pub next_job: u64,
    pub dir: TempDir,
}

impl Site {
    pub fn new(kind: Kind) -> Self {
        let dir = TempDir::new().unwrap();
        Self::at(Location::Dir(dir.path().into()), kind, dir)
    }

    pub fn on(engine: Engine) -> Self {
        let dir = TempDir::new().unwrap();
        Self::at(engine.place(dir.path()), Kind::Live, dir)
    }

    pub fn at(location: Location, kind: Kind, dir: TempDir) -> Self {
        let (store, state) = (open(&location, kind), State::default());
        let mut site = Self { store, location, state, length: 0, next_job: 1, dir };
        site.commit(vec![
            Fact::Configured(cluster()),
            Fact::PolicyActivated(Arc::default()),
            Fact::NodeReady(NodeId(0)),
        ]);
        site
    }

    /// Commits the facts together, as one entry each.
    pub fn commit(&mut self, facts: Vec<Fact>) -> Vec<Entry> {
        let mut batch = Batch::default();
        for fact in facts {
            let at = Time::from_seconds(self.length as i64);
            batch.finished.extend(self.state.apply(at, &fact).unwrap());
            batch.entries.push(Entry { at, source: Source::Input, facts: vec![fact] });
        }
        self.store.commit(self.length + 1, &batch).unwrap();
        self.length += batch.entries.len() as u64;
        batch.entries
    }

    pub fn submit(&mut self, count: u64) -> Vec<Entry> {
        let first = self.next_job;
        self.next_job += count;
        self.commit((first..self.next_job).map(|id| Fact::Submitted(submission(id))).collect())
    }

    pub fn begin_snapshot(&self) -> Snapshot {
        Snapshot::new(self.state.clone(), self.length)
    }

    pub fn snapshot(&mut self) {
        let mut snapshot = self.begin_snapshot();
        while !self.store.write_snapshot_part(&mut snapshot).unwrap() {}
    }

    /// The files as a `kill -9` would leave them now.
    pub fn crashed(&self) -> TempDir {
        let copy = TempDir::new().unwrap();
        for (name, content) in contents(self.dir.path()) {
            fs::write(copy.path().join(name), content).unwrap();
        }
        copy
    }

    pub fn close(self) -> TempDir {
        self.dir
    }

    pub fn reopen(self) -> Self {
        drop(self.store);
        Self { store: open(&self.location, Kind::Live), ..self }
    }

    /// What the next controller would find if this one were killed now.
    pub fn left_by_a_crash(&self) -> Recovered {
        match &self.location {
            Location::Dir(_) => {
                SqliteStore::open(self.crashed().path(), Kind::Live).unwrap().recover().unwrap()
            }
            Location::Postgres(_) => self.history().present().unwrap(),
        }
    }

    pub fn history(&self) -> History {
        History::at(&self.location).unwrap()
    }

    pub fn database(&self) -> &Database {
        let Location::Postgres(database) = &self.location else { panic!("it is on SQLite") };
        database
    }

    pub fn execute(&self, sql: &str) {
        match &self.location {
            Location::Dir(dir) => raw(dir).execute_batch(sql).unwrap(),
            Location::Postgres(it) => _ = Postgres::shared().sql(it.secret_url(), sql),
        }
    }

    pub fn count(&self, table: &str) -> i64 {
        let select = format!("SELECT count(*) FROM {table}");
        match &self.location {
            Location::Dir(dir) => raw(dir).query_row(&select, [], |row| row.get(0)).unwrap(),
            Location::Postgres(it) => {
                Postgres::shared().sql(it.secret_url(), &select).parse().unwrap()
            }
        }
    }
}

pub fn database(dir: &Path) -> PathBuf {
    dir.join("duly.db")
}

pub fn raw(dir: &Path) -> Connection {
    Connection::open(database(dir)).unwrap()
}

pub fn contents(dir: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

fn cluster() -> Arc<Cluster> {
    let partition =
        Partition { is_default: true, ..Partition::new("main".into(), vec![NodeId(0)]) };
    Arc::new(Cluster::new("test".into(), vec![Node::new("n1".into(), 8, 1024)], vec![partition]))
}

pub fn spec(uid: u32, name: &str, account: Option<&str>) -> Arc<JobSpec> {
    let owner = User { uid: Uid(uid), gid: 100, name: format!("user{uid}").into() };
    Arc::new(JobSpec { account: account.map(Into::into), ..JobSpec::new(owner, name.into()) })
}

pub fn key(id: u64) -> SubmissionKey {
    SubmissionKey(u128::from(id).to_le_bytes())
}

pub fn submission(id: u64) -> Submitted {
    let limit = Some(Limit::Finite(Span::minutes(5)));
    Submitted {
        omitted: Default::default(),
        job: JobId(id),
        key: Some(key(id)),
        spec: spec(1000, "job", None),
        request: Arc::new(Request { limit, partitions: vec!["main".into()], ..Request::default() }),
        held: false,
        priority: 0,
        array: None,
        dependency: None,
    }
}

pub fn withdrawal(id: u64) -> Fact {
    Fact::Ended { job: JobId(id), ending: Ending::bare(Time(0), Outcome::Cancelled { by: Uid(0) }) }
}

pub fn batch_of(fact: Fact) -> Batch {
    let entry = Entry { at: Time::from_seconds(1 << 20), source: Source::Input, facts: vec![fact] };
    Batch { entries: vec![entry], ..Batch::default() }
}

pub fn all_time(filter: JobFilter) -> JobQuery {
    JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() }
}

pub fn list(history: &History, query: &JobQuery) -> Vec<JobView> {
    let mut jobs = Vec::new();
    let keep = |job| {
        jobs.push(job);
        ControlFlow::Continue(())
    };
    history.each(query, keep).unwrap();
    jobs
}
