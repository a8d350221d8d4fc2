//! The hosts that have joined, the tokens that are out and the revocations, as papers.
//!
//! ```text
//! hosts/member/NAME         a host
//! hosts/token/DIGEST        an unspent token
//! hosts/revoked/MEMBERSHIP  when it was revoked; kept while a certificate of it could be valid
//! ```

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Name, Span, Time};
use duly_store::{Paper, StoreError};
use duly_wire::host::{Badge, Invitation, Membership, TokenDigest};
use serde::{Deserialize, Serialize};

use super::MAX_CERTIFICATE_LIFE;

pub(in crate::runtime) const PREFIX: &str = "hosts/";
/// Beyond the longest life of a certificate, for clocks that are wrong.
const REVOCATION_MARGIN: Span = Span::days(7);

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::runtime) struct Member {
    pub membership: u64,
    pub takes_jobs: bool,
    pub is_trusted: bool,
    pub joined_ms: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Ticket {
    name: String,
    takes_jobs: bool,
    is_trusted: bool,
    expires_ms: i64,
}

/// It changes only by [`Book::apply`], so it is what a new controller would read.
#[derive(Default)]
pub(in crate::runtime) struct Book {
    pub members: BTreeMap<Name, Member>,
    tokens: BTreeMap<String, Ticket>,
    pub revoked: BTreeMap<Membership, Time>,
}

fn paper(kind: &str, key: impl ToString, content: &impl Serialize) -> Paper {
    Paper { content: serde_json::to_vec(content).ok(), ..deletion(kind, key) }
}

fn deletion(kind: &str, key: impl ToString) -> Paper {
    Paper { name: format!("{PREFIX}{kind}/{}", key.to_string()), content: None }
}

fn set<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => drop(map.insert(key, value)),
        None => drop(map.remove(&key)),
    }
}

impl Book {
    pub fn read(papers: &BTreeMap<String, Vec<u8>>) -> Result<Self, StoreError> {
        let mut book = Self::default();
        for (name, content) in papers {
            let paper = Paper { name: name.clone(), content: Some(content.clone()) };
            book.apply(&paper).map_err(StoreError::Unusable)?;
        }
        Ok(book)
    }

