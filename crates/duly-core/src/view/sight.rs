//! What one caller may see. Every answer that names jobs, people or reservations passes through here.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{
    AccountsView, Caller, Cluster, ClusterView, Detail, JobId, JobSpec, JobView, Labels, Name,
    NodeView, Partition, Phase, PrioritiesView, Private, ROOT_ACCOUNT, Refusal, RefusalKind,
    Registry, State, Trial,
};

pub struct Sight<'a> {
    state: &'a State,
    pub caller: &'a Caller,
    /// Those that the caller is in, and all above them.
    own_accounts: OnceCell<BTreeSet<&'a Name>>,
}

impl State {
    pub fn sight<'a>(&'a self, caller: &'a Caller) -> Sight<'a> {
        Sight { state: self, caller, own_accounts: OnceCell::new() }
    }
}

impl Sight<'_> {
    pub fn hides(&self, kind: Private) -> bool {
        // A node's health check reads its node's state before it changes that.
        let is_of_hardware = matches!(kind, Private::Nodes | Private::Partitions);
        let is_exempt =
            self.caller.is_operator() || (is_of_hardware && self.caller.root_of().is_some());
        !is_exempt && self.state.cluster().settings.private_data.contains(&kind)
    }

    pub fn hides_any(&self, kinds: &[Private]) -> bool {
        kinds.iter().any(|kind| self.hides(*kind))
    }

    fn coordinates(&self, account: &str) -> bool {
        self.caller.coordinates(self.state.registry(), account)
    }

    fn is_named(&self, user: &str) -> bool {
        self.caller.name.as_deref() == Some(user)
    }

    fn is_in(&self, account: &str) -> bool {
        let own = self.own_accounts.get_or_init(|| {
            let registry = self.state.registry();
            let own = self.caller.name.iter().flat_map(|user| registry.accounts_of(user));
            own.flat_map(|it| registry.lineage(it)).map(|(name, _)| name).collect()
        });
        account == ROOT_ACCOUNT || own.iter().any(|it| ***it == *account)
    }

    pub fn sees_job(&self, job: &JobSpec) -> bool {
        !self.hides(Private::Jobs) || self.caller.may_control(self.state.registry(), job)
    }

    /// Whether it waits or runs, and is kept from the caller.
    pub fn hides_live(&self, job: JobId) -> bool {
        self.hides(Private::Jobs)
            && self.state.records_of(job).next().is_some_and(|it| !self.sees_job(&it.spec))
    }

    /// For a report that has only names.
    pub fn sees_jobs_of(&self, user: &str, account: Option<&str>) -> bool {
        !self.hides(Private::Jobs)
            || self.is_named(user)
            || self.coordinates(account.unwrap_or(ROOT_ACCOUNT))
    }

    pub fn sees_account(&self, account: &str) -> bool {
        let registry = self.state.registry();
        let is_above_charge = || {
            let charges = self.caller.name.iter().flat_map(|user| registry.coordinated_by(user));
            let mut charges = charges.filter(|it| self.coordinates(it));
            charges.any(|it| registry.lineage(it).any(|(above, _)| **above == *account))
        };
        !self.hides(Private::Accounts)
            || self.is_in(account)
            || self.coordinates(account)
            || is_above_charge()
    }

    pub fn sees_member(&self, account: &str, user: &str) -> bool {
        self.is_named(user)
            || (!self.hides(Private::Users) && self.sees_account(account))
            || self.coordinates(account)
    }

    /// Without a user, it is the whole account's.
    pub fn sees_usage(&self, account: &str, user: Option<&str>) -> bool {
        let is_there = match user {
            Some(user) => self.sees_member(account, user),
            None => self.sees_account(account),
        };
        is_there
            && (!self.hides(Private::Usage)
                || user.is_some_and(|it| self.is_named(it))
                || self.coordinates(account))
    }

    /// Takes the lists of those whom the reservation is for.
    pub fn sees_reservation_for(&self, users: &[Name], accounts: &[Name]) -> bool {
        let may_use = || {
            (users.is_empty() || users.iter().any(|it| self.is_named(it)))
                && (accounts.is_empty() || accounts.iter().any(|it| self.is_in(it)))
        };
        !self.hides(Private::Reservations)
            || may_use()
            || accounts.iter().any(|it| self.coordinates(it))
    }

    /// For one that is in force or to come. Of any other, nothing can be told.
    pub fn sees_reservation(&self, name: &str) -> bool {
        let sees =
            |it: &Arc<crate::Reservation>| self.sees_reservation_for(&it.users, &it.accounts);
        !self.hides(Private::Reservations) || self.state.reservation(name).is_some_and(sees)
    }

    pub fn job(&self, mut job: JobView) -> Option<JobView> {
        if let Phase::Waiting { detail, .. } = &mut job.phase {
            match detail.as_deref_mut() {
                Some(Detail::InTheWay { reservation, .. })
                    if !self.sees_reservation(reservation) =>
                {
                    *reservation = Name::default()
                }
                Some(Detail::Nodes(_)) if self.hides(Private::Nodes) => *detail = None,
                _ => {}
            }
        }
        if let Some(run) =
            job.run.as_mut().filter(|_| self.hides(Private::Usage) && !self.caller.owns(&job.spec))
        {
            run.cost.take_if(|_| {
                !self.sees_usage(&job.spec.named_account(), Some(&job.spec.owner.name))
            });
        }
        self.sees_job(&job.spec).then(|| JobView { spec: self.spec(&job.spec), ..job })
    }

    pub fn sees_script(&self, job: &JobSpec) -> bool {
        self.caller.owns(job) || self.caller.is_administrator()
    }

    pub(crate) fn spec(&self, spec: &Arc<JobSpec>) -> Arc<JobSpec> {
        if self.sees_script(spec) || spec.labels.get(Labels::SUBMIT_LINE).is_none() {
            return Arc::clone(spec);
        }
        Arc::new(JobSpec {
            labels: spec.labels.with(Labels::SUBMIT_LINE, None),
            ..(**spec).clone()
        })
    }

    pub fn trial(&self, trial: Trial) -> Option<Trial> {
        let followers = trial.followers.into_iter().filter_map(|it| self.job(it)).collect();
        Some(Trial { job: self.job(trial.job)?, followers, ..trial })
    }

    pub fn cluster(&self) -> ClusterView {
        self.conceal(self.state.cluster_view())
    }

    /// The same with no nodes, switches, reservations or licences.
    pub fn outline(&self) -> ClusterView {
        let whole = self.state.cluster();
        let partitions =
            whole.partitions.iter().map(|it| Partition { nodes: Vec::new(), ..it.clone() });
        let cluster = Cluster::new(whole.name.clone(), Vec::new(), partitions.collect());
        self.conceal(ClusterView {
            cluster: Arc::new(Cluster { settings: whole.settings.clone(), ..cluster }),
            nodes: Vec::new(),
            reservations: Vec::new(),
            used_licences: Vec::new(),
            policy: Arc::clone(&self.state.policy().name),
            policy_text: Default::default(),
            concealed: Default::default(),
        })
    }

    fn conceal(&self, mut view: ClusterView) -> ClusterView {
        view.concealed = Private::ALL.into_iter().filter(|it| self.hides(*it)).collect();
        view.reservations.retain(|it| self.sees_reservation_for(&it.users, &it.accounts));
        // Whoever knows a webhook's address can post to it.
        if !self.caller.is_operator() && view.cluster.settings.promises.webhook.is_some() {
            Arc::make_mut(&mut view.cluster).settings.promises.webhook = None;
        }
        if self.hides(Private::Partitions) {
            Arc::make_mut(&mut view.cluster).partitions.clear();
        }
        // What a node has stays, as `srun` lays out tasks by it.
        if self.hides(Private::Nodes) {
            let nodes = &mut Arc::make_mut(&mut view.cluster).nodes;
            nodes.iter_mut().for_each(|node| node.declared_closed = None);
            view.nodes.iter_mut().for_each(|node| {
                *node =
                    NodeView { used_pools: vec![0; node.used_pools.len()], ..NodeView::default() }
            });
        }
        view
    }

    pub fn accounts(&self, mut view: AccountsView) -> AccountsView {
        // The root's row is the whole cluster's use, of which the others are parts.
        view.shares.retain(|it| it.depth == 0 || self.sees_usage(&it.account, it.user.as_deref()));
        if self.hides_any(&[Private::Accounts, Private::Users]) {
            self.narrow(Arc::make_mut(&mut view.registry));
        }
        view
    }

    fn narrow(&self, registry: &mut Registry) {
        let Registry { version: _, qos: _, accounts, members, users, levels, coordinators } =
            registry;
        accounts.retain(|name, _| self.sees_account(name));
        members.retain(|(account, user), _| self.sees_member(account, user));
        let seen: BTreeSet<_> = members.keys().map(|(_, user)| user).collect();
        users.retain(|user, default| members.contains_key(&(default.clone(), user.clone())));
        levels.retain(|user, _| seen.contains(user));
        coordinators.retain(|(user, account)| self.sees_member(account, user));
    }

    pub fn priorities(&self, mut view: PrioritiesView) -> PrioritiesView {
        view.rows.retain(|row| !self.hides_live(row.job));
        view
    }

    /// A refusal may name the nearest of its kind, whom something is for, or other people's promises.
    pub fn refusal(&self, refusal: Refusal) -> Refusal {
        use RefusalKind::*;
        let (kinds, message): (&[_], _) = match refusal.kind {
            UnknownReservation | ReservationDenied => {
                (&[Private::Reservations], "there is no such reservation that the job may use")
            }
            UnknownAccount => (
                &[Private::Accounts],
                "there is no such account that you may use; `sacctmgr show associations` lists yours",
            ),
            AccountDenied => (
                &[Private::Accounts, Private::Partitions],
                "the partition does not admit the account",
            ),
            UnknownPartition => {
                (&[Private::Partitions], "there is no such partition, or none is the default")
            }
            BreaksPromises => (
                &[Private::Jobs, Private::Reservations],
                "that would break the promise of a start; an operator can do it with --force",
            ),
            _ => return refusal,
        };
        if self.hides_any(kinds) { Refusal { message: message.into(), ..refusal } } else { refusal }
    }
}
