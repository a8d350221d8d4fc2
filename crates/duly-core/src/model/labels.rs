use std::fmt;

/// Options that are kept only to be shown again, by name. No decision reads them.
///
/// They are packed into one allocation, since a million waiting jobs each have a few.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Labels(Box<str>);

impl Labels {
    pub const COMMENT: &str = "comment";
    /// Only an operator may set or change this one.
    pub const ADMIN_COMMENT: &str = "admin-comment";
    /// The count of restarts with which a failed prolog left the job held.
    pub const HELD_AFTER_PROLOG: &str = "held-after-prolog";
    /// It may hold the script and variables, so it is as private as they are.
    pub const SUBMIT_LINE: &str = "submit-line";
    /// With those that start with `container`, it says where the job's program runs.
    pub const ISOLATE_NETWORK: &str = "isolate-network";

    pub(crate) fn of_launching(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter()
            .filter(|(name, _)| name.starts_with("container") || *name == Self::ISOLATE_NETWORK)
    }

    pub(crate) fn with(&self, name: &str, value: Option<&str>) -> Self {
        self.iter().filter(|(other, _)| *other != name).chain(value.map(|it| (name, it))).collect()
    }

    /// Each name with its value, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut rest = &*self.0;
        let mut next = move || {
            let (length, text) = rest.split_once(':')?;
            let piece;
            (piece, rest) = text.split_at_checked(length.parse().ok()?)?;
            Some(piece)
        };
        std::iter::from_fn(move || Some((next()?, next()?)))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.len()
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(labels: I) -> Self {
        let pack = |(name, value): (N, V)| {
            let (name, value) = (name.as_ref(), value.as_ref());
            format!("{}:{name}{}:{value}", name.len(), value.len())
        };
        Self(labels.into_iter().map(pack).collect::<String>().as_str().into())
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was() {
        let pairs = [("a", "3:b1:"), ("", ""), ("12", "é\n:"), ("a", "again")];
        let labels = Labels::from_iter(pairs);
        assert_eq!(labels.iter().collect::<Vec<_>>(), pairs);
        assert_eq!((labels.get("a"), labels.get("b")), (Some("3:b1:"), None));
    }
}
