//! Amounts of resources, and limits on them.

use duly_core::{Amounts, Limits, Measure, Resource};

use super::Sharing;
use super::field::{required, text, unknown};
use crate::error::Fallible;

message!(ResourceRecord {
    1 => code: u32 [uint32],
    2 => name: String [string],
    3 => kind: Option<String> [string, optional],
});

message!(
    /// Or a weight.
    AmountRecord {
        1 => resource: Option<ResourceRecord> [message, optional],
        2 => value: u64 [uint64],
    }
);

message!(UseLimitRecord {
    1 => extent: u32 [uint32],
    2 => measure: u32 [uint32],
    3 => resource: Option<ResourceRecord> [message, optional],
    4 => value: u64 [uint64],
});

codes!(extent_code, load_extent, Extent {
    1 => Group,
    2 => EachUser,
    3 => EachAccount,
    4 => EachJob,
});

impl From<&Resource> for ResourceRecord {
    fn from(resource: &Resource) -> Self {
        let (code, name, kind) = match resource {
            Resource::Cpu => (1, None, None),
            Resource::Memory => (2, None, None),
            Resource::Node => (3, None, None),
            Resource::Billing => (4, None, None),
            Resource::Gres(name, kind) => (5, Some(name), kind.as_ref()),
            Resource::Licence(name) => (6, Some(name), None),
        };
        Self { code, name: name.map(text).unwrap_or_default(), kind: kind.map(text) }
    }
}

pub(super) fn load_resource(
    record: Option<ResourceRecord>,
    sharing: &mut Sharing,
) -> Fallible<Resource> {
    let ResourceRecord { code, name, kind } = required(record, "resource")?;
    Ok(match code {
        1 => Resource::Cpu,
        2 => Resource::Memory,
        3 => Resource::Node,
        4 => Resource::Billing,
        5 => Resource::Gres(sharing.name(&name), sharing.optional(kind)),
        6 => Resource::Licence(sharing.name(&name)),
        code => return Err(unknown("resource", code)),
    })
}

pub(super) fn amount_records(amounts: &Amounts) -> Vec<AmountRecord> {
    amounts
        .iter()
        .map(|(resource, &value)| AmountRecord { resource: Some(resource.into()), value })
        .collect()
}

pub(super) fn load_amounts(records: Vec<AmountRecord>, sharing: &mut Sharing) -> Fallible<Amounts> {
    records.into_iter().map(|it| Ok((load_resource(it.resource, sharing)?, it.value))).collect()
}

pub(super) fn limit_records(limits: &Limits) -> Vec<UseLimitRecord> {
    let records = limits.iter().map(|((extent, measure), &value)| {
        let (measure, resource) = match measure {
            Measure::RunningJobs => (1, None),
            Measure::SubmittedJobs => (2, None),
            Measure::WallMinutes => (3, None),
            Measure::Amount(resource) => (4, Some(resource.into())),
            Measure::Minutes(resource) => (5, Some(resource.into())),
        };
        UseLimitRecord { extent: extent_code(*extent), measure, resource, value }
    });
    records.collect()
}

pub(super) fn load_limits(records: Vec<UseLimitRecord>, sharing: &mut Sharing) -> Fallible<Limits> {
    let limits = records.into_iter().map(|limit| {
        let measure = match limit.measure {
            1 => Measure::RunningJobs,
            2 => Measure::SubmittedJobs,
            3 => Measure::WallMinutes,
            4 => Measure::Amount(load_resource(limit.resource, sharing)?),
            5 => Measure::Minutes(load_resource(limit.resource, sharing)?),
            code => return Err(unknown("measure", code)),
        };
        Ok(((load_extent(limit.extent)?, measure), limit.value))
    });
    limits.collect()
}
