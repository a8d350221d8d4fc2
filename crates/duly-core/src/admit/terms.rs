//! Whose a job is, and where it is let in: its account, its QOS, its partitions and its limits.

use super::names::unknown;
use crate::shape::Shape;
use crate::site::Site;
use crate::{
    Breach, Extent, JobSpec, Limit, MAX_LIMIT, Measure, NORMAL_QOS, Name, Partition,
    PartitionState, ROOT_ACCOUNT, Refusal, RefusalKind, Request, Span, State,
};

/// Until a site has accounts or QOS of its own, or enforces them, any name is only a label.
pub(super) fn settle_account_and_qos(spec: &mut JobSpec, site: &Site) -> Result<(), Refusal> {
    if !site.keeps_books {
        return Ok(());
    }
    let (registry, accounting, user) =
        (&site.registry, site.cluster.settings.accounting, &spec.owner.name);
    let own_accounts =
        || registry.members.keys().filter(|(_, member)| member == user).map(|(account, _)| account);
    match_case(&mut spec.account, |name| registry.accounts.contains_key(name));
    match_case(&mut spec.qos, |name| registry.qos.contains_key(name));
    if spec.account.is_none() {
        spec.account = registry.users.get(user).or_else(|| own_accounts().next()).cloned();
    }
    let account = spec.named_account();
    let has_accounts = registry.accounts.len() > 1 || accounting.requires_membership;
    if has_accounts && !registry.accounts.contains_key(&account) {
        return Err(unknown(
            RefusalKind::UnknownAccount,
            "account",
            &account,
            registry.accounts.keys(),
        ));
    }
    let is_root_at_home = spec.owner.uid.0 == 0 && *account == *ROOT_ACCOUNT;
    let is_member = registry.members.contains_key(&(account.clone(), user.clone()));
    if accounting.requires_membership && !is_member && !is_root_at_home {
        let message = match own_accounts().next() {
            Some(own) => {
                format!("user {user} is not a member of account {account}, but is of {own}")
            }
            None => format!("user {user} is not a member of any account"),
        };
        return Err(Refusal::new(RefusalKind::UnknownAccount, message));
    }

    let granted = registry.terms_of(&account, user).find_map(|terms| terms.qos.as_ref());
    let is_granted = |name: &str| granted.is_some_and(|granted| granted.contains(name));
    if spec.qos.is_none() {
        let default =
            registry.terms_of(&account, user).find_map(|terms| terms.default_qos.as_ref());
        let default = default.filter(|name| registry.qos.contains_key(*name) && is_granted(name));
        let fallback = granted.and_then(|it| {
            it.get(NORMAL_QOS).or(it.iter().find(|it| registry.qos.contains_key(*it)))
        });
        spec.qos = default.or(fallback).cloned();
    }
    let Some(qos) = &spec.qos else { return Ok(()) };
    // A label must be no way around what a site has set on `normal`.
    let has_qos = registry.qos.iter().any(|(name, it)| **name != *NORMAL_QOS || it.has_terms());
    if (has_qos || accounting.requires_granted_qos) && !registry.qos.contains_key(qos) {
        return Err(unknown(RefusalKind::UnknownQos, "QOS", qos, registry.qos.keys()));
    }
    if accounting.requires_granted_qos && !is_granted(qos) {
        let names: Vec<_> = granted.into_iter().flatten().map(|name| &**name).collect();
        let message = format!(
            "user {user} in account {account} may not use QOS {qos}, only: {}",
            names.join(", ")
        );
        return Err(Refusal::new(RefusalKind::UnknownQos, message));
    }
    Ok(())
}

/// Accounts and QOS are kept in lower case, and users often know them in capitals.
fn match_case(name: &mut Option<Name>, is_known: impl Fn(&Name) -> bool) {
    if let Some(name) = name.as_mut().filter(|name| !is_known(name)) {
        let lower = Name::from(name.to_lowercase());
        if is_known(&lower) {
            *name = lower;
        }
    }
}

fn is_listed(site: &Site, spec: &JobSpec, accounts: &[Name]) -> bool {
    let account = spec.named_account();
    accounts.contains(&account)
        || site.registry.lineage(&account).any(|(name, _)| accounts.contains(name))
}

