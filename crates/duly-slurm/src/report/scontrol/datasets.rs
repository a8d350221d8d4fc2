//! `scontrol show data`.

use duly_core::{ClusterView, Dataset, Name, Private};
use serde_json::{Value as Json, json};

use crate::report::engine::Line::Pairs;
use crate::report::engine::{Record, Value};
use crate::syntax::{fold_hosts, size_text};

pub struct DatasetRow {
    dataset: Dataset,
    /// All that hold it, by name or by zone. `None` for a caller from whom nodes are kept.
    holders: Option<String>,
}

#[rustfmt::skip]
pub static DATASET: Record<DatasetRow> = Record {
    lines: &[
        Pairs(&[
            ("DatasetName", |row, _| (*row.dataset.name).into()),
            ("Version", |row, _| Value::typed(row.dataset.version.as_deref())),
            ("Size", |row, _| size_text(row.dataset.size_mib).into()),
        ]),
        Pairs(&[
            ("Nodes", |row, _| row.holders.clone().map_or(Value::Omitted, Value::text_or_null)),
            ("HeldIn", |row, _| Value::text_or_null(row.dataset.held_in.join(","))),
            ("OnlyIn", |row, _| Value::text_or_null(row.dataset.only_in.join(","))),
        ]),
        Pairs(&[
            ("Transfer", |row, _| size_text(row.dataset.transfer_mib_per_s).into()),
            ("TransferTime", |row, _| row.dataset.transfer_time().into()),
        ]),
    ],
    endings: ("\n\n", "\n"),
};

pub fn rows(view: &ClusterView, name: Option<&str>) -> Vec<DatasetRow> {
    let holders = |dataset: &Dataset| {
        let named: std::collections::BTreeSet<_> = dataset.nodes.iter().collect();
        let holding = view.cluster.nodes.iter().filter(|node| {
            named.contains(&node.name) || node.zones.iter().any(|it| dataset.held_in.contains(it))
        });
        fold_hosts(holding.map(|node| &node.name))
    };
    let shows_nodes = !view.concealed.contains(&Private::Nodes);
    let chosen =
        view.cluster.datasets.iter().filter(|it| name.is_none_or(|name| *it.name == *name));
    chosen
        .map(|it| DatasetRow { dataset: it.clone(), holders: shows_nodes.then(|| holders(it)) })
        .collect()
}

impl DatasetRow {
    pub fn json(&self) -> Json {
        let list = |names: &[Name]| Json::from_iter(names.iter().map(|name| &**name));
        let dataset = &self.dataset;
        json!({
            "name": *dataset.name,
            "version": dataset.version.as_deref(),
            "size_mb": dataset.size_mib,
            "nodes": self.holders,
            "held_in": list(&dataset.held_in),
            "only_in": list(&dataset.only_in),
            "transfer_mb_per_s": dataset.transfer_mib_per_s,
            "transfer_seconds": dataset.transfer_time().as_seconds(),
        })
    }
}
