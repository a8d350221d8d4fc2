//! The tokens of the HTTP API, as papers named `tokens/DIGEST`. No token itself is kept.

use std::collections::BTreeMap;
use std::sync::Mutex;

use duly_core::{Act, Caller, Name, Span, Time, Uid};
use duly_store::{Paper, StoreError};
use duly_web::{MAX_TOKEN_LIFE, Secret, TokenRow, TokenTerms};
use duly_wire::{Fault, Host, Peer};
use serde::{Deserialize, Serialize};

use super::papers::Papers;
use super::{lock, now};

const PREFIX: &str = "tokens/";
const MAX_NAME_CHARS: usize = 100;
/// Both count those made on one host, so that none can use up what another may make.
const MAX_OF_A_USER: usize = 100;
const MAX_OF_A_HOST: usize = 20_000;

/// Who made a token, and where.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Maker {
    pub uid: u32,
    pub gid: u32,
    pub user: String,
    /// Without it, on a controller's machine.
    pub host: Option<MakersHost>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct MakersHost {
    pub name: String,
    pub membership: u64,
    pub is_trusted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub maker: Maker,
    name: String,
    is_read_only: bool,
    made_ms: i64,
    pub expires_ms: i64,
}

type Grants = BTreeMap<String, Grant>;

pub(super) struct Tokens {
    papers: Papers,
    /// Held through each change. It is true when the last may or may not have been stored.
    is_stale: Mutex<bool>,
    grants: Mutex<Grants>,
}

/// For a store that comes back from a backup: any of its tokens may have been revoked since.
pub(super) fn voided(papers: &BTreeMap<String, Vec<u8>>) -> impl Iterator<Item = Paper> {
    papers.keys().filter_map(|name| name.strip_prefix(PREFIX)).map(|digest| paper(digest, None))
}

fn paper(digest: &str, grant: Option<&Grant>) -> Paper {
    let content = grant.and_then(|it| serde_json::to_vec(it).ok());
    Paper { name: format!("{PREFIX}{digest}"), content }
}

impl Maker {
    pub fn peer(&self) -> Peer {
        let host =
            |it: &MakersHost| Host { name: Name::from(&*it.name), is_trusted: it.is_trusted };
        Peer { uid: Uid(self.uid), gid: self.gid, via: self.host.as_ref().map(host) }
    }

    fn is_trusted(&self) -> bool {
        self.host.as_ref().is_none_or(|it| it.is_trusted)
    }
}

impl Grant {
    fn is_valid(&self) -> bool {
        now() < Time(self.expires_ms)
    }

    /// A host that is not trusted can speak for any user, so it has no say over their stronger tokens.
    fn answers_to(&self, caller: &Caller, asker: &Maker) -> bool {
        let is_own =
            self.maker.uid == asker.uid && (asker.is_trusted() || !self.maker.is_trusted());
        self.is_valid() && (is_own || caller.is_operator())
    }

    fn row(&self, digest: &str) -> TokenRow {
        TokenRow {
            id: Secret::id_of(digest).to_owned(),
            name: self.name.clone(),
            user: self.maker.user.clone(),
            uid: self.maker.uid,
            host: self.maker.host.as_ref().map(|it| it.name.clone()),
            read_only: self.is_read_only,
            made: Time(self.made_ms).into(),
            expires: Time(self.expires_ms).into(),
        }
    }
}

/// All but `find` block.
impl Tokens {
    pub fn open(papers: Papers) -> Result<Self, StoreError> {
        let grants = Mutex::new(load(&papers)?);
        Ok(Self { papers, is_stale: Mutex::new(false), grants })
    }

    pub fn find(&self, digest: &str) -> Option<Grant> {
        lock(&self.grants).get(digest).filter(|it| it.is_valid()).cloned()
    }

