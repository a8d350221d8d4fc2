use duly_core::{Amounts, Extent, Limits, Name, Resource, ShareRow, Shares};
use serde_json::{Value as Json, json};

use crate::limits::resource_name;
use crate::report::engine::{Field, Value};
use crate::report::sacctmgr::{Counted, limit_text, shares_text};

pub struct Row {
    pub share: ShareRow,
    /// Only the root has none.
    pub parent: Option<Name>,
    pub indent: usize,
    pub total_usage: f64,
    pub limits: Limits,
    /// All that the cluster counts.
    pub resources: Vec<Resource>,
}

#[rustfmt::skip]
pub static FIELDS: &[Field<Row>] = &[
    Field::named("Account", -20, |row, _| Value::Typed((" ".repeat(row.indent) + &row.share.account).into())),
    Field::named("Cluster", 10, |_, context| Value::typed(context.cluster.as_deref())),
    Field::named("EffectvUsage", 13, |row, _| fraction(Some(row.share.effective_usage))),
    Field::named("FairShare", 10, |row, _| fraction(row.share.fair_share)),
    Field::named("GrpTRESMins", 30, |row, _| limit_text(&row.limits, Extent::Group, Counted::Minutes).into()),
    Field::named("GrpTRESRaw", 30, |row, _| row.list(&row.share.spent_minutes)),
    Field::blank("ID", 6),
    Field::named("LevelFS", 10, |row, _| fraction(row.level())),
    Field::named("NormShares", 11, |row, _| fraction(Some(row.share.normal_shares))),
    Field::named("NormUsage", 11, |row, _| fraction(row.normal_usage())),
    Field::blank("Partition", 12),
    Field::named("RawShares", 10, |row, _| Value::from(shares_text(row.share.shares)).when(row.parent.is_some())),
    Field::named("RawUsage", 11, |row, _| Value::number(row.share.usage as u64)),
    Field::named("TRESRunMins", 30, |row, _| row.list(&row.share.running_minutes)),
    Field::named("User", 10, |row, _| Value::typed(row.share.user.as_deref())),
];

fn fraction(number: Option<f64>) -> Value<'static> {
    number.map_or(Value::Omitted, |number| format!("{number:.6}").into())
}

impl Row {
    fn level(&self) -> Option<f64> {
        (self.parent.is_some() && self.share.shares != Shares::Parent).then_some(self.share.level)
    }

    fn normal_usage(&self) -> Option<f64> {
        let part = if self.total_usage > 0.0 { self.share.usage / self.total_usage } else { 0.0 };
        self.parent.is_some().then_some(part)
    }

    /// Programs read this list by position, so it has Slurm's resources that Duly does not count.
    fn list(&self, amounts: &Amounts) -> Value<'static> {
        let item = |resource: &Resource| {
            let uncounted = match resource {
                Resource::Memory => ",energy=0",
                Resource::Billing => ",fs/disk=0,vmem=0,pages=0",
                _ => "",
            };
            let amount = amounts.get(resource).unwrap_or(&0);
            format!("{}={amount}{uncounted}", resource_name(resource))
        };
        self.resources.iter().map(item).collect::<Vec<_>>().join(",").into()
    }

    /// An infinite level is `"inf"`, for which JSON has no number.
    pub fn json(&self, cluster: &str) -> Json {
        let share = &self.share;
        let amounts = |amounts: &Amounts| {
            Json::from_iter(amounts.iter().map(|(resource, it)| (resource_name(resource), *it)))
        };
        json!({
            "cluster": cluster,
            "account": *share.account,
            "user": share.user.as_deref(),
            "parent": self.parent.as_deref(),
            "shares": match share.shares {
                Shares::Count(count) => json!(count),
                Shares::Parent => json!("parent"),
            },
            "shares_normalized": share.normal_shares,
            "usage": share.usage,
            "usage_normalized": self.normal_usage(),
            "effective_usage": share.effective_usage,
            "level": self.level().map(|it| if it.is_finite() { json!(it) } else { json!("inf") }),
            "fair_share": share.fair_share,
            "spent_minutes": amounts(&share.spent_minutes),
            "running_minutes": amounts(&share.running_minutes),
        })
    }
}
