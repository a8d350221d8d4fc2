use std::ffi::{OsStr, OsString};
use std::num::NonZeroU32;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use duly_core::{BlobId, JobSpec, Labels, Part, Program, Time, Uid, User};

use super::{Decoded, Wire, byte, exactly, present};
use crate::{DecodeError, pb};

const NO_BLOB: BlobId = BlobId([0; 32]);

impl Wire for JobSpec {
    type Message = pb::JobSpec;

    fn to_wire(&self) -> pb::JobSpec {
        let program = self.program.as_deref();
        pb::JobSpec {
            description: Some(describe(self)),
            owner_uid: self.owner.uid.0,
            owner_gid: self.owner.gid,
            owner_name: self.owner.name.to_wire(),
            script_hash: program.map_or_else(Vec::new, |it| it.script.0.into()),
            environment_hash: program.map_or_else(Vec::new, |it| it.environment.0.into()),
        }
    }

    fn from_wire(message: pb::JobSpec) -> Decoded<Self> {
        let name = message.owner_name.into();
        let owner = User { uid: Uid(message.owner_uid), gid: message.owner_gid, name };
        let mut spec = described(message.description, owner)?;
        if let Some(program) = &mut spec.program {
            program.script = BlobId(exactly(&message.script_hash, "script's hash")?);
            program.environment = BlobId(exactly(&message.environment_hash, "environment's hash")?);
        }
        Ok(spec)
    }
}

/// Leaves out the owner and the blob ids.
pub(super) fn describe(spec: &JobSpec) -> pb::Description {
    pb::Description {
        name: spec.name.to_wire(),
        account: spec.account.to_wire(),
        qos: spec.qos.to_wire(),
        nice: spec.nice,
        priority: spec.priority.map_or(0, u32::from),
        component: spec.part.map_or(0, |part| part.offset.into()),
        component_count: spec.part.map_or(0, |part| part.count.into()),
        begin: spec.begin.map(|time| time.0),
        program: spec.program.as_deref().map(describe_program),
        timing: spec.timing.to_wire(),
        requeue: spec.requeue,
        warning: spec.warning.to_wire(),
        is_interactive: spec.is_interactive,
        labels: spec.labels.to_wire(),
    }
}

/// The blob ids are zero.
pub(super) fn described(message: Option<pb::Description>, owner: User) -> Decoded<JobSpec> {
    let message = present(message, "job's description")?;
    let offset = byte(message.component, "component")?;
    let count = byte(message.component_count, "count of components")?;
    Ok(JobSpec {
        owner,
        name: message.name.into(),
        account: message.account.map(Into::into),
        qos: message.qos.map(Into::into),
        nice: message.nice,
        priority: NonZeroU32::new(message.priority),
        part: (offset < count).then_some(Part { offset, count }),
        begin: message.begin.map(Time),
        program: message.program.map(described_program).transpose()?.map(Box::new),
        timing: Wire::from_wire(message.timing)?,
        requeue: message.requeue,
        warning: Wire::from_wire(message.warning)?,
        is_interactive: message.is_interactive,
        labels: Wire::from_wire(message.labels)?,
        treatment: None,
    })
}

fn describe_program(program: &Program) -> pb::Program {
    pb::Program {
        source: program.source.to_wire(),
        arguments: program.arguments.iter().map(Wire::to_wire).collect(),
        work_dir: program.work_dir.to_wire(),
        stdin: program.stdin.to_wire(),
        stdout: program.stdout.to_wire(),
        stderr: program.stderr.to_wire(),
        append_output: program.append_output,
        umask: program.umask,
    }
}

fn described_program(message: pb::Program) -> Decoded<Program> {
    if message.umask > 0o777 {
        return Err(DecodeError(format!("the umask {:o} is over 777", message.umask)));
    }
    Ok(Program {
        script: NO_BLOB,
        environment: NO_BLOB,
        source: Wire::from_wire(message.source)?,
        arguments: Vec::from_wire(message.arguments)?.into(),
        work_dir: Wire::from_wire(message.work_dir)?,
        stdin: Wire::from_wire(message.stdin)?,
        stdout: Wire::from_wire(message.stdout)?,
        stderr: Wire::from_wire(message.stderr)?,
        append_output: message.append_output,
        umask: message.umask,
    })
}

impl Wire for Labels {
    type Message = Vec<pb::Label>;

    fn to_wire(&self) -> Self::Message {
        self.iter()
            .map(|(name, value)| pb::Label { name: name.into(), value: value.into() })
            .collect()
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(message.into_iter().map(|it| (it.name, it.value)).collect())
    }
}

impl Wire for Box<OsStr> {
    type Message = Vec<u8>;

    fn to_wire(&self) -> Vec<u8> {
        self.as_bytes().into()
    }

    fn from_wire(bytes: Vec<u8>) -> Decoded<Self> {
        Ok(system_text(bytes, "an argument")?.into())
    }
}

impl Wire for Box<Path> {
    type Message = Vec<u8>;

    fn to_wire(&self) -> Vec<u8> {
        self.as_os_str().as_bytes().into()
    }

    fn from_wire(bytes: Vec<u8>) -> Decoded<Self> {
        Ok(PathBuf::from(system_text(bytes, "a path")?).into())
    }
}

fn system_text(bytes: Vec<u8>, what: &str) -> Decoded<OsString> {
    if bytes.contains(&0) {
        return Err(DecodeError(format!("{what} of the job contains a zero byte")));
    }
    Ok(OsString::from_vec(bytes))
}
