//! What passes between `srun` and a job's supervisor.

use super::*;
use crate::step::server::Call;
use crate::step::{
    Binding, Event, Input, Mpi, MpiKind, MpiNode, Output, Pty, Request, Run, Stream, Task,
    TaskExit, TaskSample, WindowSize,
};

random! { d:
    OsString => d.any::<Box<OsStr>>().into();
    PathBuf => d.any::<Box<Path>>().into();
    Call => one_of!(d: Self::Step(d.any()), Self::Hold, Self::Release(d.any()), Self::Probe,
        Self::Sample, Self::Notify(d.any()), Self::Deposit(d.any()));
    Request => one_of!(d: Self::Run(d.any()), Self::Input(d.any()), Self::EndInput,
        Self::Resize(d.any()), Self::Signal(d.any()), Self::Kill, Self::HoldOutput(d.any()),
        Self::Peer { from: d.any(), bytes: d.any() });
    Binding => one_of!(d: Self::None, Self::Count(d.any()), Self::Cpus(d.any()),
        Self::Sockets(d.any()), Self::Domains(d.any()));
    Mpi => Self {
        kind: d.any(),
        job: d.any(),
        step: d.any(),
        node: one_of!(d: 0, 1),
        nodes: [vec![0, 2], vec![1]].map(|ranks| MpiNode { name: d.any(), ranks }).into(),
        applications: one_of!(d: Vec::new(), vec![0, 0, 1]),
    };
    Input => one_of!(d: Self::None, Self::Pipe, Self::File(d.any()));
    Output => one_of!(d: Self::None, Self::Pipe, Self::File { path: d.any(), append: d.any() });
    Event => one_of!(d: Self::Message(d.any()),
        Self::Output { rank: d.any(), stream: d.any(), bytes: d.any() },
        Self::InputTaken, Self::Exited(d.any()), Self::Stopping(d.any()), Self::Refused(d.any()),
        Self::Peer { to: d.any(), bytes: d.any() },
        Self::Aborted { rank: d.any(), code: d.any::<u32>() as i32, message: d.any() });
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
        launching: d.any(),
        is_helper: false,
        stdin: d.any(),
        stdout: d.any(),
        stderr: d.any(),
        pty: d.any(),
        binding: d.any(),
        reports_binding: d.any(),
        prolog: d.any(),
        site_hooks: Default::default(),
        epilog: d.any(),
    };
}

plain_enums! {
    Stream { Stdout Stderr }
    MpiKind { Pmi2 Pmix }
}

records! {
    Run { step tasks mpi memory_mib }
    Pty { size term }
    WindowSize { rows columns }
    TaskExit { rank exit usage extras failure }
    TaskSample {
        step rank pids usage rss_kib virtual_kib max_virtual_kib major_faults read_bytes written_bytes
        gpu peak_gpu
    }
}
