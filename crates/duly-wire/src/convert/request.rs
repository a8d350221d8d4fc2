use duly_core::{Features, GresRequest, Limit, Memory, Per, Request, Span};

use super::{Decoded, EMPTY, Wire, present};
use crate::pb;

enumeration!(Per, Per, "unit of a resource request": Node, Task, Job);

impl Wire for Request {
    type Message = pb::Request;

    fn to_wire(&self) -> pb::Request {
        let features = self.features.0.iter().map(|all| pb::FeatureList { names: all.to_wire() });
        pb::Request {
            tasks: self.tasks,
            limit: self.limit.to_wire(),
            cpus_per_task: self.cpus_per_task,
            tasks_per_node: self.tasks_per_node,
            min_nodes: self.min_nodes,
            max_nodes: self.max_nodes,
            memory: Some(self.memory.to_wire()),
            exclusive: self.exclusive,
            partitions: self.partitions.to_wire(),
            gres: self.gres.to_wire(),
            features: features.collect(),
            required_nodes: self.required_nodes.to_wire(),
            excluded_nodes: self.excluded_nodes.to_wire(),
        }
    }

    fn from_wire(message: pb::Request) -> Decoded<Self> {
        let features = message.features.into_iter().map(|all| Wire::from_wire(all.names));
        Ok(Self {
            tasks: message.tasks,
            limit: Wire::from_wire(message.limit)?,
            cpus_per_task: message.cpus_per_task,
            tasks_per_node: message.tasks_per_node,
            min_nodes: message.min_nodes,
            max_nodes: message.max_nodes,
            memory: Wire::required(message.memory, "memory request")?,
            exclusive: message.exclusive,
            partitions: Wire::from_wire(message.partitions)?,
            gres: Wire::from_wire(message.gres)?,
            features: Features(features.collect::<Decoded<_>>()?),
            required_nodes: Wire::from_wire(message.required_nodes)?,
            excluded_nodes: Wire::from_wire(message.excluded_nodes)?,
        })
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

impl Wire for GresRequest {
    type Message = pb::GresRequest;

    fn to_wire(&self) -> pb::GresRequest {
        pb::GresRequest {
            name: self.name.to_wire(),
            kind: self.kind.to_wire(),
            count: self.count,
            per: self.per.to_wire(),
        }
    }

    fn from_wire(message: pb::GresRequest) -> Decoded<Self> {
        Ok(Self {
            name: message.name.into(),
            kind: message.kind.map(Into::into),
            count: message.count,
            per: Wire::from_wire(message.per)?,
        })
    }
}
