//! Names that people give, and the nearest when one is wrong.

use super::impossible;
use crate::site::Site;
use crate::{GresRequest, Name, NodeId, Refusal, RefusalKind, Request, SHARD};

const MAX_NAME_BYTES: usize = 128;

/// For the names of accounts, users, QOS and reservations, which go into lists and columns.
pub(super) fn check_name(name: &str) -> Result<(), Refusal> {
    let is_plain = |c: char| !c.is_control() && !c.is_whitespace() && !",|=".contains(c);
    match (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_plain) {
        true => Ok(()),
        false => {
            let start: String = name.chars().take(64).collect();
            let rule = format!(
                "it must have 1 to {MAX_NAME_BYTES} bytes, and no spaces, commas, bars or equals signs"
            );
            Err(Refusal::new(RefusalKind::Malformed, format!("{start:?} cannot be a name: {rule}")))
        }
    }
}

/// Ascending, each once.
pub(super) fn node_ids(site: &Site, names: &[Name]) -> Result<Vec<NodeId>, Refusal> {
    let known = || site.cluster.nodes.iter().map(|node| &node.name);
    let id = |name: &Name| {
        site.node_id(name).ok_or_else(|| unknown(RefusalKind::UnknownNode, "node", name, known()))
    };
    let mut ids = names.iter().map(id).collect::<Result<Vec<_>, _>>()?;
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

pub(super) fn check_names(request: &Request, site: &Site) -> Result<(), Refusal> {
    node_ids(site, &request.required_nodes)?;
    node_ids(site, &request.excluded_nodes)?;
    let is_excluded = |name: &&Name| request.excluded_nodes.binary_search(name).is_ok();
    if let Some(name) = request.required_nodes.iter().find(is_excluded) {
        let message = format!("node {name} is both asked for and excluded");
        return Err(Refusal {
            kind: RefusalKind::UnknownNode,
            subject: name.to_string(),
            message,
            breach: None,
        });
    }
    let features = || site.classes().flat_map(|node| &node.features);
    if let Some(name) = request.features.0.iter().flatten().find(|it| !features().any(|f| f == *it))
    {
        return Err(unknown(RefusalKind::UnknownFeature, "feature", name, features()));
    }
    for (name, count) in &request.licences {
        let all = &site.cluster.licences;
        let most = all.iter().find(|licence| licence.name == *name).map(|licence| licence.count);
        let most = most.ok_or_else(|| {
            unknown(RefusalKind::UnknownLicence, "licence", name, all.iter().map(|it| &it.name))
        })?;
        if *count > most {
            let message = format!("the job asks for {count} {name} licences, and there are {most}");
            return Err(Refusal::new(RefusalKind::UnknownLicence, message));
        }
    }
    super::wants::check_names(request, site)?;
    // A job that asks for GPU memory takes a whole GPU where there are no shards.
    let needs =
        |gres: &&GresRequest| *gres.name != *SHARD || request.wants().gpu_memory_mib.is_none();
    let resources = || site.classes().flat_map(|node| &node.pools).map(|pool| &pool.name);
    match request.gres.iter().filter(needs).find(|gres| !resources().any(|name| *name == gres.name))
    {
        Some(gres) => {
            let mut refusal =
                unknown(RefusalKind::UnknownResource, "resource", &gres.name, resources());
            refusal.message = format!(
                "the job asks for {}, and the most that fits is 0: {}",
                impossible::describe(gres),
                refusal.message
            );
            Err(refusal)
        }
        None => Ok(()),
    }
}

pub(super) fn unknown<'a>(
    kind: RefusalKind,
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a Name>,
) -> Refusal {
    // Long enough to tell names apart, and short enough to compare with every node's at once.
    let start: String = name.chars().take(64).collect();
    let message = match known.min_by_key(|known| strsim::levenshtein(&start, known)) {
        Some(nearest) => format!("there is no {what} {start:?}; the nearest is {nearest:?}"),
        None => format!("there is no {what} {start:?} on this cluster"),
    };
    Refusal { kind, subject: name.to_owned(), message, breach: None }
}