fn check_access(
    site: &Site,
    partition: &Partition,
    spec: &JobSpec,
    groups: &[Name],
) -> Result<(), Refusal> {
    let (access, name) = (&partition.access, &partition.name);
    let refuse = |kind, what: &str, who: &str, allowed: &[Name]| {
        let others = if allowed.is_empty() {
            String::new()
        } else {
            format!("; it admits {}", allowed.join(", "))
        };
        Err(Refusal::new(kind, format!("partition {name} does not admit {what} {who}{others}")))
    };
    let qos = spec.qos.clone().unwrap_or_else(|| NORMAL_QOS.into());
    let is_in_group = access.allowed_groups.iter().any(|group| groups.contains(group));
    if matches!(partition.state, PartitionState::Draining | PartitionState::Inactive) {
        Err(Refusal::new(
            RefusalKind::PartitionClosed,
            format!("partition {name} accepts no jobs now"),
        ))
    } else if !access.allowed_groups.is_empty() && !is_in_group && spec.owner.uid.0 != 0 {
        refuse(
            RefusalKind::GroupDenied,
            "the groups of user",
            &spec.owner.name,
            &access.allowed_groups,
        )
    } else if (!access.allowed_accounts.is_empty()
        && !is_listed(site, spec, &access.allowed_accounts))
        || (!access.denied_accounts.is_empty() && is_listed(site, spec, &access.denied_accounts))
    {
        refuse(
            RefusalKind::AccountDenied,
            "account",
            &spec.named_account(),
            &access.allowed_accounts,
        )
    } else if (!access.allowed_qos.is_empty() && !access.allowed_qos.contains(&qos))
        || access.denied_qos.contains(&qos)
    {
        refuse(RefusalKind::QosDenied, "QOS", &qos, &access.allowed_qos)
    } else {
        Ok(())
    }
}

/// Keeps the partitions that admit the job. It is refused if none does.
pub(super) fn keep_open_partitions(
    request: &mut Request,
    spec: &JobSpec,
    groups: &[Name],
    site: &Site,
) -> Result<(), Refusal> {
    let mut first_refusal = None;
    request.partitions.retain(|name| {
        let partition = site.partition_id(name).map(|id| site.partition(id));
        let is_plain = |it: &&Partition| it.state == PartitionState::Up && it.access.admits_all();
        let refusal = partition
            .filter(|it| !is_plain(it))
            .and_then(|it| check_access(site, it, spec, groups).err());
        refusal.map(|refusal| first_refusal.get_or_insert(refusal)).is_none()
    });
    first_refusal.filter(|_| request.partitions.is_empty()).map_or(Ok(()), Err)
}

pub(super) fn check_reservation(
    request: &Request,
    spec: &JobSpec,
    site: &Site,
) -> Result<(), Refusal> {
    let Some(name) = &request.reservation else { return Ok(()) };
    let all = &site.calendar.reservations;
    let Some(reservation) = all.iter().find(|it| it.name == *name) else {
        return Err(unknown(
            RefusalKind::UnknownReservation,
            "reservation",
            name,
            all.iter().map(|it| &it.name),
        ));
    };
    let has_user = reservation.users.is_empty() || reservation.users.contains(&spec.owner.name);
    if has_user && (reservation.accounts.is_empty() || is_listed(site, spec, &reservation.accounts))
    {
        return Ok(());
    }
    let (what, allowed) =
        if has_user { ("accounts", &reservation.accounts) } else { ("users", &reservation.users) };
    let message = format!("reservation {name} is for the {what} {}", allowed.join(", "));
    Err(Refusal::new(RefusalKind::ReservationDenied, message))
}

/// The longest limit that the job's account and QOS allow.
pub(super) fn longest_limit(request: &Request, spec: &JobSpec, site: &Site) -> Limit {
    let rules = site.grant(spec, &request.partitions).map(|grant| grant.rules).unwrap_or_default();
    let walls = rules
        .iter()
        .filter(|it| (it.extent, &it.measure) == (Extent::EachJob, &Measure::WallMinutes));
    let spans = walls.filter_map(|rule| Some(Span::minutes(rule.limit.try_into().ok()?)));
    spans
        .filter(|span| Span::ZERO < *span && *span <= MAX_LIMIT)
        .min()
        .map_or(Limit::Unlimited, Limit::Finite)
}

pub(super) fn over_limit(breach: Breach) -> Refusal {
    let message = breach.to_string();
    Refusal { breach: Some(Box::new(breach)), ..Refusal::new(RefusalKind::OverLimit, message) }
}

pub(super) fn check_submitted(state: &State, shape: &Shape, count: u64) -> Result<(), Refusal> {
    let site = &state.site;
    let partitions = shape
        .request
        .partitions
        .iter()
        .filter(|_| shape.has_limits())
        .filter_map(|it| site.partition_id(it));
    let mut askings =
        partitions.filter_map(|partition| shape.asking(site, partition, &shape.amounts));
    askings
        .find_map(|it| it.breach_on_submitting(&state.books, count))
        .map_or(Ok(()), |it| Err(over_limit(it)))
}
