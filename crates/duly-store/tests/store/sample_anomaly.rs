//! The sample's finding.

use std::sync::Arc;

use duly_core::{Anomaly, AnomalyKind, Deed, Figure, JobId, Party, Quantity, Time, Uid};

pub fn anomaly(ended: Option<Time>) -> Arc<Anomaly> {
    let figure = Figure { quantity: Quantity::CpuMilli, value: 1, usual: Some(2) };
    let party = |job| Party {
        job: JobId(job),
        attempt: 3,
        task: Some((JobId(150), 4)),
        uid: Uid(7),
        user: "ada".into(),
        account: Some("physics".into()),
        figure: Some(figure),
    };
    Arc::new(Anomaly {
        job: Some(party(151)),
        place: Some("left".into()),
        nodes: vec!["n1".into()],
        measured: Time(3),
        ended,
        evidence: vec![figure],
        affected: vec![party(152)],
        neighbours: vec![party(153)],
        responses: vec![(Time(4), Deed::Avoided)],
        is_avoided: true,
        reclaim_at: Some(Time(5)),
        ..Anomaly::new(AnomalyKind::Straggler, Time(1), Time(2))
    })
}
