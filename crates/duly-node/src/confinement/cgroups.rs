//! A job's cgroups: one under v2, and under v1 one for each hierarchy that it needs.

use std::fs::File;

use crate::complain;
use crate::launcher::{Failure, cannot};
use crate::process::{Cgroup, Hierarchies, Home, Trail};

pub struct Cgroups {
    pub hierarchies: Hierarchies,
    name: String,
    /// Each holds all of the job's processes. The first is the best at killing them.
    made: Vec<Made>,
}

struct Made {
    home: Home,
    cgroup: Cgroup,
    has_limit: bool,
}

impl Made {
    fn or_its<'a>(&'a self, child: Option<&'a Cgroup>) -> &'a Cgroup {
        child.filter(|it| it.path().parent() == Some(self.cgroup.path())).unwrap_or(&self.cgroup)
    }
}

impl Cgroups {
    pub fn new(name: String, trail: &Trail) -> Self {
        let hierarchies = Hierarchies::find().unwrap_or_default();
        // Without it, the subreaper still holds the job.
        let tracker = hierarchies.for_tracking().and_then(|home| {
            let cgroup = Cgroup::create(&home.dir, &name, |path| trail.record_cgroup(path)).ok()?;
            Some(Made { home, cgroup, has_limit: false })
        });
        Self { hierarchies, name, made: Vec::from_iter(tracker) }
    }

    /// The one with this controller, and whether that is of v2.
    pub fn with(
        &mut self,
        controller: &str,
        trail: &Trail,
    ) -> Result<Option<(Cgroup, bool)>, Failure> {
        let Some(home) = self.hierarchies.with(controller) else { return Ok(None) };
        Ok(Some((self.beneath(&home, trail)?, home.is_unified)))
    }

    pub fn beneath(&mut self, home: &Home, trail: &Trail) -> Result<Cgroup, Failure> {
        if let Some(made) = self.made.iter_mut().find(|made| made.home == *home) {
            made.has_limit = true;
            return Ok(made.cgroup.clone());
        }
        let cgroup = Cgroup::create(&home.dir, &self.name, |path| trail.record_cgroup(path))
            .map_err(cannot(format_args!("make a cgroup in {}", home.dir.display())))?;
        self.made.push(Made { home: home.clone(), cgroup: cgroup.clone(), has_limit: true });
        Ok(cgroup)
    }

    pub fn unified(&self) -> Option<&Cgroup> {
        self.made.iter().find(|made| made.home.is_unified).map(|made| &made.cgroup)
    }

    pub fn open_unified(&self, inner: Option<&Cgroup>) -> Option<File> {
        self.made.iter().find(|made| made.home.is_unified)?.or_its(inner).open().ok()
    }

    /// Moves the caller in, and into `inner` in place of that one's parent. `is_placed` says that it
    /// was born in the one of v2.
    pub fn join(&self, inner: Option<&Cgroup>, is_placed: bool) -> Result<(), Failure> {
        for made in self.made.iter().filter(|made| !(is_placed && made.home.is_unified)) {
            let cgroup = made.or_its(inner);
            let joined = cgroup.join();
            if made.has_limit {
                joined.map_err(cannot(format_args!("join {}", cgroup.path().display())))?;
            }
        }
        Ok(())
    }

    pub fn kill(&self) {
        if let Some(made) = self.made.first() {
            made.cgroup.kill();
        }
    }

    pub fn remove(self) {
        for made in self.made {
            if let Err(error) = made.cgroup.remove() {
                complain(format_args!("cannot remove a job's cgroup: {error}"));
            }
        }
    }
}
