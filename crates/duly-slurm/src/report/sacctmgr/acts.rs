//! A command's facts in words, as `sacctmgr show transactions` has them.

use std::collections::BTreeMap;

use duly_core::{
    Account, Caller, ClosureKind, Cluster, Edit, Fact, Job, JobId, Limit, NodeId, PolicyEvent,
    Registry, Reservation, State, StopCause,
};

use super::fields::{joined, level_name};
use super::file::{qos_keys, term_keys};
use crate::report::engine::clock;
use crate::syntax::fold_hosts;

/// A command that does more gets one last record for the rest.
const MOST_ACTS: usize = 10_000;

/// An action, its subject and its info.
type Words = (String, String, String);

/// The records of what is administrative in the facts, which `state` has yet to take. What people
/// do to their own jobs, with no use of a role, is not.
pub fn acts_in(state: &State, caller: &Caller, facts: &[Fact]) -> Vec<Fact> {
    let mut acts = Vec::new();
    let (mut of_nodes, mut of_jobs) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    let mut sources = BTreeMap::new();
    let mut of_node = |action, info: &str, node: &NodeId| {
        let name = state.cluster().nodes.get(node.index()).map(|it| &it.name);
        of_nodes.entry((action, info.to_owned())).or_default().extend(name);
    };
    for fact in facts {
        match fact {
            Fact::NodeClosed { node, closure } => {
                let is_down = closure.kind == ClosureKind::Down;
                of_node(if is_down { "Down Nodes" } else { "Drain Nodes" }, &closure.reason, node)
            }
            Fact::NodeOpened { node, .. } => of_node("Resume Nodes", "", node),
            Fact::RegistryEdited { edits, .. } => {
                acts.extend(edits.iter().map(|edit| of_edit(state.registry(), edit)))
            }
            Fact::TasksSplit { from, job, .. } => _ = sources.insert(*job, *from),
            _ => acts.extend(of_site(state, fact)),
        }
        let record = |id: &JobId| state.job(*sources.get(id).unwrap_or(id));
        if let Some((id, action, info)) = of_job(caller, fact, record) {
            of_jobs.entry((action, info)).or_default().push(id);
        }
    }
    let nodes = of_nodes.into_iter().map(|(words, nodes)| (words, fold_hosts(nodes)));
    let jobs = of_jobs.into_iter().map(|(words, jobs)| (words, joined(jobs)));
    acts.extend(nodes.chain(jobs).map(|((action, info), all)| (action.to_owned(), all, info)));
    if acts.len() > MOST_ACTS {
        let rest = acts.drain(MOST_ACTS..).count();
        acts.push(("More".to_owned(), String::new(), format!("{rest} more changes")));
    }
    let record = |(action, subject, info): Words| caller.act(&action, &subject, &info);
    acts.into_iter().map(|words| Fact::Acted(Box::new(record(words)))).collect()
}

fn of_job<'a>(
    caller: &Caller,
    fact: &Fact,
    record: impl Fn(&JobId) -> Option<&'a Job>,
) -> Option<(JobId, &'static str, String)> {
    let plain = |job: &JobId, action| (*job, action, String::new(), false);
    let (id, action, info, takes_role) = match fact {
        Fact::CancelRequested { job, .. } | Fact::Ended { job, .. } => plain(job, "Cancel Jobs"),
        Fact::Held { job, .. } => plain(job, "Hold Jobs"),
        Fact::Released { job, .. } => plain(job, "Release Jobs"),
        Fact::StopRequested { job, stop, .. } if matches!(stop.cause, StopCause::Asked { .. }) => {
            plain(job, "Requeue Jobs")
        }
        Fact::Revived(it) if !caller.owns(&it.spec) => plain(&it.job, "Requeue Jobs"),
        Fact::Signalled { job, signal, .. } => {
            (*job, "Signal Jobs", format!("Signal={}", signal.number), false)
        }
        Fact::Suspended { job, suspension } => {
            let action = if suspension.is_held { "Suspend Jobs" } else { "Resume Jobs" };
            (*job, action, String::new(), true)
        }
        Fact::LimitChanged { job, limit, .. } => {
            let is_raised = record(job).is_some_and(|it| *limit > it.request.time_limit());
            (*job, "Modify Jobs", format!("TimeLimit={}", limit_text(*limit)), is_raised)
        }
        Fact::Throttled { array, throttle, .. } => {
            (*array, "Modify Jobs", format!("ArrayTaskThrottle={}", throttle.unwrap_or(0)), false)
        }
        Fact::Amended(new) => {
            let old = record(&new.job)?;
            let (limit, priority) = (new.request.time_limit(), new.spec.priority);
            let favours = [
                (limit > old.request.time_limit())
                    .then(|| format!("TimeLimit={}", limit_text(limit))),
                (new.spec.nice < old.spec.nice).then(|| format!("Nice={}", new.spec.nice)),
                priority
                    .filter(|_| priority != old.spec.priority)
                    .map(|it| format!("Priority={it}")),
            ];
            let info = joined(favours.iter().flatten());
            let is_favour = !info.is_empty();
            (new.job, "Modify Jobs", info, is_favour)
        }
        Fact::Promised { job, promise } => {
            let is_external = promise.kind == duly_core::PromiseKind::External;
            (*job, "Promise Jobs", format!("StartBy={}", promise.by), is_external)
        }
        _ => return None,
    };
    let is_own = record(&id).is_some_and(|it| caller.owns(&it.spec));
    let is_act = caller.role >= duly_core::Role::Coordinator && (takes_role || !is_own);
    is_act.then_some((id, action, info))
}

