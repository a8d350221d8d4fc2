use duly_core::{Breach, Extent, Holder, Measure, Name, Resource};

use super::{Decoded, EMPTY, Wire, present};
use crate::{DecodeError, pb};

enumeration!(Extent, Extent, "extent of a limit": Group, EachUser, EachAccount, EachJob);

record!(Breach, Breach { extent, limit, used, asked, waiting_helps }
    required { holder: "limit's holder", measure: "limit's measure" });

impl Wire for Resource {
    type Message = pb::Resource;

    fn to_wire(&self) -> pb::Resource {
        use pb::resource::Kind;
        let kind = match self {
            Self::Cpu => Kind::Cpu(EMPTY),
            Self::Memory => Kind::Memory(EMPTY),
            Self::Node => Kind::Node(EMPTY),
            Self::Billing => Kind::Billing(EMPTY),
            Self::Gres(name, kind) => {
                Kind::Gres(pb::Gres { name: name.to_wire(), kind: kind.to_wire() })
            }
            Self::Licence(name) => Kind::Licence(name.to_wire()),
        };
        pb::Resource { kind: Some(kind) }
    }

    fn from_wire(message: pb::Resource) -> Decoded<Self> {
        use pb::resource::Kind;
        Ok(match present(message.kind, "resource")? {
            Kind::Cpu(_) => Self::Cpu,
            Kind::Memory(_) => Self::Memory,
            Kind::Node(_) => Self::Node,
            Kind::Billing(_) => Self::Billing,
            Kind::Gres(pb::Gres { name, kind }) => Self::Gres(name.into(), kind.map(Into::into)),
            Kind::Licence(name) => Self::Licence(name.into()),
        })
    }
}

impl Wire for (Resource, u64) {
    type Message = pb::Amount;

    fn to_wire(&self) -> pb::Amount {
        pb::Amount { resource: Some(self.0.to_wire()), value: self.1 }
    }

    fn from_wire(message: pb::Amount) -> Decoded<Self> {
        Ok((Wire::required(message.resource, "resource")?, message.value))
    }
}

impl Wire for ((Extent, Measure), u64) {
    type Message = pb::UseLimit;

    fn to_wire(&self) -> pb::UseLimit {
        let ((extent, measure), value) = self;
        pb::UseLimit { extent: extent.to_wire(), measure: Some(measure.to_wire()), value: *value }
    }

    fn from_wire(pb::UseLimit { extent, measure, value }: pb::UseLimit) -> Decoded<Self> {
        Ok(((Wire::from_wire(extent)?, Wire::required(measure, "limit's measure")?), value))
    }
}

impl Wire for Measure {
    type Message = pb::Measure;

    fn to_wire(&self) -> pb::Measure {
        use pb::measure::Kind;
        let kind = match self {
            Self::RunningJobs => Kind::RunningJobs(EMPTY),
            Self::SubmittedJobs => Kind::SubmittedJobs(EMPTY),
            Self::WallMinutes => Kind::WallMinutes(EMPTY),
            Self::Amount(resource) => Kind::Amount(resource.to_wire()),
            Self::Minutes(resource) => Kind::Minutes(resource.to_wire()),
        };
        pb::Measure { kind: Some(kind) }
    }

    fn from_wire(message: pb::Measure) -> Decoded<Self> {
        use pb::measure::Kind;
        Ok(match present(message.kind, "limit's measure")? {
            Kind::RunningJobs(_) => Self::RunningJobs,
            Kind::SubmittedJobs(_) => Self::SubmittedJobs,
            Kind::WallMinutes(_) => Self::WallMinutes,
            Kind::Amount(resource) => Self::Amount(Wire::from_wire(resource)?),
            Kind::Minutes(resource) => Self::Minutes(Wire::from_wire(resource)?),
        })
    }
}

impl Wire for Holder {
    type Message = pb::Holder;

    fn to_wire(&self) -> pb::Holder {
        let (qos, account, user) = match self {
            Self::Account(account) => (None, Some(account), None),
            Self::Member { account, user } => (None, Some(account), Some(user)),
            Self::Qos(qos) => (Some(qos), None, None),
            Self::QosUser { qos, user } => (Some(qos), None, Some(user)),
            Self::QosAccount { qos, account } => (Some(qos), Some(account), None),
            Self::Rule(_) => (None, None, None),
            Self::RuleUser { user, .. } => (None, None, Some(user)),
            Self::RuleAccount { account, .. } => (None, Some(account), None),
        };
        let [qos, account, user] = [qos, account, user].map(|name| name.map(Name::to_wire));
        pb::Holder { qos, account, user, rule: self.rule().map(Name::to_wire) }
    }

    fn from_wire(pb::Holder { qos, account, user, rule }: pb::Holder) -> Decoded<Self> {
        Ok(match [rule, qos, account, user].map(|name| name.map(Name::from)) {
            [None, None, Some(account), None] => Self::Account(account),
            [None, None, Some(account), Some(user)] => Self::Member { account, user },
            [None, Some(qos), None, None] => Self::Qos(qos),
            [None, Some(qos), None, Some(user)] => Self::QosUser { qos, user },
            [None, Some(qos), Some(account), None] => Self::QosAccount { qos, account },
            [Some(rule), None, None, None] => Self::Rule(rule),
            [Some(rule), None, None, Some(user)] => Self::RuleUser { rule, user },
            [Some(rule), None, Some(account), None] => Self::RuleAccount { rule, account },
            _ => return Err(DecodeError("a limit's holder is of an unknown kind".into())),
        })
    }
}