    /// Papers of other kinds are a newer release's, and are left alone.
    pub fn apply(&mut self, Paper { name, content }: &Paper) -> Result<(), String> {
        fn read<'a, T: Deserialize<'a>>(bytes: &'a Option<Vec<u8>>) -> Result<Option<T>, String> {
            bytes.as_deref().map(serde_json::from_slice).transpose().map_err(|it| it.to_string())
        }
        let mut apply = || {
            match name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('/')) {
                Some(("member", host)) => set(&mut self.members, host.into(), read(content)?),
                Some(("token", digest)) => set(&mut self.tokens, digest.into(), read(content)?),
                Some(("revoked", key)) => {
                    let membership = Membership::parse(key).ok_or("it names no membership")?;
                    set(&mut self.revoked, membership, read(content)?.map(Time));
                }
                _ => {}
            }
            Ok(())
        };
        apply().map_err(|cause: String| format!("the store's paper {name} is damaged: {cause}"))
    }

    pub fn member(&self, badge: &Badge) -> Option<&Member> {
        self.members.get(&badge.name).filter(|it| it.membership == badge.membership.0)
    }

    pub fn open_tokens(&self, now: Time) -> usize {
        self.tokens.values().filter(|it| it.expires_ms > now.0).count()
    }

    pub fn invite(
        &self,
        terms: &Invitation,
        token: &TokenDigest,
        life: Span,
        now: Time,
    ) -> Vec<Paper> {
        let Invitation { name, takes_jobs, is_trusted } = terms.clone();
        let ticket =
            Ticket { name: name.to_string(), takes_jobs, is_trusted, expires_ms: (now + life).0 };
        let mut papers = self.sweep(&name, now);
        papers.push(paper("token", &token.0, &ticket));
        papers
    }

    /// `None` if the token is unknown, spent or too old. A host of the same name is revoked.
    pub fn join(
        &self,
        token: &TokenDigest,
        membership: Membership,
        now: Time,
    ) -> Option<(Invitation, Vec<Paper>)> {
        let ticket = self.tokens.get(&token.0).filter(|it| it.expires_ms > now.0)?;
        let Ticket { name, takes_jobs, is_trusted, .. } = ticket.clone();
        let member = Member { membership: membership.0, takes_jobs, is_trusted, joined_ms: now.0 };
        let mut papers = self.sweep(&name, now);
        papers.extend(self.revocation(&name, now));
        papers.push(paper("member", &name, &member));
        Some((Invitation { name: name.into(), takes_jobs, is_trusted }, papers))
    }

    /// `None` if there is neither a host nor a token of that name.
    pub fn revoke(&self, name: &str, now: Time) -> Option<Vec<Paper>> {
        let is_invited = self.tokens.values().any(|it| it.name == name && it.expires_ms > now.0);
        let mut papers = self.sweep(name, now);
        papers.extend(self.revocation(name, now));
        papers.push(deletion("member", name));
        (is_invited || self.members.contains_key(name)).then_some(papers)
    }

    /// For a book that comes back from a backup. It takes over the revocations of the `later` one,
    /// and voids every token, since any may have been spent. A host that joined since is revoked
    /// too: other hosts would accept its certificate, and nobody could revoke it by name.
    /// With the papers come the names of the hosts that must join again.
    pub fn restored(&self, later: &Self, now: Time) -> (Vec<Paper>, BTreeSet<Name>) {
        let mut papers: Vec<_> = self.tokens.keys().map(|it| deletion("token", it)).collect();
        papers.extend(later.revoked.iter().map(|(it, at)| paper("revoked", it, &at.0)));
        let mut excluded = BTreeSet::new();
        for (name, member) in &self.members {
            if later.revoked.contains_key(&Membership(member.membership)) {
                papers.push(deletion("member", name));
                excluded.insert(name.clone());
            }
        }
        for (name, member) in &later.members {
            if self.members.get(name).is_none_or(|it| it.membership != member.membership) {
                papers.extend(later.revocation(name, now));
                excluded.insert(name.clone());
            }
        }
        (papers, excluded)
    }

    fn revocation(&self, name: &str, now: Time) -> Option<Paper> {
        Some(paper("revoked", Membership(self.members.get(name)?.membership), &now.0))
    }

    /// Deletes this host's tokens, and all that is too old to matter.
    fn sweep(&self, name: &str, now: Time) -> Vec<Paper> {
        let tokens = self.tokens.iter().filter(|(_, it)| it.name == name || it.expires_ms <= now.0);
        let is_over = |at: Time| at + MAX_CERTIFICATE_LIFE + REVOCATION_MARGIN < now;
        let revoked = self.revoked.iter().filter(|(_, at)| is_over(**at));
        (tokens.map(|(digest, _)| deletion("token", digest)))
            .chain(revoked.map(|(membership, _)| deletion("revoked", membership)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(book: &mut Book, papers: Vec<Paper>) {
        papers.iter().for_each(|paper| book.apply(paper).unwrap());
    }

    fn invite(book: &mut Book, digest: &str, now: Time) -> TokenDigest {
        let terms = Invitation { name: "n1".into(), takes_jobs: true, is_trusted: false };
        let token = TokenDigest(digest.into());
        file(book, book.invite(&terms, &token, Span(100), now));
        token
    }

    fn join(book: &mut Book, token: &TokenDigest, membership: u64, now: Time) -> bool {
        book.join(token, Membership(membership), now).map(|(_, it)| file(book, it)).is_some()
    }

    #[test]
    fn a_token_works_once_and_in_time_and_until_the_next() {
        let book = &mut Book::default();
        let (first, second) = (invite(book, "a", Time(0)), invite(book, "b", Time(0)));
        assert!(!join(book, &first, 1, Time(1)));
        assert!(!join(book, &second, 1, Time(100)));
        assert!(join(book, &second, 1, Time(99)));
        assert!(!join(book, &second, 2, Time(99)));
        assert!(book.tokens.is_empty() && book.revoked.is_empty());
    }

    #[test]
    fn a_restore_revives_no_token_and_no_membership_that_has_ended() {
        let [mut backup, mut later] = [(); 2].map(|()| Book::default());
        for book in [&mut backup, &mut later] {
            let token = invite(book, "a", Time(0));
            assert!(join(book, &token, 1, Time(0)));
            invite(book, "b", Time(0));
        }
        assert_eq!(backup.restored(&later, Time(1)).1, BTreeSet::new());
        let spent = TokenDigest("b".into());
        assert!(join(&mut later, &spent, 2, Time(1)));
        let (papers, excluded) = backup.restored(&later, Time(2));
        file(&mut backup, papers);
        assert_eq!(excluded, BTreeSet::from(["n1".into()]));
        assert!(backup.members.is_empty() && !join(&mut backup, &spent, 3, Time(3)));
        assert_eq!(Vec::from_iter(backup.revoked.keys()), [&Membership(1), &Membership(2)]);
    }

    #[test]
    fn a_membership_ends_by_revoking_or_by_joining_again() {
        let book = &mut Book::default();
        for membership in [1, 2] {
            let token = invite(book, "a", Time(0));
            assert!(join(book, &token, membership, Time(0)));
        }
        let badge = |it| Badge { name: "n1".into(), membership: Membership(it), is_trusted: false };
        assert!(book.member(&badge(1)).is_none() && book.member(&badge(2)).is_some());

        let unspent = invite(book, "b", Time(0));
        file(book, book.revoke("n1", Time(5)).unwrap());
        assert!(book.member(&badge(2)).is_none() && !join(book, &unspent, 3, Time(6)));
        assert!(book.revoke("n1", Time(6)).is_none());

        invite(book, "c", Time(0) + MAX_CERTIFICATE_LIFE + REVOCATION_MARGIN);
        assert_eq!(book.revoked.len(), 2);
        invite(book, "d", Time(1) + MAX_CERTIFICATE_LIFE + REVOCATION_MARGIN);
        assert_eq!(Vec::from_iter(book.revoked.keys()), [&Membership(2)]);
    }
}
