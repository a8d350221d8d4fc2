//! What passes between `srun` and a job's supervisor.

use super::*;
use crate::step::server::Call;
use crate::step::{Event, Input, Output, Pty, Request, Run, Stream, Task, TaskExit, WindowSize};

random! { d:
    OsString => d.any::<Box<OsStr>>().into();
    PathBuf => d.any::<Box<Path>>().into();
    Call => one_of!(d: Self::Step(d.any()), Self::Hold, Self::Release(d.any()), Self::Probe);
    Request => one_of!(d: Self::Run(d.any()), Self::Input(d.any()), Self::EndInput,
        Self::Resize(d.any()), Self::Signal(d.any()), Self::Kill);
    Input => one_of!(d: Self::None, Self::Pipe, Self::File(d.any()));
    Output => one_of!(d: Self::None, Self::Pipe, Self::File { path: d.any(), append: d.any() });
    Event => one_of!(d: Self::Output { rank: d.any(), stream: d.any(), bytes: d.any() },
        Self::InputTaken, Self::Exited(d.any()), Self::Stopping(d.any()), Self::Refused(d.any()));
    Task => Self {
        rank: d.any(),
        program: d.any(),
        arguments: d.any(),
        // A variable's name has no `=`, though its value may.
        environment: (0..d.below(3))
            .map(|_| (d.any::<String>().into(), one_of!(d: d.any(), "a=b".into())))
            .collect(),
        work_dir: d.any(),
        umask: d.any(),
        stdin: d.any(),
        stdout: d.any(),
        stderr: d.any(),
        pty: d.any(),
    };
}

plain_enums! {
    Stream { Stdout Stderr }
}

records! {
    Run { step tasks }
    Pty { size term }
    WindowSize { rows columns }
    TaskExit { rank exit usage failure }
}
