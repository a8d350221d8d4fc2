//! What a job asks for beyond its amounts, and what an attempt got of that.

use duly_core::{
    Checkpointing, Course, Dataset, DatasetUse, Flow, GpuShare, Name, Pace, Provenance, Wants,
};

use super::{Decoded, Wire};
use crate::pb;

record!(
    Wants,
    Wants {
        gpu_memory_mib,
        hardware,
        prefer,
        data,
        bandwidth,
        checkpointing,
        max_cost,
        seeks_cheapest,
        paces
    }
);
record!(Flow, Flow { channel, mib_per_s, is_inferred });
record!(Pace, Pace { hardware, run_s });
record!(Checkpointing, Checkpointing { signal } renamed { least_slice: least_slice_ms }
    required { course: "job's course" });
record!(Course, Course { whole, uncut, saves, has_lost_slice } renamed { saved: saved_ms });
record!(Dataset, Dataset { name, version, size_mib, nodes, held_in, only_in, transfer_mib_per_s });
record!(DatasetUse, DatasetUse { name, version, size_mib } renamed { transfer: transfer_ms });
record!(Provenance, Provenance { policy_version, hardware, datasets });
record!(GpuShare, GpuShare { shards, of, memory_mib });

impl Wire for (Option<Name>, u64) {
    type Message = pb::GpuMemory;

    fn to_wire(&self) -> pb::GpuMemory {
        pb::GpuMemory { kind: self.0.to_wire(), mib: self.1 }
    }

    fn from_wire(message: pb::GpuMemory) -> Decoded<Self> {
        Ok((message.kind.map(Into::into), message.mib))
    }
}
