//! The sample's wants, datasets, slices, moves and costs.

use std::sync::Arc;

use duly_core::*;

use crate::sample_values::{OWNER, slot, time, usual_request};

pub fn dataset() -> Dataset {
    Dataset {
        name: "genome".into(),
        version: Some("v7".into()),
        size_mib: 4_000,
        nodes: vec!["n1".into()],
        held_in: vec!["vault".into()],
        only_in: vec!["eu".into()],
        transfer_mib_per_s: 50,
    }
}

/// On a node that lacks it.
pub fn dataset_use() -> DatasetUse {
    let Dataset { name, version, size_mib, .. } = dataset();
    DatasetUse { name, version, size_mib, transfer: Span::seconds(80) }
}

fn flows() -> Vec<Flow> {
    let flow =
        |channel: &str, is_inferred| Flow { channel: channel.into(), mib_per_s: 200, is_inferred };
    vec![flow(DISK_BANDWIDTH, false), flow(NETWORK_BANDWIDTH, true)]
}

fn paces() -> Vec<Pace> {
    vec![Pace { hardware: "a100".into(), run_s: 700 }]
}

pub fn checkpointable() -> Arc<Request> {
    let mut request = Arc::unwrap_or_clone(usual_request());
    request.change_wants(|wants| wants.checkpointing = Some(Checkpointing::default()));
    Arc::new(request)
}

pub fn wanting_all() -> Arc<Request> {
    let checkpointing = Checkpointing {
        least_slice: Some(Span::minutes(40)),
        signal: Some(Warning {
            signal: Signal { number: 10, scope: SignalScope::All },
            lead_s: 45,
        }),
        course: Course {
            whole: Some(Limit::Unlimited),
            uncut: Some(Limit::Finite(Span::minutes(90))),
            saves: 2,
            saved: Span::minutes(61),
            has_lost_slice: true,
        },
    };
    let wants = Wants {
        gpu_memory_mib: Some(10_240),
        hardware: vec!["h100".into(), "a100".into()],
        prefer: Features(vec![vec!["fast".into(), "big".into()], vec!["big".into()]]),
        data: vec!["genome".into()],
        bandwidth: flows(),
        checkpointing: Some(checkpointing),
        max_cost: Some(Money(0)),
        seeks_cheapest: true,
        paces: paces(),
    };
    Arc::new(Request { wants: Some(Box::new(wants)), ..Request::default() })
}

pub fn berth() -> Berth {
    Berth { slot: slot(), until: time(4_000), makes_way_for: Some(JobId(101)) }
}

/// Job 100 runs, and job 103 waits and is checkpointable.
pub fn facts() -> [Fact; 3] {
    let sliced = Sliced { job: JobId(103), limit: Span::minutes(7), berth: Some(slot()) };
    [
        Fact::Sliced(Box::new(sliced)),
        Fact::MoveOrdered(Box::new(MoveOrder { job: JobId(100), berth: berth(), lost_cpu_s: 720 })),
        Fact::Gauged { job: JobId(100), flows: flows() },
    ]
}

/// It inherits some settings, and has others of its own.
pub fn priced_policy() -> Arc<Policy> {
    let text = "name='p'\nextends='default'\nhardware={speeds=false}\nslices={least='1h'}\n\
                cost={currency='EUR',price=[{resource='cpu',per_hour=0.5}]}";
    Arc::new(Policy::parse(text).unwrap())
}

pub fn purse() -> Purse {
    let mut purse = Purse::default();
    purse.accrued.insert(JobId(100), (Money(1_500), time(4)));
    purse.spent.insert(("physics".into(), i32::MIN), Money(9));
    purse.spent.insert(("physics".into(), 24_324), Money(2_000_000));
    purse
}

pub fn likes() -> Likes {
    let runs = vec![("a100".into(), vec![700, 690]), ("h100".into(), vec![300])];
    let like = Like { last_news: time(4), runs, paces: paces(), flows: flows() };
    let mut likes = Likes::default();
    likes.0.insert(Likeness { owner: OWNER, name: 6, size: 5 }, Arc::new(like));
    likes
}

pub fn usual() -> Usual {
    let kind = JobKind { cpus: 6, memory_mib: 2_048, gpu_milli: 250, is_wide: true };
    Usual {
        kinds: Arc::new(vec![(JobKind::default(), 1), (kind, 30)]),
        last_gpu_job: Some(time(1)),
    }
}
