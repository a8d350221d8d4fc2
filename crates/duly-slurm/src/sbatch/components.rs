//! Heterogeneous jobs: what one component takes from the one before it, and how they become one.

use duly_core::{Component, RefusalKind};

use super::choices::{Choice, Choices};
use super::table::Key;
use super::{Prepared, refused};
use crate::Failure;

/// The options that describe the job as a whole, unless a later component says otherwise.
const CARRIED: &[Key] = &[
    Key::Account,
    Key::Begin,
    Key::Chdir,
    Key::Clusters,
    Key::Comment,
    Key::Deadline,
    Key::Dependency,
    Key::Distribution,
    Key::Error,
    Key::Exclude,
    Key::ExpectedTime,
    Key::Export,
    Key::GetUserEnv,
    Key::Hint,
    Key::Hold,
    Key::IgnorePbs,
    Key::Immediate,
    Key::Input,
    Key::JobName,
    Key::KillOnBadExit,
    Key::KillOnInvalidDep,
    Key::Label,
    Key::MaxCost,
    Key::Mem,
    Key::Nice,
    Key::NoRequeue,
    Key::OpenMode,
    Key::Output,
    Key::Parsable,
    Key::Priority,
    Key::Propagate,
    Key::Pty,
    Key::Qos,
    Key::Quiet,
    Key::QuitOnInterrupt,
    Key::Requeue,
    Key::Reservation,
    Key::Signal,
    Key::TestOnly,
    Key::Time,
    Key::TimeMin,
    Key::Unbuffered,
    Key::Verbose,
    Key::Wait,
    Key::WaitAllNodes,
    Key::Wckey,
    Key::Wrap,
];

impl<'a> Choices<'a> {
    /// What the next component starts from. `also` are the command's own options that carry over.
    pub fn carried(&self, also: &[Key]) -> Self {
        let keys = [CARRIED, also].concat();
        let all = self.winners().into_iter().filter(|choice| keys.contains(&choice.given.id));
        let all = all.map(|choice| Choice { is_carried: true, ..choice });
        Self { all: all.collect(), read_file: self.read_file, ..Self::default() }
    }
}

impl Prepared {
    /// Makes one submission of the components, of which there is at least one. They start together,
    /// so a hold or a dependency on any is one on all.
    pub(crate) fn join(components: Vec<Self>) -> Result<Self, Failure> {
        let mut rest = components.into_iter();
        let mut whole = rest.next().expect("a command line has a component");
        if rest.len() == 0 {
            return Ok(whole);
        }
        let leader = whole.environment.clone();
        whole.environment.add_group(0, &leader);
        for (group, part) in (1..).zip(rest) {
            let (all, one) = (&mut whole.submission, part.submission);
            if all.array.is_some() || one.array.is_some() {
                return Err(refused(RefusalKind::BadArray)(
                    "a heterogeneous job cannot be an array",
                ));
            }
            if all.dependency.is_some() && all.dependency != one.dependency {
                let cause = "the components start together, so give one --dependency for all";
                return Err(refused(RefusalKind::BadDependency)(cause));
            }
            all.held |= one.held;
            all.dependency = one.dependency;
            all.promise = one.promise.or(all.promise.take());
            all.components.push(Component { spec: one.spec, request: one.request });
            whole.environment.add_group(group, &part.environment);
            // These carry over, so the last component has all that were given.
            whole.manner = part.manner;
            whole.dir = part.dir.or(whole.dir);
            whole.warnings.extend(part.warnings);
            for note in part.notes {
                if !whole.notes.contains(&note) {
                    whole.notes.push(note);
                }
            }
        }
        Ok(whole)
    }
}
