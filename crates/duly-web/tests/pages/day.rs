//! A scenario, played and saved, and its pages.

use std::io;
use std::path::Path;

use duly_core::{Caller, Policy, Role, State, Uid};
use duly_lab::{Play, Saver, Scenario, StoredChronicle, Trends, play};
use duly_slurm::conf;
use duly_store::{History, Kind, SqliteStore};
use duly_web::{Look, metrics, pages};
use tempfile::TempDir;

pub const ROOT: &Caller = &Caller::owner(Uid(0));
/// The first user that a scenario names.
pub const FIRST_USER: &Caller = &Caller::user(Uid(1000));
pub const FOUR_NODES: &str = "NodeName=n[1-4] CPUs=8 RealMemory=32000";

/// All that there are, but for those of a job.
pub const PATHS: [&str; 13] = [
    "/",
    "/plan",
    "/plan/past?at=2030-01-01T11:45:00Z",
    "/mine",
    "/jobs",
    "/nodes",
    "/node?name=n1",
    "/findings",
    "/ledger",
    "/shares",
    "/fairness",
    "/cost",
    "/policy",
];

pub struct Day {
    history: History,
    state: State,
    trends: Trends,
    _dir: TempDir,
}

impl Day {
    pub fn play(nodes: &str, scenario: &str) -> Self {
        Self::with(None, nodes, scenario)
    }

    /// `policy` is a policy file's text.
    pub fn under(policy: &str, nodes: &str, scenario: &str) -> Self {
        Self::with(Some(Policy::parse(policy).unwrap()), nodes, scenario)
    }

    fn with(policy: Option<Policy>, nodes: &str, scenario: &str) -> Self {
        let text = format!(
            "ClusterName=test\nSchedulerType=sched/backfill\nSelectType=select/cons_tres\n\
             SelectTypeParameters=CR_Core\nPriorityType=priority/basic\n{nodes}\n\
             PartitionName=batch Nodes=ALL Default=YES\n"
        );
        let mut beside = |_: &Path| Err(io::ErrorKind::NotFound.into());
        let conf = conf::read(Path::new("slurm.conf"), &text, &mut beside).unwrap();
        let dir = tempfile::tempdir().unwrap();
        let mut saver = Saver::new(SqliteStore::open(dir.path(), Kind::Simulation).unwrap());
        let finale = play(Play {
            scenario: &Scenario::parse(scenario).unwrap(),
            cluster: conf.cluster,
            policy: policy.unwrap_or(conf.policy),
            forecasts: scenario.lines().count() < 100,
            configure: &|| Err("there is one configuration".to_owned()),
            recorder: Some(&mut saver),
            report: &mut |line, _, refusal| {
                assert!(refusal.is_none(), "{}: {refusal:?}", line.text)
            },
        });
        let state = finale.unwrap().state;
        saver.finish(state.clone()).unwrap();
        let (history, mut trends) = (History::open(dir.path()).unwrap(), Trends::default());
        trends.catch_up(&chronicle(&history, &state)).unwrap();
        Self { history, state, trends, _dir: dir }
    }

    pub fn get(&self, caller: &Caller, address: &str) -> pages::Page {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        self.look(caller, |look| pages::render(look, path, query))
    }

    pub fn metrics(&self) -> String {
        self.look(ROOT, metrics::render)
    }

    fn look<T>(&self, caller: &Caller, render: impl FnOnce(&Look) -> T) -> T {
        let look = Look {
            chronicle: &chronicle(&self.history, &self.state),
            caller,
            is_anonymous: caller.role == Role::Visitor,
            is_live: false,
            trends: &self.trends,
            vitals: None,
        };
        render(&look)
    }

    #[track_caller]
    pub fn html(&self, caller: &Caller, address: &str) -> String {
        let page = self.get(caller, address);
        assert_eq!(page.status, 200, "{address}: {}", text(&page.html));
        page.html
    }

    /// As root reads it.
    #[track_caller]
    pub fn text(&self, address: &str) -> String {
        text(&self.html(ROOT, address))
    }
}

fn chronicle<'a>(history: &'a History, state: &'a State) -> StoredChronicle<'a> {
    StoredChronicle { history, state, length: history.length().unwrap(), is_wanted: &|| true }
}

/// Without its tags, and with one space wherever there were some.
pub fn text(html: &str) -> String {
    let texts = html.split('<').filter_map(|it| Some(it.split_once('>')?.1));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// Each text that follows `before`, up to the next quotation mark.
pub fn values<'a>(html: &'a str, before: &str) -> Vec<&'a str> {
    html.split(before).skip(1).filter_map(|it| it.split('"').next()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
