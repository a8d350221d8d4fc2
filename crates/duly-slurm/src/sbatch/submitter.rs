//! The three commands that submit jobs. They word a fault alike, but for how its lines begin.

use crate::Failure;
use crate::options::Stop;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Submitter {
    Sbatch,
    Srun,
    Salloc,
}

impl Submitter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sbatch => "sbatch",
            Self::Srun => "srun",
            Self::Salloc => "salloc",
        }
    }

    /// How the line begins that says why there is no job.
    pub fn lead(self) -> &'static str {
        match self {
            Self::Sbatch => "sbatch: error: Batch job submission failed",
            Self::Srun => "srun: error: Unable to allocate resources",
            Self::Salloc => "salloc: error: Job submit/allocate failed",
        }
    }

    /// Turns a failure of `sbatch` into this command's.
    pub fn reword(self, mut failure: Failure) -> Failure {
        failure.lines.iter_mut().for_each(|line| self.reword_line(line));
        failure
    }

    pub(crate) fn reword_stop(self, stop: Stop) -> Stop {
        match stop {
            Stop::Fail(failure) => self.reword(failure).into(),
            print => print,
        }
    }

    pub(super) fn reword_line(self, line: &mut String) {
        let starts = [(Self::Sbatch.lead(), self.lead()), (Self::Sbatch.name(), self.name())];
        if let Some((old, new)) = starts.into_iter().find(|(old, _)| line.starts_with(old)) {
            line.replace_range(..old.len(), new);
        }
    }
}
