//! What each group is due.

use std::collections::BTreeMap;

use duly_core::{Name, Registry, Shares};

use super::Grouping;

/// A step down the tree of accounts: to one beneath it, or to a group's own jobs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Branch<'a> {
    Account(&'a Name),
    Jobs(&'a Name),
}

/// Each one's part, where only `groups` compete. Only accounts have shares, so others are due alike.
pub(super) fn dues(registry: &Registry, by: Grouping, groups: &[&Name]) -> Vec<f64> {
    if by != Grouping::Account {
        return vec![1.0 / groups.len() as f64; groups.len()];
    }
    let paths: Vec<_> = groups.iter().map(|name| path(registry, name)).collect();
    let mut siblings = BTreeMap::<&Name, BTreeMap<Branch, f64>>::new();
    for (parent, branch, shares) in paths.iter().flatten() {
        siblings.entry(parent).or_default().insert(*branch, *shares);
    }
    let totals: BTreeMap<_, f64> =
        siblings.iter().map(|(parent, all)| (*parent, all.values().sum())).collect();
    let part = |(parent, _, shares): &(&Name, Branch, f64)| shares / totals[parent].max(1.0);
    paths.iter().map(|path| path.iter().map(part).product()).collect()
}

/// From its own jobs up to the root: each step's parent, and its shares among its siblings.
fn path<'a>(registry: &'a Registry, account: &'a Name) -> Vec<(&'a Name, Branch<'a>, f64)> {
    let count =
        |shares| if let Shares::Count(count) = shares { Some(f64::from(count)) } else { None };
    let members = registry.members.range((account.clone(), Name::default())..);
    let members = members.take_while(|((of, _), _)| of == account);
    let of_members: f64 = members.filter_map(|(_, terms)| count(terms.shares)).sum();
    let (mut steps, mut below) = (Vec::new(), (Branch::Jobs(account), of_members.max(1.0)));
    for (name, above) in registry.lineage(account) {
        // One with no shares of its own leaves what is beneath it among its siblings.
        let shares = count(above.terms.shares).or(above.parent.is_none().then_some(1.0));
        if let Some(shares) = shares {
            steps.push((name, below.0, below.1));
            below = (Branch::Account(name), shares);
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use duly_core::{Account, Edit, Terms};

    use super::*;

    #[test]
    fn shares_go_down_the_tree_among_those_who_compete() {
        let accounts = [
            ("science", "root", Shares::Count(3)),
            ("arts", "root", Shares::Count(1)),
            ("asleep", "root", Shares::Count(100)),
            ("wing", "science", Shares::Parent),
            ("physics", "wing", Shares::Count(2)),
            ("biology", "science", Shares::Count(1)),
        ];
        let edits = accounts.map(|(name, parent, shares)| {
            let terms = Terms { shares, ..Terms::default() };
            let account = Account { parent: Some(parent.into()), terms, ..Account::default() };
            Edit::Account(name.into(), Some(account))
        });
        let registry = Registry::default().edited(&edits);
        let names = ["physics", "biology", "arts"].map(Name::from);
        assert_eq!(dues(&registry, Grouping::Account, &names.each_ref()), [0.5, 0.25, 0.25]);
        assert_eq!(dues(&registry, Grouping::User, &names.each_ref()), [1.0 / 3.0; 3]);
    }
}
