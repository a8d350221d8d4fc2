//! Whether a policy's defaults name what the cluster has.

use super::{Policy, PolicyError, PolicyRule};
use crate::{Cluster, NORMAL_QOS, Name, Registry};

impl Policy {
    /// With any of these, it is not put in force on that cluster.
    pub fn mistakes(&self, cluster: &Cluster, registry: &Registry) -> Vec<PolicyError> {
        let mistakes = self.book.rules.iter().flat_map(|rule| rule.mistakes(cluster, registry));
        mistakes.collect()
    }
}

impl PolicyRule {
    fn mistakes(&self, cluster: &Cluster, registry: &Registry) -> Vec<PolicyError> {
        let Some(defaults) = &self.defaults else { return Vec::new() };
        let partitions = || cluster.partitions.iter().map(|it| &it.name);
        let partition = defaults.partition.as_ref().filter(|it| partitions().all(|n| **n != ***it));
        let account = defaults.account.as_ref().filter(|it| registry.lacks_account(it));
        let qos = defaults.qos.as_ref().filter(|it| registry.lacks_qos(it));
        let mistakes = [
            partition.map(|it| self.lacking("partition", it, partitions())),
            account.map(|it| self.lacking("account", it, registry.accounts.keys())),
            qos.map(|it| self.lacking("QOS", it, registry.qos.keys())),
        ];
        mistakes.into_iter().flatten().collect()
    }

    fn lacking<'a>(
        &self,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'a Name>,
    ) -> PolicyError {
        let nearest = known.min_by_key(|it| strsim::levenshtein(name, it));
        let hint = nearest.map(|it| format!("; the nearest is {it:?}")).unwrap_or_default();
        let message = format!(
            "rule {} gives the default {what} {name:?}, which this cluster lacks{hint}",
            self.name
        );
        PolicyError { offset: self.offset, message }
    }
}

/// Until a site has accounts or QOS of its own, any name is a label that a job may bear.
impl Registry {
    pub(crate) fn lacks_account(&self, name: &str) -> bool {
        let has = |name: &str| self.accounts.contains_key(name);
        self.accounts.len() > 1 && !has(name) && !has(&name.to_lowercase())
    }

    pub(crate) fn lacks_qos(&self, name: &str) -> bool {
        let has = |name: &str| self.qos.contains_key(name);
        let has_own = self.qos.iter().any(|(name, it)| **name != *NORMAL_QOS || it.has_terms());
        has_own && !has(name) && !has(&name.to_lowercase())
    }
}
