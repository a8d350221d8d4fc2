//! What a script asks for beyond its amounts, as it travels.

use duly_core::{Checkpointing, Features, Flow, Money, Span, Wants};
use serde::{Deserialize, Serialize};

use super::draft::{names, strings};

/// Only what a submitter can say. Admission fills in the rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct DraftWants {
    gpu_memory_mib: Option<u64>,
    hardware: Vec<String>,
    prefer: Vec<Vec<String>>,
    data: Vec<String>,
    bandwidth: Vec<(String, u64)>,
    is_checkpointable: bool,
    least_slice_ms: Option<i64>,
    max_cost: Option<u64>,
    /// It is not among the wants that are tried, as the deadline that it needs does not travel.
    pub seeks_cheapest: bool,
}

impl DraftWants {
    pub fn new(wants: &Wants) -> Self {
        let said = wants.bandwidth.iter().filter(|flow| !flow.is_inferred);
        Self {
            gpu_memory_mib: wants.gpu_memory_mib,
            hardware: strings(&wants.hardware),
            prefer: wants.prefer.0.iter().map(|all| strings(all)).collect(),
            data: strings(&wants.data),
            bandwidth: said.map(|flow| (flow.channel.to_string(), flow.mib_per_s)).collect(),
            is_checkpointable: wants.checkpointing.is_some(),
            least_slice_ms: wants.checkpointing.and_then(|it| it.least_slice).map(|it| it.0),
            max_cost: wants.max_cost.map(|it| it.0),
            seeks_cheapest: wants.seeks_cheapest,
        }
    }

    pub fn wants(&self) -> Option<Box<Wants>> {
        let flow = |(channel, mib_per_s): &(String, u64)| Flow {
            channel: channel.as_str().into(),
            mib_per_s: *mib_per_s,
            is_inferred: false,
        };
        let terms = Checkpointing::new(self.least_slice_ms.map(Span));
        let wants = Wants {
            gpu_memory_mib: self.gpu_memory_mib,
            hardware: names(&self.hardware),
            prefer: Features(self.prefer.iter().map(|all| names(all)).collect()),
            data: names(&self.data),
            bandwidth: self.bandwidth.iter().map(flow).collect(),
            checkpointing: self.is_checkpointable.then_some(terms),
            max_cost: self.max_cost.map(Money),
            seeks_cheapest: false,
            paces: Vec::new(),
        };
        (wants != *Wants::NONE).then(|| Box::new(wants))
    }
}
