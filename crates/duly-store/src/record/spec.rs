use std::ffi::OsStr;
use std::num::NonZeroU32;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use duly_core::{BlobId, JobSpec, Labels, Part, Program, Time, Uid, User};

use super::Sharing;
use super::field::{byte, fixed, load_path, path_bytes, text};
use super::preemption::WarningRecord;
use super::promise::TimingRecord;
use super::treatment::encode_treatment;
use crate::error::Fallible;

message!(SpecRecord {
    1 => uid: u32 [uint32],
    2 => gid: u32 [uint32],
    3 => user: String [string],
    4 => name: String [string],
    5 => account: Option<String> [string, optional],
    6 => qos: Option<String> [string, optional],
    7 => nice: i32 [sint32],
    8 => begin_ms: Option<i64> [int64, optional],
    9 => program: Option<ProgramRecord> [message, optional],
    10 => labels: Vec<LabelRecord> [message, repeated],
    11 => requeue: Option<bool> [bool, optional],
    12 => warning: Option<WarningRecord> [message, optional],
    13 => is_interactive: bool [bool],
    14 => timing: Option<TimingRecord> [message, optional],
    15 => priority: u32 [uint32],
    16 => part: Option<PartRecord> [message, optional],
    /// A `TreatmentRecord`, still encoded.
    17 => treatment: Option<Vec<u8>> [bytes = "vec", optional],
});

message!(
    /// Paths and arguments are bytes, because they need not be UTF-8.
    ProgramRecord {
        1 => script: Vec<u8> [bytes = "vec"],
        2 => environment: Vec<u8> [bytes = "vec"],
        3 => source: Option<Vec<u8>> [bytes = "vec", optional],
        4 => arguments: Vec<Vec<u8>> [bytes = "vec", repeated],
        5 => work_dir: Vec<u8> [bytes = "vec"],
        6 => stdin: Option<Vec<u8>> [bytes = "vec", optional],
        7 => stdout: Option<Vec<u8>> [bytes = "vec", optional],
        8 => stderr: Option<Vec<u8>> [bytes = "vec", optional],
        9 => append_output: bool [bool],
        10 => umask: u32 [uint32],
    }
);

message!(PartRecord {
    1 => offset: u32 [uint32],
    2 => count: u32 [uint32],
});

message!(LabelRecord {
    1 => name: String [string],
    2 => value: String [string],
});

pub(super) fn label_records(labels: &Labels) -> Vec<LabelRecord> {
    labels
        .iter()
        .map(|(name, value)| LabelRecord { name: name.into(), value: value.into() })
        .collect()
}

pub(super) fn load_labels(records: Vec<LabelRecord>) -> Labels {
    records.into_iter().map(|label| (label.name, label.value)).collect()
}

impl From<&JobSpec> for SpecRecord {
    fn from(spec: &JobSpec) -> Self {
        Self {
            uid: spec.owner.uid.0,
            gid: spec.owner.gid,
            user: text(&spec.owner.name),
            name: text(&spec.name),
            account: spec.account.as_ref().map(text),
            qos: spec.qos.as_ref().map(text),
            nice: spec.nice,
            priority: spec.priority.map_or(0, u32::from),
            part: spec
                .part
                .map(|it| PartRecord { offset: it.offset.into(), count: it.count.into() }),
            begin_ms: spec.begin.map(|time| time.0),
            program: spec.program.as_deref().map(Into::into),
            labels: label_records(&spec.labels),
            timing: spec.timing.as_deref().map(Into::into),
            requeue: spec.requeue,
            warning: spec.warning.map(Into::into),
            is_interactive: spec.is_interactive,
            treatment: spec.treatment.as_deref().map(encode_treatment),
        }
    }
}

impl SpecRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Arc<JobSpec>> {
        Ok(Arc::new(JobSpec {
            owner: User { uid: Uid(self.uid), gid: self.gid, name: sharing.name(&self.user) },
            name: sharing.name(&self.name),
            account: sharing.optional(self.account),
            qos: sharing.optional(self.qos),
            nice: self.nice,
            priority: NonZeroU32::new(self.priority),
            part: self.part.map(PartRecord::load).transpose()?,
            begin: self.begin_ms.map(Time),
            timing: self.timing.map(TimingRecord::load),
            requeue: self.requeue,
            warning: self.warning.map(WarningRecord::load).transpose()?,
            is_interactive: self.is_interactive,
            program: self.program.map(ProgramRecord::load).transpose()?,
            labels: load_labels(self.labels),
            treatment: self.treatment.map(|it| sharing.treatment(it)).transpose()?,
        }))
    }
}

impl PartRecord {
    fn load(self) -> Fallible<Part> {
        let offset = byte(self.offset, "component")?;
        Ok(Part { offset, count: byte(self.count, "count of components")? })
    }
}

impl From<&Program> for ProgramRecord {
    fn from(program: &Program) -> Self {
        Self {
            script: program.script.0.into(),
            environment: program.environment.0.into(),
            source: program.source.as_deref().map(path_bytes),
            arguments: program.arguments.iter().map(|word| word.as_bytes().into()).collect(),
            work_dir: path_bytes(&program.work_dir),
            stdin: program.stdin.as_deref().map(path_bytes),
            stdout: program.stdout.as_deref().map(path_bytes),
            stderr: program.stderr.as_deref().map(path_bytes),
            append_output: program.append_output,
            umask: program.umask,
        }
    }
}

impl ProgramRecord {
    fn load(self) -> Fallible<Box<Program>> {
        Ok(Box::new(Program {
            script: BlobId(fixed(&self.script, "script's hash")?),
            environment: BlobId(fixed(&self.environment, "environment's hash")?),
            source: self.source.map(load_path),
            arguments: self.arguments.iter().map(|word| OsStr::from_bytes(word).into()).collect(),
            work_dir: load_path(self.work_dir),
            stdin: self.stdin.map(load_path),
            stdout: self.stdout.map(load_path),
            stderr: self.stderr.map(load_path),
            append_output: self.append_output,
            umask: self.umask,
        }))
    }
}
