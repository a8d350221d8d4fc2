//! From who is at the other end of a connection to what they may do.

use duly_core::{Caller, Cluster, Name, Registry, Role, Uid};
use duly_wire::host::OrdinaryIds;
use duly_wire::{Fault, Peer};

use crate::runtime::names::Names;

pub(super) struct Access {
    owner: Uid,
    ordinary: OrdinaryIds,
    names: Names,
}

impl Access {
    pub fn new(owner: Uid) -> Self {
        Self::with(owner, OrdinaryIds::of_this_machine())
    }

    fn with(owner: Uid, ordinary: OrdinaryIds) -> Self {
        Self { owner, ordinary, names: Names::default() }
    }

    /// On the controller's own machine.
    pub fn is_local_owner(&self, peer: &Peer) -> bool {
        peer.via.is_none() && peer.uid == self.owner
    }

    pub async fn caller_under(
        &self,
        peer: &Peer,
        registry: &Registry,
        cluster: &Cluster,
    ) -> Result<Caller, Fault> {
        let (uid, host) = (peer.uid, peer.via.as_ref().map(|it| it.name.clone()));
        if host.is_none() && uid != self.owner && self.owner != Uid(0) {
            return Err(Fault::Denied(format!("this cluster serves only user {}", self.owner.0)));
        }
        let is_owner = uid == self.owner || uid == Uid(0);
        let needs_name = registry.has_roles() || !cluster.settings.private_data.is_empty();
        let caller = match is_trusted(peer) {
            true if is_owner => Caller::owner(uid),
            false if is_owner || !self.ordinary.has_user(uid.0) => Caller::new(uid, Role::Visitor),
            _ if !needs_name => Caller::user(uid),
            is_trusted => match self.names.of(uid).await {
                Ok(name) if is_trusted => Caller::named(uid, name, registry),
                // While the directory is away, people can still see and cancel their own jobs.
                name => Caller { name: name.ok(), ..Caller::user(uid) },
            },
        };
        Ok(Caller { host, ..caller })
    }

    /// The name under which the peer may have a job.
    pub async fn submitter(&self, peer: &Peer, caller: &Caller) -> Result<Name, Fault> {
        let host = caller.host.as_deref().unwrap_or_default();
        let distrust =
            |whom| Fault::Denied(format!("host {host} is not trusted to speak for {whom}"));
        if caller.role == Role::Visitor {
            return Err(distrust(format!("user {}, who is no ordinary user", peer.uid.0)));
        }
        if !is_trusted(peer) {
            let listed = self.names.groups_of(peer.uid).await?;
            let is_member = listed.iter().any(|(gid, _)| *gid == peer.gid);
            if !is_member && !self.ordinary.has_group(peer.gid) {
                return Err(distrust(format!("group {}, which is the system's", peer.gid)));
            }
            if !is_member && !listed.is_empty() {
                return Err(distrust(format!(
                    "group {}, of which the user is no member",
                    peer.gid
                )));
            }
        }
        self.names.of(peer.uid).await
    }

    pub async fn name_of(&self, uid: Uid) -> Result<Name, Fault> {
        self.names.of(uid).await
    }

    /// A token keeps the group that it was made in, which its user may have left since.
    pub async fn check_still_member(&self, peer: &Peer) -> Result<(), Fault> {
        let listed = self.names.groups_of(peer.uid).await?;
        let is_member = listed.is_empty() || listed.iter().any(|(gid, _)| *gid == peer.gid);
        (is_member || self.is_local_owner(peer)).then_some(()).ok_or_else(|| {
            Fault::Denied(format!(
                "the token was made in group {}, of which the user is no member",
                peer.gid
            ))
        })
    }

    /// The group that the peer runs in, and those that the directory lists for its user. They are
    /// looked up only where a partition asks for them.
    pub async fn groups_of(&self, peer: &Peer, cluster: &Cluster) -> Result<Vec<Name>, Fault> {
        if cluster.partitions.iter().all(|it| it.access.allowed_groups.is_empty()) {
            return Ok(Vec::new());
        }
        let listed = self.names.groups_of(peer.uid).await?.into_iter().map(|(_, name)| name);
        Ok(listed.chain([self.names.of_group(peer.gid).await?]).collect())
    }
}

