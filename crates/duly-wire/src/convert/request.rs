use duly_core::{
    Features, GresRequest, Limit, Memory, Name, Neighbours, Per, Request, Span, Switches,
};

use super::{Decoded, EMPTY, Wire, present};
use crate::{DecodeError, pb};

enumeration!(Per, Per, "unit of a resource request": Node, Task, Job);

record!(Request, Request {
    tasks, limit, cpus_per_task, tasks_per_node, min_nodes, max_nodes, exclusive, partitions, gres,
    features, required_nodes, excluded_nodes, cpus_per_gpu, licences, reservation, switches,
    threads_per_core, least_cpus, neighbours, wants
} renamed { least_limit: least_limit_ms } required { memory: "memory request" });
record!(GresRequest, GresRequest { name, kind, count, per });
record!(Switches, SwitchRequest { count } renamed { max_wait: max_wait_ms });

impl Wire for Neighbours {
    type Message = pb::Neighbours;

    fn to_wire(&self) -> pb::Neighbours {
        pb::Neighbours { near: self.near.to_wire(), apart_from: self.apart_from.to_wire() }
    }

    fn from_wire(message: pb::Neighbours) -> Decoded<Self> {
        let (near, apart_from) =
            (Wire::from_wire(message.near)?, Wire::from_wire(message.apart_from)?);
        Ok(Self { near, apart_from, is_exempt: false })
    }
}

impl Wire for Features {
    type Message = Vec<pb::FeatureList>;

    fn to_wire(&self) -> Self::Message {
        self.0.iter().map(|all| pb::FeatureList { names: all.to_wire() }).collect()
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        message.into_iter().map(|all| Wire::from_wire(all.names)).collect::<Decoded<_>>().map(Self)
    }
}

impl Wire for (Name, u64) {
    type Message = pb::LicenceRequest;

    fn to_wire(&self) -> pb::LicenceRequest {
        pb::LicenceRequest { name: self.0.to_wire(), count: self.1 }
    }

    fn from_wire(message: pb::LicenceRequest) -> Decoded<Self> {
        Ok((message.name.into(), message.count))
    }
}

impl Wire for Limit {
    type Message = pb::Limit;

    fn to_wire(&self) -> pb::Limit {
        let kind = match self {
            Self::Finite(span) => pb::limit::Kind::FiniteMs(span.0),
            Self::Unlimited => pb::limit::Kind::Unlimited(EMPTY),
        };
        pb::Limit { kind: Some(kind) }
    }

    fn from_wire(message: pb::Limit) -> Decoded<Self> {
        Ok(match present(message.kind, "time limit")? {
            pb::limit::Kind::FiniteMs(ms) => Self::Finite(Span(ms)),
            pb::limit::Kind::Unlimited(_) => Self::Unlimited,
        })
    }
}

impl Wire for Memory {
    type Message = pb::request::Memory;

    fn to_wire(&self) -> Self::Message {
        match *self {
            Self::Unspecified => Self::Message::Unspecified(EMPTY),
            Self::PerNode(mib) => Self::Message::PerNodeMib(mib),
            Self::PerCpu(mib) => Self::Message::PerCpuMib(mib),
            Self::PerGpu(mib) => Self::Message::PerGpuMib(mib),
            Self::All => Self::Message::All(EMPTY),
        }
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(match message {
            Self::Message::Unspecified(_) => Self::Unspecified,
            Self::Message::PerNodeMib(mib) => Self::PerNode(mib),
            Self::Message::PerCpuMib(mib) => Self::PerCpu(mib),
            Self::Message::PerGpuMib(mib) => Self::PerGpu(mib),
            Self::Message::All(_) => Self::All,
        })
    }
}

impl From<Memory> for pb::Memory {
    fn from(memory: Memory) -> Self {
        use pb::memory::Kind;
        let kind = match memory {
            Memory::Unspecified => Kind::Unspecified(EMPTY),
            Memory::PerNode(mib) => Kind::PerNodeMib(mib),
            Memory::PerCpu(mib) => Kind::PerCpuMib(mib),
            Memory::PerGpu(mib) => Kind::PerGpuMib(mib),
            Memory::All => Kind::All(EMPTY),
        };
        Self { kind: Some(kind) }
    }
}

impl TryFrom<pb::Memory> for Memory {
    type Error = DecodeError;

    fn try_from(message: pb::Memory) -> Decoded<Self> {
        use pb::memory::Kind;
        Ok(match present(message.kind, "amount of memory")? {
            Kind::Unspecified(_) => Self::Unspecified,
            Kind::PerNodeMib(mib) => Self::PerNode(mib),
            Kind::PerCpuMib(mib) => Self::PerCpu(mib),
            Kind::PerGpuMib(mib) => Self::PerGpu(mib),
            Kind::All(_) => Self::All,
        })
    }
}
