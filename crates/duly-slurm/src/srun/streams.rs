//! Where each task's standard streams lead.

use std::path::{Path, PathBuf};

use duly_core::JobView;

use crate::Failure;
use crate::files::{TaskPlace, task_file};
use crate::sbatch::choices::Choices;
use crate::sbatch::{Key, spec};
use crate::syntax::digits;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// `srun`'s own stream of the same kind.
    Srun,
    Nothing,
    /// A file that all tasks share, and that `srun` opens.
    Shared(PathBuf),
    /// A file whose name depends on the task or its node.
    Own(PathBuf),
}

#[derive(Clone, Debug)]
enum Choice {
    All,
    None,
    Task(u32),
    Pattern(Box<Path>),
}

/// Standard input, output and error.
#[derive(Debug)]
pub(super) struct Streams([Choice; 3]);

impl Streams {
    pub fn read(choices: &Choices, has_terminal: bool) -> Result<Self, Failure> {
        let read = |key| Ok::<_, Failure>(spec::path(choices, key)?.map(Choice::new));
        let usual = if has_terminal { Choice::Task(0) } else { Choice::All };
        let (input, output, error) = (read(Key::Input)?, read(Key::Output)?, read(Key::Error)?);
        if has_terminal && [&input, &output, &error].iter().any(|it| it.is_some()) {
            let line = "--input, --output and --error are incompatible with --pty";
            return Err(Failure::error(1, "srun", line));
        }
        let output = output.unwrap_or(usual.clone());
        Ok(Self([input.unwrap_or(usual), output.clone(), error.unwrap_or(output)]))
    }

    pub fn routes(&self, job: &JobView, work_dir: &Path, place: &TaskPlace) -> [Route; 3] {
        self.0.each_ref().map(|choice| match choice {
            Choice::All => Route::Srun,
            Choice::Task(rank) if *rank == place.rank => Route::Srun,
            Choice::Task(_) | Choice::None => Route::Nothing,
            Choice::Pattern(pattern) => {
                let name = task_file(pattern, job, place);
                // No node's name is empty, and no task has this number.
                let nowhere = TaskPlace { rank: u32::MAX, node_id: u32::MAX, node: "", ..*place };
                match name == task_file(pattern, job, &nowhere) {
                    true => Route::Shared(work_dir.join(name)),
                    false => Route::Own(work_dir.join(name)),
                }
            }
        })
    }
}

impl Choice {
    fn new(text: Box<Path>) -> Self {
        match text.to_str() {
            Some(word) if word.eq_ignore_ascii_case("all") => Self::All,
            Some(word) if word.eq_ignore_ascii_case("none") => Self::None,
            word => word.and_then(digits).map_or(Self::Pattern(text), Self::Task),
        }
    }
}
