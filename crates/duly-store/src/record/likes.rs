//! What like jobs have shown, and which jobs a cluster usually gets.

use std::sync::Arc;

use duly_core::{JobKind, Like, Likeness, Likes, Time, Uid, Usual};

use super::Sharing;
use super::field::{records, text};
use super::wants::{FlowRecord, PaceRecord, load_flows, load_paces};

message!(LikeRecord {
    1 => owner: u32 [uint32],
    2 => name: u32 [fixed32],
    3 => size: u32 [fixed32],
    4 => last_news_ms: i64 [int64],
    5 => runs: Vec<RunsRecord> [message, repeated],
    6 => paces: Vec<PaceRecord> [message, repeated],
    7 => flows: Vec<FlowRecord> [message, repeated],
});

message!(RunsRecord {
    1 => hardware: String [string],
    2 => run_s: Vec<u32> [uint32, repeated],
});

message!(KindRecord {
    1 => cpus: u32 [uint32],
    2 => memory_mib: u64 [uint64],
    3 => gpu_milli: u32 [uint32],
    4 => is_wide: bool [bool],
    5 => count: u32 [uint32],
});

pub(super) fn like_records(likes: &Likes) -> Vec<LikeRecord> {
    let runs = |(hardware, run_s): &(_, Vec<u32>)| RunsRecord {
        hardware: text(hardware),
        run_s: run_s.clone(),
    };
    let record = |(&Likeness { owner, name, size }, like): (&Likeness, &Arc<Like>)| LikeRecord {
        owner: owner.0,
        name,
        size,
        last_news_ms: like.last_news.0,
        runs: like.runs.iter().map(runs).collect(),
        paces: records(&like.paces),
        flows: records(&like.flows),
    };
    likes.0.iter().map(record).collect()
}

pub(super) fn load_likes(records: Vec<LikeRecord>, sharing: &mut Sharing) -> Likes {
    let load = |it: LikeRecord| {
        let like = Like {
            last_news: Time(it.last_news_ms),
            runs: it.runs.into_iter().map(|it| (sharing.name(&it.hardware), it.run_s)).collect(),
            paces: load_paces(it.paces, sharing),
            flows: load_flows(it.flows, sharing),
        };
        (Likeness { owner: Uid(it.owner), name: it.name, size: it.size }, Arc::new(like))
    };
    Likes(records.into_iter().map(load).collect())
}

pub(super) fn kind_records(usual: &Usual) -> Vec<KindRecord> {
    let record = |&(JobKind { cpus, memory_mib, gpu_milli, is_wide }, count): &(JobKind, u32)| {
        KindRecord { cpus, memory_mib, gpu_milli, is_wide, count }
    };
    usual.kinds.iter().map(record).collect()
}

pub(super) fn load_usual(records: Vec<KindRecord>, last_gpu_job: Option<Time>) -> Usual {
    let load = |KindRecord { cpus, memory_mib, gpu_milli, is_wide, count }| {
        (JobKind { cpus, memory_mib, gpu_milli, is_wide }, count)
    };
    Usual { kinds: Arc::new(records.into_iter().map(load).collect()), last_gpu_job }
}
