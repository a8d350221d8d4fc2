//! What follows a finding of each kind.

use super::value::spelling::*;
use super::value::{Length, Proportion};
use crate::{AnomalyKind, Span};

const SHORTEST_WINDOW: Span = Span::seconds(1);
const LONGEST_WINDOW: Span = Span::minutes(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Ignore,
    Tell,
    Avoid,
    Requeue,
    Reclaim,
}

/// Declares the reactions that make sense for some kinds.
macro_rules! choice {
    ($name:ident: $($more:ident),*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        enum $name {
            Ignore,
            #[default]
            Tell,
            $($more,)*
        }

        impl From<$name> for Reaction {
            fn from(choice: $name) -> Self {
                match choice {
                    $name::Ignore => Self::Ignore,
                    $name::Tell => Self::Tell,
                    $($name::$more => Self::$more,)*
                }
            }
        }
    };
}

choice!(ForLaggard: Avoid, Requeue);
choice!(ForPlace: Avoid);
choice!(ForFileSystem:);
choice!(ForGpu: Reclaim);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Vigilance {
    /// How long trouble must last to be found, from 1 second to 2 hours. A GPU must be idle three
    /// times as long. The default is 10 minutes.
    window: Window,
    /// For an array task that is far behind its siblings.
    straggler: ForLaggard,
    /// For a rank that is far behind the others of its step.
    slow_rank: ForLaggard,
    /// For a node that is slow for everyone.
    slow_node: ForPlace,
    /// For a saturated switch. The nodes beneath it are what is avoided.
    switch: ForPlace,
    /// For a saturated file system.
    file_system: ForFileSystem,
    /// For GPUs that are held and idle. To reclaim is to warn the owner, and then cancel the job.
    idle_gpu: ForGpu,
    /// From the warning until idle GPUs are reclaimed. The default is 30 minutes.
    pub reclaim_after: Length,
    /// The most of the nodes that findings may have avoided. The default is 25%. One node may
    /// always be, and all never.
    pub avoid_at_most: Proportion,
}

impl Default for Vigilance {
    fn default() -> Self {
        Self {
            window: Window(Span::minutes(10)),
            straggler: ForLaggard::Tell,
            slow_rank: ForLaggard::Tell,
            slow_node: ForPlace::Tell,
            switch: ForPlace::Tell,
            file_system: ForFileSystem::Tell,
            idle_gpu: ForGpu::Tell,
            reclaim_after: Length(Span::minutes(30)),
            avoid_at_most: Proportion(250_000),
        }
    }
}

impl Vigilance {
    pub fn window(&self) -> Span {
        self.window.0
    }

    pub fn reaction(&self, kind: AnomalyKind) -> Reaction {
        match kind {
            AnomalyKind::Switch => self.switch.into(),
            AnomalyKind::FileSystem => self.file_system.into(),
            AnomalyKind::SlowNode => self.slow_node.into(),
            AnomalyKind::Straggler => self.straggler.into(),
            AnomalyKind::SlowRank => self.slow_rank.into(),
            AnomalyKind::IdleGpu => self.idle_gpu.into(),
        }
    }

    pub(crate) fn most_avoided(&self, nodes: usize) -> usize {
        let part = nodes as u64 * u64::from(self.avoid_at_most.0) / u64::from(Proportion::WHOLE.0);
        (part as usize).max(1).min(nodes.saturating_sub(1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Window(Span);

impl Window {
    fn read(value: &Value) -> Result<Self, String> {
        let Length(span) =
            Length::deserialize(value.clone()).map_err(|it| it.message().to_owned())?;
        match (SHORTEST_WINDOW..=LONGEST_WINDOW).contains(&span) {
            true => Ok(Self(span)),
            false => Err(format!("{value} is not from 1 second to 2 hours")),
        }
    }
}

spelled!(Window, { "title": "length of time", "type": "string", "examples": ["10m"] });

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Policy;

    fn read(keys: &str) -> Result<Vigilance, String> {
        let text = format!("name = 'p'\nextends = 'easy'\n[findings]\n{keys}");
        Policy::parse(&text).map(|it| it.book.findings).map_err(|it| it.message)
    }

    #[test]
    fn each_kind_takes_only_the_reactions_that_fit_it() {
        let findings = read("straggler = 'requeue'\nwindow = '5m'").unwrap();
        assert_eq!(findings.reaction(AnomalyKind::Straggler), Reaction::Requeue);
        assert_eq!(findings.reaction(AnomalyKind::IdleGpu), Reaction::Tell);
        assert_eq!(findings.window(), Span::minutes(5));
        assert!(read("slow_node = 'reclaim'").unwrap_err().contains("`avoid`"));
        assert!(read("window = '0s'").unwrap_err().contains("from 1 second"));
    }

    #[test]
    fn one_node_may_always_be_avoided_and_all_never() {
        let most = |part: &str, nodes| {
            read(&format!("avoid_at_most = '{part}'")).unwrap().most_avoided(nodes)
        };
        assert_eq!([most("25%", 1), most("25%", 2), most("25%", 40)], [0, 1, 10]);
        assert_eq!(most("100%", 40), 39);
    }
}
