//! Submissions. Sender and receiver make the same checks, so both give the same reasons.

use std::mem::take;
use std::sync::Arc;

use duly_core::{
    ArraySpec, Component, JobId, Refusal, RefusalKind, Submission, SubmissionKey, User,
};
use prost::Message;

use super::spec::{describe, described};
use super::{Decoded, Wire, exactly, present};
use crate::bounds::{self, MAX_ENVIRONMENT_BYTES, MAX_OPTIONS_BYTES, MAX_SCRIPT_BYTES};
use crate::{DecodeError, Peer, SubmitRequest, pb};

pub(crate) fn encode(request: &SubmitRequest) -> Decoded<pb::Submit> {
    let message = pb::Submit {
        key: request.submission.key.map_or_else(Vec::new, |key| key.0.into()),
        script: request.script.clone(),
        environment: request.environment.clone(),
        ..options(&request.submission)
    };
    check(&message)?;
    Ok(message)
}

pub(crate) fn decode(mut message: pb::Submit, peer: &Peer) -> Decoded<SubmitRequest> {
    check(&message)?;
    let key = Some(SubmissionKey(exactly(&message.key, "submission's key")?));
    let (script, environment) = (take(&mut message.script), take(&mut message.environment));
    let submission = Submission { key, ..from_options(message, peer)? };
    Ok(SubmitRequest { submission, script, environment })
}

/// All but its key, script and environment.
pub(crate) fn options(submission: &Submission) -> pb::Submit {
    let component = |it: &Component| pb::Component {
        description: Some(describe(&it.spec)),
        request: Some(it.request.to_wire()),
    };
    pb::Submit {
        description: Some(describe(&submission.spec)),
        request: Some(submission.request.to_wire()),
        held: submission.held,
        array: submission.array.to_wire(),
        dependency: submission.dependency.to_wire(),
        promise: submission.promise.to_wire(),
        components: submission.components.iter().map(component).collect(),
        ..pb::Submit::default()
    }
}

pub(crate) fn from_options(message: pb::Submit, peer: &Peer) -> Decoded<Submission> {
    check_options(message.encoded_len())?;
    let owner = User { uid: peer.uid, gid: peer.gid, name: "".into() };
    let component = |it: pb::Component| {
        let spec = Arc::new(described(it.description, owner.clone())?);
        Ok(Component { spec, request: Wire::required(it.request, "component's request")? })
    };
    Ok(Submission {
        key: None,
        components: message.components.into_iter().map(component).collect::<Decoded<_>>()?,
        spec: Arc::new(described(message.description, owner)?),
        request: Wire::required(message.request, "job's request")?,
        held: message.held,
        array: Wire::from_wire(message.array)?,
        dependency: Wire::from_wire(message.dependency)?,
        groups: Vec::new(),
        promise: Wire::from_wire(message.promise)?,
    })
}

pub(crate) fn check_options(size: usize) -> Decoded<()> {
    bounds::check("list of options and arguments", size, MAX_OPTIONS_BYTES)
}

fn check(message: &pb::Submit) -> Decoded<()> {
    if message.key.is_empty() {
        return Err(DecodeError("the submission has no key".into()));
    }
    if message.description.as_ref().is_none_or(|description| description.program.is_none()) {
        return Err(DecodeError("the submission has no program".into()));
    }
    let (script, environment) = (message.script.len(), message.environment.len());
    bounds::check("script", script, MAX_SCRIPT_BYTES)?;
    bounds::check("environment", environment, MAX_ENVIRONMENT_BYTES)?;
    check_options(message.encoded_len() - script - environment)
}

impl Wire for ArraySpec {
    type Message = pb::ArraySpec;

    fn to_wire(&self) -> pb::ArraySpec {
        pb::ArraySpec { indexes: Some(self.indexes.to_wire()), throttle: self.throttle }
    }

    fn from_wire(message: pb::ArraySpec) -> Decoded<Self> {
        let indexes = Wire::required(message.indexes, "set of array indexes")?;
        Ok(Self { indexes, throttle: message.throttle })
    }
}

enumeration!(RefusalKind, RefusalKind, "kind of refusal":
    UnknownPartition, UnknownNode, UnknownFeature, UnknownResource, CpusPerNode, MemoryPerNode,
    NoSuchNodes, TooWide, TooLong, BadArray, BadDependency, NotPermitted, Malformed,
    UnknownAccount, UnknownQos, UnknownReservation, UnknownLicence, PartitionClosed, GroupDenied,
    AccountDenied, QosDenied, ReservationDenied, OverLimit, Outdated, Duplicate, InUse, Overlap,
    NodesBusy, UnknownJob, CannotPromise, BreaksPromises, PastDeadline, NotWaiting, ByRule,
    UnknownDataset, NoLegalNode, TooDear);

impl Wire for Refusal {
    type Message = pb::Refusal;

    fn to_wire(&self) -> pb::Refusal {
        pb::Refusal {
            kind: self.kind.to_wire(),
            subject: self.subject.clone(),
            message: self.message.clone(),
            breach: self.breach.to_wire().map(Box::new),
        }
    }

    fn from_wire(pb::Refusal { kind, subject, message, breach }: pb::Refusal) -> Decoded<Self> {
        let breach = Wire::from_wire(breach.map(|breach| *breach))?;
        Ok(Self { kind: Wire::from_wire(kind)?, subject, message, breach })
    }
}

impl Wire for Result<JobId, Refusal> {
    type Message = pb::SubmitReply;

    fn to_wire(&self) -> pb::SubmitReply {
        let answer = match self {
            Ok(job) => pb::submit_reply::Answer::Job(job.0),
            Err(refusal) => pb::submit_reply::Answer::Refusal(refusal.to_wire()),
        };
        pb::SubmitReply { answer: Some(answer) }
    }

    fn from_wire(message: pb::SubmitReply) -> Decoded<Self> {
        Ok(match present(message.answer, "answer to the submission")? {
            pb::submit_reply::Answer::Job(job) => Ok(JobId::from_wire(job)?),
            pb::submit_reply::Answer::Refusal(refusal) => Err(Wire::from_wire(refusal)?),
        })
    }
}
