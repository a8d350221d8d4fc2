//! The part of `srun`.

use std::collections::BTreeMap;

use duly_wire::Cause;
use duly_wire::step::*;

use crate::harness::*;
use crate::roles::NODE;

pub fn rig_with_a_share() -> Rig {
    let mut rig = Rig::new();
    rig.bring_up(&rig.second_share(1));
    rig
}

/// The supervisor would otherwise wait for a step for good.
pub fn end(mut rig: Rig) {
    rig.controller.order(cancel(attempt(1)));
    assert_eq!(rig.controller.finished().cause, Cause::Stopped);
}

pub fn task(rig: &Rig, rank: u32, command: &str) -> Task {
    Task {
        rank,
        program: "sh".into(),
        arguments: vec!["-c".into(), command.into()],
        environment: vec![
            ("PATH".into(), "/nowhere:/usr/bin:/bin".into()),
            ("RANK".into(), rank.to_string().into()),
        ],
        work_dir: rig.path(""),
        umask: 0o027,
        stdin: Input::None,
        stdout: Output::Pipe,
        stderr: Output::Pipe,
        ..Task::default()
    }
}

/// A step of job 1.
pub fn start(rig: &Rig, step: u32, tasks: Vec<Task>) -> StepLink {
    let link = StepLink::open(&rig.layout, NODE, attempt(1)).unwrap();
    link.send(Request::Run(Run { step, tasks, ..Run::default() })).unwrap();
    link
}

#[derive(Debug, Default)]
pub struct Heard {
    pub stdout: BTreeMap<u32, String>,
    pub stderr: BTreeMap<u32, String>,
    pub exits: BTreeMap<u32, TaskExit>,
    pub others: Vec<Event>,
}

impl Heard {
    /// Listens until the link closes.
    pub fn all(mut link: StepLink) -> Self {
        let mut heard = Self::default();
        while let Some(event) = link.receive().unwrap() {
            match event {
                Event::Output { rank, stream, bytes } => {
                    assert!(!heard.exits.contains_key(&rank), "task {rank} writes after its exit");
                    let texts = if stream == Stream::Stdout {
                        &mut heard.stdout
                    } else {
                        &mut heard.stderr
                    };
                    texts.entry(rank).or_default().push_str(str::from_utf8(&bytes).unwrap());
                }
                Event::Exited(exit) => assert_eq!(heard.exits.insert(exit.rank, exit), None),
                other => heard.others.push(other),
            }
        }
        heard
    }

    pub fn exit(&self, rank: u32) -> (u8, i32) {
        let exit = self.exits[&rank].exit;
        (exit.code, exit.signal.into())
    }
}
