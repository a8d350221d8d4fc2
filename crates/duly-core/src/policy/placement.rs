//! What a rule says of the company that its jobs keep, on a node and on a GPU.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::PolicyRule;
use super::profile::{Field, Profile};
use crate::{Bond, BondKind, Circle, Cluster, Name, Node, Treatment};

/// Which of a rule's jobs are one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Group {
    /// Those of one user.
    User,
    /// Those of one account.
    Account,
    /// Those of one user that have one name.
    Name,
    /// All of them.
    Rule,
}

/// The same, or each job by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Solitude {
    Job,
    User,
    Account,
    Name,
    Rule,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GpuSharing {
    /// Whose jobs may be on one GPU with it. Of several rules, the strictest holds.
    with: Option<Circle>,
    /// A job that asks for one GPU gets this many shards of one instead, if some node has such.
    shards: Option<NonZeroU32>,
}

impl Group {
    fn of(self, job: &Profile) -> Name {
        let text = |field| job.names(field).concat();
        match self {
            Self::User => format!("user {}", text(Field::User)),
            Self::Account => format!("account {}", text(Field::Account)),
            Self::Name => format!("user {}, name {}", text(Field::User), text(Field::Name)),
            Self::Rule => "all".to_owned(),
        }
        .into()
    }
}

impl Solitude {
    fn group(self) -> Option<Group> {
        match self {
            Self::Job => None,
            Self::User => Some(Group::User),
            Self::Account => Some(Group::Account),
            Self::Name => Some(Group::Name),
            Self::Rule => Some(Group::Rule),
        }
    }
}

impl PolicyRule {
    /// Whether it can keep a job off a node.
    pub fn keeps_apart(&self) -> bool {
        self.apart.is_some() || self.alone.is_some()
    }

    pub(super) fn check_placement(&self) -> Result<(), (&'static str, &'static str)> {
        match &self.gpu_sharing {
            _ if self.together.is_some() && self.together == self.apart => {
                Err(("apart", "it keeps the same jobs together and apart"))
            }
            Some(GpuSharing { with: None, shards: None }) => {
                Err(("gpu_sharing", "its gpu_sharing needs with, shards or both"))
            }
            _ => Ok(()),
        }
    }

    /// What restricts a job holds even where an expression failed, and so the rule does not `hold`.
    pub(super) fn place(&self, job: &Profile, holds: bool, treatment: &mut Treatment) {
        let groups = [
            (BondKind::Together, self.together.filter(|_| holds).map(Some)),
            (BondKind::Apart, self.apart.map(Some)),
            (BondKind::Alone, self.alone.map(Solitude::group)),
        ];
        treatment.bonds.extend(groups.into_iter().filter_map(|(kind, group)| {
            Some(Bond { kind, group: group?.map(|it| it.of(job)), rule: self.name.clone() })
        }));
        if let Some(GpuSharing { with, shards }) = self.gpu_sharing {
            treatment.shares_gpu_with = treatment.shares_gpu_with.min(with.unwrap_or_default());
            treatment.shards = shards.filter(|_| holds).map(u32::from).or(treatment.shards);
        }
    }

    /// For a rule that speaks of shards which the cluster does not have.
    pub(super) fn lacks_shards(&self, cluster: &Cluster) -> Option<String> {
        let wanted = self.gpu_sharing.as_ref()?.shards.map_or(1, u32::from);
        match cluster.nodes.iter().flat_map(Node::shardings).map(|it| it.each).max() {
            None => Some("shares GPUs, and no node of this cluster declares shards".to_owned()),
            Some(most) => (most < wanted.into())
                .then(|| format!("gives {wanted} shards, and no GPU here has over {most}")),
        }
    }
}