fn limit_text(limit: Limit) -> String {
    if let Limit::Finite(span) = limit { clock(span) } else { "UNLIMITED".to_owned() }
}

fn of_site(state: &State, fact: &Fact) -> Option<Words> {
    let (action, subject, info) = match fact {
        Fact::Configured(new) => {
            ("Modify Clusters", new.name.to_string(), differences(state.cluster(), new))
        }
        Fact::PolicyActivated(new) => {
            ("Modify Policy", new.name.to_string(), format!("was {}", state.policy().name))
        }
        // The other events come with an activation.
        Fact::Steered(it) => {
            let (action, rollout) = match it.event {
                PolicyEvent::Shadow => ("Begin Rollout", it.steering.rollout.as_ref()),
                PolicyEvent::Completed | PolicyEvent::Abandoned => ("End Rollout", state.rollout()),
                _ => return None,
            };
            (action, rollout?.canary.candidate.name.to_string(), it.reason.to_string())
        }
        Fact::Reserved { reservation, .. } => {
            let is_new = state.reservation(&reservation.name).is_none();
            let action = if is_new { "Add Reservations" } else { "Modify Reservations" };
            (action, reservation.name.to_string(), reservation_keys(reservation))
        }
        Fact::Unreserved { name, .. } => ("Remove Reservations", name.to_string(), String::new()),
        Fact::Forced { broken, .. } => ("Force Past Promises", joined(broken), String::new()),
        _ => return None,
    };
    Some((action.to_owned(), subject, info))
}

fn reservation_keys(
    Reservation { start, duration, nodes, users, accounts, .. }: &Reservation,
) -> String {
    let (duration, nodes) = (clock(*duration), fold_hosts(nodes));
    let (users, accounts) = (joined(users), joined(accounts));
    format!("StartTime={start} Duration={duration} Nodes={nodes} Users={users} Accounts={accounts}")
}

/// Which parts differ. No value is given, since some are secrets.
fn differences(old: &Cluster, new: &Cluster) -> String {
    let parts = [
        ("nodes", old.nodes != new.nodes),
        ("switches", old.switches != new.switches),
        ("licences", old.licences != new.licences),
        ("settings", old.settings != new.settings),
    ];
    let parts = parts.into_iter().filter(|(_, differs)| *differs).map(|(it, _)| it.to_owned());
    let changed = new.partitions.iter().filter(|it| !old.partitions.contains(it));
    let gone =
        old.partitions.iter().filter(|old| new.partitions.iter().all(|it| it.name != old.name));
    joined(parts.chain(changed.chain(gone).map(|it| format!("partition {}", it.name))))
}

fn of_edit(old: &Registry, edit: &Edit) -> Words {
    let account_keys = |it: &Account| {
        let parent = it.parent.as_deref().unwrap_or_default();
        let (description, organization) = (&it.description, &it.organization);
        let labels = format!("Description='{description}':Organization='{organization}'");
        format!("Parent='{parent}':{labels}{}", term_keys(&it.terms))
    };
    let (entity, subject, was, is) = match edit {
        Edit::Account(name, new) => {
            let was = old.accounts.get(name).map(account_keys);
            ("Accounts", name.to_string(), was, new.as_ref().map(account_keys))
        }
        Edit::Member { account, user, terms } => {
            let was = old.members.get(&(account.clone(), user.clone())).map(term_keys);
            ("Associations", format!("{user} in {account}"), was, terms.as_ref().map(term_keys))
        }
        Edit::User(name, new) => {
            let keys = |account| format!("DefaultAccount='{account}'");
            ("Users", name.to_string(), old.users.get(name).map(keys), new.as_ref().map(keys))
        }
        Edit::Qos(name, new) => {
            ("QOS", name.to_string(), old.qos.get(name).map(qos_keys), new.as_ref().map(qos_keys))
        }
        Edit::Level(name, new) => {
            let keys = |level| Some(format!("AdminLevel={}", level_name(level)));
            ("Users", name.to_string(), keys(old.levels.get(name).copied()), keys(*new))
        }
        Edit::Coordinator { user, account, is_one } => {
            let action = if *is_one { "Add Account Coord" } else { "Remove Account Coords" };
            return (action.to_owned(), user.to_string(), account.to_string());
        }
    };
    let bare = |keys: Option<String>| keys.map(|it| it.trim_start_matches(':').to_owned());
    let (verb, info) = match (bare(was), bare(is)) {
        (None, Some(is)) => ("Add", is),
        (Some(was), Some(is)) => ("Modify", format!("{is}; was {was}")),
        (was, None) => ("Remove", was.map(|it| format!("was {it}")).unwrap_or_default()),
    };
    (format!("{verb} {entity}"), subject, info)
}