    pub fn make(
        &self,
        caller: &Caller,
        maker: Maker,
        terms: TokenTerms,
    ) -> Result<(Secret, TokenRow), Fault> {
        let TokenTerms { name, valid_for_ms, is_read_only } = terms;
        if !(1..=MAX_TOKEN_LIFE.0).contains(&valid_for_ms) {
            return Err(Fault::Invalid("a token may last from a moment up to 365 days".into()));
        }
        if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
            return Err(Fault::Invalid(format!(
                "a token's name is one line of at most {MAX_NAME_CHARS} characters"
            )));
        }
        let secret = Secret::fresh().map_err(|it| Fault::Unavailable(it.to_string()))?;
        let (digest, made) = (secret.digest(), now());
        let expires_ms = (made + Span(valid_for_ms)).0;
        let grant = Grant { maker, name, is_read_only, made_ms: made.0, expires_ms };
        let row = grant.row(&digest);
        let act = caller.act("Add API Token", &row.id, &format!("until {}", row.expires));
        self.change(|grants| {
            let here = grants.values().filter(|it| it.is_valid());
            let here: Vec<_> = here.filter(|it| it.maker.host == grant.maker.host).collect();
            let own = here.iter().filter(|it| it.maker.uid == grant.maker.uid).count();
            if own >= MAX_OF_A_USER || (here.len() >= MAX_OF_A_HOST && !caller.is_operator()) {
                return Err(Fault::Invalid(format!(
                    "a host has at most {MAX_OF_A_USER} tokens of one user, and {MAX_OF_A_HOST} \
                     in all; `duly token revoke` makes room"
                )));
            }
            let expired = grants.iter().filter(|(_, it)| !it.is_valid());
            Ok((expired.map(|(digest, _)| digest.clone()).collect(), Some((digest, grant)), act))
        })?;
        Ok((if is_read_only { secret.reader() } else { secret }, row))
    }

    pub fn list(&self, caller: &Caller, asker: &Maker, of_everybody: bool) -> Vec<TokenRow> {
        let grants = lock(&self.grants);
        let seen = grants.iter().filter(|(_, it)| it.answers_to(caller, asker));
        let seen = seen.filter(|(_, it)| of_everybody || it.maker.uid == asker.uid);
        let mut rows: Vec<_> = seen.map(|(digest, it)| it.row(digest)).collect();
        rows.sort_by_key(|row| row.made);
        rows
    }

    /// Those with these ids, and all of the user's. An unknown id is an error, and nothing is done.
    pub fn revoke(
        &self,
        caller: &Caller,
        asker: &Maker,
        ids: &[String],
        user: Option<&str>,
    ) -> Result<Vec<TokenRow>, Fault> {
        let mut rows = Vec::new();
        self.change(|grants| {
            let mut digests = Vec::new();
            for (digest, grant) in grants.iter().filter(|(_, it)| it.answers_to(caller, asker)) {
                if ids.iter().any(|it| it == Secret::id_of(digest))
                    || user == Some(&*grant.maker.user)
                {
                    digests.push(digest.clone());
                    rows.push(grant.row(digest));
                }
            }
            let unknown = ids.iter().find(|id| rows.iter().all(|row| row.id != **id));
            let which = match (unknown, user) {
                (Some(id), _) => format!(" {}", id.escape_debug()),
                (None, user) if rows.is_empty() => {
                    format!(" of {}", user.unwrap_or_default().escape_debug())
                }
                _ => {
                    let ids: Vec<_> = rows.iter().map(|row| &*row.id).collect();
                    return Ok((digests, None, caller.act("Revoke API Token", &ids.join(","), "")));
                }
            };
            Err(Fault::NotFound(format!("there is no token{which} that you may revoke")))
        })?;
        Ok(rows)
    }

    /// `plan` says which go, and which comes. A token stops working before its end is stored, and
    /// begins only once it is.
    fn change(
        &self,
        plan: impl FnOnce(&Grants) -> Result<(Vec<String>, Option<(String, Grant)>, Act), Fault>,
    ) -> Result<(), Fault> {
        let mut is_stale = lock(&self.is_stale);
        if *is_stale {
            let stored = load(&self.papers).map_err(|it| Fault::Unavailable(it.to_string()))?;
            (*lock(&self.grants), *is_stale) = (stored, false);
        }
        let mut grants = lock(&self.grants);
        let (gone, new, act) = plan(&grants)?;
        for digest in &gone {
            grants.remove(digest);
        }
        drop(grants);
        let mut papers: Vec<_> = gone.iter().map(|digest| paper(digest, None)).collect();
        papers.extend(new.iter().map(|(digest, grant)| paper(digest, Some(grant))));
        *is_stale = true;
        self.papers.file_with(papers, act)?;
        lock(&self.grants).extend(new);
        *is_stale = false;
        Ok(())
    }
}

/// One that cannot be read admits nobody.
fn load(papers: &Papers) -> Result<Grants, StoreError> {
    let read = |(name, content): (String, Vec<u8>)| {
        let grant = serde_json::from_slice(&content)
            .inspect_err(|cause| tracing::warn!("the store's paper {name} is damaged: {cause}"));
        Some((name.strip_prefix(PREFIX)?.to_owned(), grant.ok()?))
    };
    Ok(papers.read(PREFIX)?.into_iter().filter_map(read).collect())
}
