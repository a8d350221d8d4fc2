use duly_core::{Amendment, Change, Limit, Policy, Receipt, Refusal, Span};

use super::{Decoded, Wire, present};
use crate::bounds::{self, MAX_POLICY_BYTES};
use crate::pb::{self, change::Kind, change_reply::Answer};
use crate::{DecodeError, Violation};

record!(Violation, Violation { entry, rule, message });

impl Wire for Change {
    type Message = pb::Change;

    fn to_wire(&self) -> pb::Change {
        let kind = match self {
            Self::Configure { cluster, policy } => Kind::Configure(Box::new(pb::Cluster {
                policy_text: policy.text.to_wire(),
                ..cluster.to_wire()
            })),
            Self::Rearrange(cluster) => Kind::Rearrange(Box::new(cluster.to_wire())),
            Self::Steer(steer) => Kind::Steer(steer.to_wire()),
            Self::Registry { version, edits } => {
                Kind::Registry(pb::Edits { version: *version, edits: edits.to_wire() })
            }
            Self::Reserve { reservation, node_count, features, is_new } => {
                Kind::Reserve(pb::Reserve {
                    reservation: Some(reservation.to_wire()),
                    node_count: *node_count,
                    features: features.to_wire(),
                    is_new: *is_new,
                })
            }
            Self::Unreserve(name) => Kind::Unreserve(name.to_wire()),
            Self::CloseNodes { nodes, kind, reason } => Kind::CloseNodes(pb::CloseNodes {
                nodes: nodes.to_wire(),
                kind: kind.to_wire(),
                reason: reason.to_wire(),
            }),
            Self::OpenNodes(nodes) => Kind::OpenNodes(pb::NodeList { names: nodes.to_wire() }),
            Self::Promise(asks) => Kind::Promise(pb::JobAsks { asks: asks.to_wire() }),
            Self::SetLimit { job, limit } => Kind::SetLimit(pb::SetLimit {
                job: job.0,
                limit_ms: match limit {
                    Limit::Finite(limit) => Some(limit.0),
                    Limit::Unlimited => None,
                },
            }),
            Self::Amend(amendment) => Kind::Amend(Box::new(amendment.to_wire())),
            Self::Forced(change) => Kind::Forced(Box::new(change.to_wire())),
        };
        pb::Change { kind: Some(kind) }
    }

    fn from_wire(message: pb::Change) -> Decoded<Self> {
        Ok(match present(message.kind, "change")? {
            Kind::Configure(cluster) => Self::Configure {
                policy: Box::new(policy(&cluster.policy_text)?),
                cluster: Wire::from_wire(*cluster)?,
            },
            Kind::Rearrange(cluster) => Self::Rearrange(Wire::from_wire(*cluster)?),
            Kind::Steer(steer) => Self::Steer(Wire::from_wire(steer)?),
            Kind::Registry(pb::Edits { version, edits }) => {
                Self::Registry { version, edits: Wire::from_wire(edits)? }
            }
            Kind::Reserve(reserve) => Self::Reserve {
                reservation: Wire::required(reserve.reservation, "reservation")?,
                node_count: reserve.node_count,
                features: Wire::from_wire(reserve.features)?,
                is_new: reserve.is_new,
            },
            Kind::Unreserve(name) => Self::Unreserve(name.into()),
            Kind::CloseNodes(close) => Self::CloseNodes {
                nodes: Wire::from_wire(close.nodes)?,
                kind: Wire::from_wire(close.kind)?,
                reason: close.reason.into(),
            },
            Kind::OpenNodes(nodes) => Self::OpenNodes(Wire::from_wire(nodes.names)?),
            Kind::Promise(it) => Self::Promise(Wire::from_wire(it.asks)?),
            Kind::SetLimit(it) => Self::SetLimit {
                job: Wire::from_wire(it.job)?,
                limit: it.limit_ms.map_or(Limit::Unlimited, |ms| Limit::Finite(Span(ms))),
            },
            Kind::Amend(amendment) => Self::Amend(Wire::from_wire(*amendment)?),
            Kind::Forced(change) => Self::Forced(Wire::from_wire(*change)?),
        })
    }
}

impl Wire for Amendment {
    type Message = pb::Amendment;

    fn to_wire(&self) -> pb::Amendment {
        pb::Amendment {
            job: self.job.0,
            tasks: self.tasks.to_wire(),
            old_spec: Some(self.old_spec.to_wire()),
            old_request: Some(self.old_request.to_wire()),
            spec: Some(self.spec.to_wire()),
            request: Some(self.request.to_wire()),
            dependency: self.dependency.to_wire(),
            throttle: self.throttle,
        }
    }

    fn from_wire(message: pb::Amendment) -> Decoded<Self> {
        Ok(Self {
            job: Wire::from_wire(message.job)?,
            tasks: Wire::from_wire(message.tasks)?,
            old_spec: Wire::required(message.old_spec, "job's old description")?,
            old_request: Wire::required(message.old_request, "job's old request")?,
            spec: Wire::required(message.spec, "job's description")?,
            request: Wire::required(message.request, "job's request")?,
            dependency: Wire::from_wire(message.dependency)?,
            throttle: message.throttle,
            groups: Vec::new(),
            past: Vec::new(),
        })
    }
}

pub(super) fn policy(text: &str) -> Decoded<Policy> {
    bounds::check("policy", text.len(), MAX_POLICY_BYTES)?;
    Policy::parse(text).map_err(|cause| DecodeError(format!("the policy is not valid: {cause}")))
}

impl Wire for Result<Receipt, Refusal> {
    type Message = pb::ChangeReply;

    fn to_wire(&self) -> pb::ChangeReply {
        let answer = match self {
            Ok(receipt) => Answer::Receipt(receipt.to_wire()),
            Err(refusal) => Answer::Refusal(refusal.to_wire()),
        };
        pb::ChangeReply { answer: Some(answer) }
    }

    fn from_wire(message: pb::ChangeReply) -> Decoded<Self> {
        Ok(match present(message.answer, "answer to the change")? {
            Answer::Receipt(receipt) => Ok(Wire::from_wire(receipt)?),
            Answer::Refusal(refusal) => Err(Wire::from_wire(refusal)?),
        })
    }
}
