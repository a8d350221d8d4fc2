//! A script's request, as it travels. The script itself stays with whoever asks.

use std::ops::ControlFlow;

use duly_core::{
    Caller, Features, GresRequest, JobFilter, JobQuery, JobSpec, Limit, Memory, Name, Per, Request,
    Size, Span, Submission, Switches, User,
};
use serde::{Deserialize, Serialize};

use super::draft_wants::DraftWants;
use super::lines::GpuForm;
use super::past::HISTORY;
use super::tryout::{Wish, signal_lead_s};
use crate::{Chronicle, InquiryError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    /// Without it, whoever asks.
    user: Option<String>,
    name: String,
    account: Option<String>,
    qos: Option<String>,
    nice: i32,
    array_tasks: Option<u64>,
    limit: Option<DraftLimit>,
    least_limit_ms: Option<i64>,
    signal_lead_s: u16,
    tasks: Option<u32>,
    tasks_per_node: Option<u32>,
    cpus_per_task: u32,
    cpus_per_gpu: Option<u32>,
    threads_per_core: Option<u32>,
    least_cpus: Option<u32>,
    nodes: (u32, Option<u32>),
    #[serde(with = "DraftMemory")]
    memory: Memory,
    exclusive: bool,
    partitions: Vec<String>,
    gres: Vec<DraftGres>,
    gpu_form: GpuForm,
    features: Vec<Vec<String>>,
    required_nodes: Vec<String>,
    excluded_nodes: Vec<String>,
    licences: Vec<(String, u64)>,
    reservation: Option<String>,
    switches: Option<(u32, Option<i64>)>,
    wants: DraftWants,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum DraftLimit {
    Millis(i64),
    Unlimited,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Memory")]
enum DraftMemory {
    Unspecified,
    PerNode(u64),
    PerCpu(u64),
    PerGpu(u64),
    All,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Per")]
enum DraftPer {
    Node,
    Task,
    Job,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct DraftGres {
    name: String,
    kind: Option<String>,
    count: u64,
    #[serde(with = "DraftPer")]
    per: Per,
}

pub(super) fn strings(names: &[Name]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

pub(super) fn names(strings: &[String]) -> Vec<Name> {
    strings.iter().map(|it| it.as_str().into()).collect()
}

impl Draft {
    pub fn new(submission: &Submission, user: Option<String>) -> Result<Self, InquiryError> {
        let Submission { spec, request, array, components, .. } = submission;
        if !components.is_empty() {
            return Err(super::heterogeneous());
        }
        let gres = |it: &GresRequest| DraftGres {
            name: it.name.to_string(),
            kind: it.kind.as_deref().map(Into::into),
            count: it.count,
            per: it.per,
        };
        Ok(Self {
            user,
            name: spec.name.to_string(),
            account: spec.account.as_deref().map(Into::into),
            qos: spec.qos.as_deref().map(Into::into),
            nice: spec.nice,
            array_tasks: array.as_ref().map(|array| array.indexes.len()),
            limit: request.limit.map(|limit| match limit {
                Limit::Finite(span) => DraftLimit::Millis(span.0),
                Limit::Unlimited => DraftLimit::Unlimited,
            }),
            least_limit_ms: request.least_limit.map(|it| it.0),
            signal_lead_s: signal_lead_s(spec),
            tasks: request.tasks,
            tasks_per_node: request.tasks_per_node,
            cpus_per_task: request.cpus_per_task,
            cpus_per_gpu: request.cpus_per_gpu,
            threads_per_core: request.threads_per_core,
            least_cpus: request.least_cpus,
            nodes: (request.min_nodes, request.max_nodes),
            memory: request.memory,
            exclusive: request.exclusive,
            partitions: strings(&request.partitions),
            gres: request.gres.iter().map(gres).collect(),
            gpu_form: GpuForm::of(spec),
            features: request.features.0.iter().map(|all| strings(all)).collect(),
            required_nodes: strings(&request.required_nodes),
            excluded_nodes: strings(&request.excluded_nodes),
            licences: request.licences.iter().map(|(name, it)| (name.to_string(), *it)).collect(),
            reservation: request.reservation.as_deref().map(Into::into),
            switches: request.switches.map(|it| (it.count, it.max_wait.map(|wait| wait.0))),
            wants: DraftWants::new(request.wants()),
        })
    }

    fn request(&self) -> Request {
        let gres = |it: &DraftGres| GresRequest {
            name: it.name.as_str().into(),
            kind: it.kind.as_deref().map(Into::into),
            count: it.count,
            per: it.per,
        };
        Request {
            limit: self.limit.map(|limit| match limit {
                DraftLimit::Millis(millis) => Limit::Finite(Span(millis)),
                DraftLimit::Unlimited => Limit::Unlimited,
            }),
            least_limit: self.least_limit_ms.map(Span),
            tasks: self.tasks,
            tasks_per_node: self.tasks_per_node,
            cpus_per_task: self.cpus_per_task,
            cpus_per_gpu: self.cpus_per_gpu,
            threads_per_core: self.threads_per_core,
            least_cpus: self.least_cpus,
            min_nodes: self.nodes.0,
            max_nodes: self.nodes.1,
            memory: self.memory,
            exclusive: self.exclusive,
            partitions: names(&self.partitions),
            gres: self.gres.iter().map(gres).collect(),
            features: Features(self.features.iter().map(|all| names(all)).collect()),
            required_nodes: names(&self.required_nodes),
            excluded_nodes: names(&self.excluded_nodes),
            licences: self.licences.iter().map(|(name, it)| (name.as_str().into(), *it)).collect(),
            reservation: self.reservation.as_deref().map(Into::into),
            switches: self
                .switches
                .map(|(count, wait)| Switches { count, max_wait: wait.map(Span) }),
            // The jobs that it names are gone by the next run.
            neighbours: None,
            wants: self.wants.wants(),
        }
    }

    pub(super) fn wish(
        &self,
        chronicle: &dyn Chronicle,
        caller: &Caller,
    ) -> Result<Wish, InquiryError> {
        let spec = JobSpec {
            account: self.account.as_deref().map(Into::into),
            qos: self.qos.as_deref().map(Into::into),
            nice: self.nice,
            ..JobSpec::new(self.owner(chronicle, caller)?, self.name.as_str().into())
        };
        Ok(Wish {
            spec,
            request: self.request(),
            size: Size::default(),
            array_tasks: self.array_tasks,
            signal_lead: Span::seconds(self.signal_lead_s.into()),
            gpu_form: self.gpu_form,
            groups: Vec::new(),
            sought_cheapest: self.wants.seeks_cheapest,
        })
    }

    /// History knows who somebody is on a saved run too.
    fn owner(&self, chronicle: &dyn Chronicle, caller: &Caller) -> Result<User, InquiryError> {
        if self.user.is_some() && !caller.is_operator() {
            let cause = "only an operator may ask for advice as another user";
            return Err(InquiryError::Denied(cause.to_owned()));
        }
        if self.user.is_none() && !caller.is(caller.uid) {
            return Err(InquiryError::Denied("a visitor has no jobs to go by".to_owned()));
        }
        let own_name = || caller.name.clone().or_else(|| chronicle.user_name(caller.uid));
        let Some(name) = &self.user else {
            let name = own_name().unwrap_or_else(|| caller.uid.0.to_string().into());
            return Ok(User { uid: caller.uid, gid: caller.uid.0, name });
        };
        let query = JobQuery {
            filter: JobFilter { names: vec![self.name.as_str().into()], ..JobFilter::default() },
            ended_since: Some(chronicle.state().now() - HISTORY),
            ..JobQuery::default()
        };
        let mut found = None;
        chronicle.each_job(&query, &mut |job| {
            found = (*job.spec.owner.name == **name).then(|| job.spec.owner.clone());
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        found.ok_or_else(|| {
            InquiryError::NotFound(format!("{name:?} has had no job named {:?} lately", self.name))
        })
    }
}
