//! A cluster with zones and datasets, and jobs that ask for more than amounts.

use std::sync::Arc;

use duly_core::*;
use duly_slurm::labels;

use crate::site::{Job, Site};

fn wanting(job: Job, change: impl FnOnce(&mut Wants)) -> Job {
    job.with(|job| Arc::make_mut(&mut job.request).change_wants(change))
}

/// In a slice of 40 minutes, with 62 of its 90 left.
fn sliced(job: Job) -> Job {
    let minutes = |count| Some(Limit::Finite(Span::minutes(count)));
    let course = Course {
        whole: minutes(90),
        uncut: minutes(62),
        saves: 1,
        saved: Span::minutes(29),
        has_lost_slice: false,
    };
    let signal = Warning { signal: Signal { number: 10, scope: SignalScope::Script }, lead_s: 60 };
    let terms =
        Checkpointing { least_slice: Some(Span::minutes(35)), signal: Some(signal), course };
    let job = wanting(job, |wants| wants.checkpointing = Some(terms));
    job.with(|job| Arc::make_mut(&mut job.request).limit = minutes(40))
}

fn jobs() -> Vec<JobView> {
    let gres =
        |name: &str| vec![GresRequest { name: name.into(), kind: None, count: 1, per: Per::Node }];
    let flow =
        |channel: &str, is_inferred| Flow { channel: channel.into(), mib_per_s: 200, is_inferred };
    let requeued = |id, cause| {
        sliced(Job::started(id, "slice", 3000, &["n1"])).ended(620, Outcome::Requeued(cause), 0, 0)
    };
    let share = wanting(Job::started(4, "share", 60, &["n3"]), |wants| {
        (wants.gpu_memory_mib, wants.data) = (Some(12 << 10), vec!["genomes".into()]);
    });
    let share = share.with(|job| {
        Arc::make_mut(&mut job.request).gres = gres(SHARD);
        let run = job.run.as_mut().unwrap();
        run.shares[0].gpu_share = Some(GpuShare { shards: 2, of: 8, memory_mib: Some(20 << 10) });
        let (name, transfer) = ("genomes".into(), Span::minutes(5));
        run.provenance.datasets = vec![DatasetUse { name, version: None, size_mib: 1, transfer }];
    });
    let choosy = wanting(Job::new(5, "choosy", Reason::Resources), |wants| {
        (wants.hardware, wants.data) = (vec!["h100".into(), "a100".into()], vec!["genomes".into()]);
        wants.bandwidth = vec![flow(DISK_BANDWIDTH, false), flow(NETWORK_BANDWIDTH, true)];
        (wants.max_cost, wants.seeks_cheapest) = ("12.5".parse().ok(), true);
    });
    let choosy = choosy.with(|job| {
        Arc::make_mut(&mut job.request).gres = gres(GPU);
        let typed = [(labels::TRES_PER_NODE, "gres:gpu:h100|a100:1")];
        Arc::make_mut(&mut job.spec).labels = typed.into_iter().collect();
    });
    let jobs = [
        requeued(1, StopCause::SliceEnded),
        sliced(Job::started(1, "slice", 600, &["n1"])).with(|job| job.restarts = 1),
        requeued(2, StopCause::SliceLost),
        requeued(3, StopCause::Moved { by: JobId(5) }),
        share,
        choosy,
    ];
    jobs.map(|job| job.0).into()
}

pub fn site() -> Site {
    let mut site = Site { jobs: jobs(), ..Site::busy() };
    let cluster = Arc::make_mut(&mut site.view.cluster);
    for node in &mut cluster.nodes[2..4] {
        (node.hardware, node.zones) = (Some("icelake".into()), vec!["de".into(), "eu".into()]);
        node.gpu_memory_mib = vec![(Some("a100".into()), 80 << 10)];
    }
    let genomes = Dataset {
        version: Some("7 OnlyIn=us".into()),
        nodes: vec!["n1".into()],
        held_in: vec!["de".into()],
        only_in: vec!["eu".into()],
        ..Dataset::new("genomes".into(), 2 << 20)
    };
    cluster.datasets = vec![genomes, Dataset::new("tiles".into(), 1500)];
    site
}

/// As a user sees it where nodes are private.
pub fn private_site() -> Site {
    let mut site = site();
    site.view.concealed = [Private::Nodes].into_iter().collect();
    site
}