fn is_trusted(peer: &Peer) -> bool {
    peer.via.as_ref().is_none_or(|host| host.is_trusted)
}

#[cfg(test)]
mod tests {
    use duly_core::{AdminLevel, Edit, Fact, State, Time};
    use duly_wire::Host;

    use super::*;

    const OPERATOR: u32 = 54_321;

    fn peer(uid: u32, is_trusted: Option<bool>) -> Peer {
        let via = is_trusted.map(|is_trusted| Host { name: "n1".into(), is_trusted });
        Peer { uid: Uid(uid), gid: uid, via }
    }

    #[tokio::test]
    async fn only_a_trusted_host_speaks_for_roles_and_for_the_system() {
        let (access, mut state) = (
            Access::with(Uid(0), OrdinaryIds::parse("# UID_MIN 1\nUID_MIN\t 500")),
            State::default(),
        );
        let edits = vec![Edit::Level(OPERATOR.to_string().into(), Some(AdminLevel::Operator))];
        state.apply(Time(0), &Fact::RegistryEdited { edits, by: Uid(0) }).unwrap();
        for (uid, trusted, untrusted) in [
            (0, Role::Owner, Role::Visitor),
            (499, Role::User, Role::Visitor),
            (500, Role::User, Role::User),
            (OPERATOR, Role::Operator, Role::User),
            (u32::MAX, Role::User, Role::Visitor),
        ] {
            for (via, role) in [(None, trusted), (Some(true), trusted), (Some(false), untrusted)] {
                let caller = access
                    .caller_under(&peer(uid, via), state.registry(), state.cluster())
                    .await
                    .unwrap();
                assert_eq!(caller.role, role, "{uid} {via:?}");
            }
        }
    }

    #[tokio::test]
    async fn an_untrusted_host_starts_no_job_as_the_owner_or_in_a_group_of_the_system() {
        let (access, state) = (Access::with(Uid(2000), OrdinaryIds::parse("")), State::default());
        for (uid, gid, is_admitted) in
            [(OPERATOR, OPERATOR, true), (OPERATOR, 0, false), (0, 0, false), (2000, 2000, false)]
        {
            let peer = Peer { gid, ..peer(uid, Some(false)) };
            let caller =
                access.caller_under(&peer, state.registry(), state.cluster()).await.unwrap();
            assert_eq!(access.submitter(&peer, &caller).await.is_ok(), is_admitted, "{uid} {gid}");
        }
    }

    #[tokio::test]
    async fn an_untrusted_host_gives_a_listed_user_only_the_groups_that_are_listed() {
        let nobody = nix::unistd::User::from_name("nobody").unwrap().expect("the user nobody");
        let (uid, own) = (nobody.uid.as_raw(), nobody.gid.as_raw());
        // Membership makes up for a group's being the system's.
        for (login_defs, other) in [("GID_MIN 100", "is no member"), ("GID_MIN 99999", "system's")]
        {
            let access = Access::with(Uid(0), OrdinaryIds::parse(login_defs));
            let submitter = async |gid, via| {
                let peer = Peer { gid, ..peer(uid, via) };
                let state = State::default();
                let caller =
                    access.caller_under(&peer, state.registry(), state.cluster()).await.unwrap();
                access.submitter(&peer, &caller).await
            };
            assert_eq!(submitter(own, Some(false)).await, Ok("nobody".into()));
            assert_eq!(submitter(OPERATOR, Some(true)).await, Ok("nobody".into()));
            let refusal = submitter(OPERATOR, Some(false)).await;
            assert!(
                matches!(&refusal, Err(Fault::Denied(it)) if it.contains(other)),
                "{refusal:?}"
            );
        }
    }
}
