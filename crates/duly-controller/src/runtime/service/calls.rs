//! Where each call goes.

use std::sync::Arc;

use duly_core::admit::step::StepRequest;
use duly_core::{
    AccountsView, BlobId, Caller, Change, ClusterView, Control, JobFilter, JobId, JobQuery, JobRef,
    PrioritiesView, Private, Problem, Program, Receipt, Refusal, State, Submission, Trial,
};
use duly_store::blob_id;
use duly_wire::host::{HostReply, HostRequest};
use duly_wire::{
    CallKind, Fault, Hello, Listing, Order, Peer, Report, Service, StepEnd, StepVerdict,
    SubmitRequest, Until, Verification, Visit,
};
use tokio::sync::{mpsc, oneshot};

use super::{Front, blocking};
use crate::runtime::reads::{self, Histories};
use crate::runtime::stepper::Published;
use crate::runtime::{now, waits};
use crate::{Answer, Call};

fn mismatch(answer: Answer) -> Fault {
    Fault::Invalid(format!("the controller's answer does not fit the call: {answer:?}"))
}

impl Front {
    /// Fills in its owner's name and groups.
    async fn identify(&self, peer: &Peer, submission: &mut Submission) -> Result<Caller, Fault> {
        let caller = self.caller(peer).await?;
        Arc::make_mut(&mut submission.spec).owner.name =
            self.access.submitter(peer, &caller).await?;
        submission.groups = self.access.groups_of(peer, &self.layout()).await?;
        Ok(caller)
    }

    /// Another's is given only once that is on record.
    async fn blob(
        &self,
        peer: &Peer,
        job: JobId,
        (action, which): (&str, fn(&Program) -> BlobId),
    ) -> Result<Vec<u8>, Fault> {
        let caller = self.caller(peer).await?;
        let read = move |state: &State, history: &Histories, caller: &Caller| {
            reads::blob(state, history, caller, job, which)
        };
        let (content, is_own) = self.read(caller.clone(), read).await??;
        if !is_own {
            self.record(caller, action, &job.to_string()).await?;
        }
        Ok(content)
    }
}

impl Service for Front {
    fn visit(&self, peer: &Peer, kind: CallKind) -> Visit {
        Some(Box::new(self.traffic.begin(peer.uid, kind)))
    }

    fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        crate::runtime::in_background(work)
    }

    async fn statistics(&self, peer: Peer, resets: bool) -> Result<Vec<u8>, Fault> {
        let (caller, uid) = (self.caller(&peer).await?, peer.uid);
        let cycles = Arc::clone(&self.published.borrow().cycles);
        if resets {
            if !caller.is_operator() {
                return Err(Fault::Denied("only an operator may reset the counters".into()));
            }
            self.record(caller.clone(), "Reset Counters", "").await?;
            cycles.reset(now());
            self.traffic.reset();
        }
        let private = [Private::Jobs, Private::Usage, Private::Users];
        let hides_others = self.state().sight(&caller).hides_any(&private);
        let mut statistics = self.read(caller, move |state, _, _| cycles.statistics(state)).await?;
        self.traffic.fill_in(&mut statistics);
        statistics.rpcs_by_user.retain(|it| !hides_others || it.id == uid.0);
        serde_json::to_vec(&statistics).map_err(|cause| Fault::Invalid(cause.to_string()))
    }

    async fn submit(
        &self,
        peer: Peer,
        mut request: SubmitRequest,
    ) -> Result<Result<JobId, Refusal>, Fault> {
        let caller = self.identify(&peer, &mut request.submission).await?;
        if let Some(program) = &mut Arc::make_mut(&mut request.submission.spec).program {
            program.script = blob_id(&request.script);
            program.environment = blob_id(&request.environment);
        }
        match self.call(caller, Call::Submit(Box::new(request))).await? {
            Answer::Submitted(verdict) => Ok(verdict),
            other => Err(mismatch(other)),
        }
    }

    async fn trial(
        &self,
        peer: Peer,
        mut submission: Submission,
    ) -> Result<Result<Trial, Refusal>, Fault> {
        let caller = self.identify(&peer, &mut submission).await?;
        self.read(caller, move |state, history, caller| {
            reads::trial(state, history, caller, submission)
        })
        .await?
    }

    async fn control(&self, peer: Peer, control: Control) -> Result<Vec<Problem>, Fault> {
        let caller = self.caller(&peer).await?;
        if super::cancelling::is_large(&control, &self.published.borrow().state) {
            return self.cancel_in_parts(caller, control).await.map(|()| Vec::new());
        }
        match self.call(caller, Call::Control(control)).await? {
            Answer::Controlled(problems) => Ok(problems),
            other => Err(mismatch(other)),
        }
    }

    async fn start_step(&self, peer: Peer, request: StepRequest) -> Result<StepVerdict, Fault> {
        let caller = self.caller(&peer).await?;
        loop {
            let verdict =
                match self.call(caller.clone(), Call::StartStep(request.clone().into())).await? {
                    Answer::StepStarted(verdict) => *verdict,
                    other => return Err(mismatch(other)),
                };
            if !verdict.as_ref().is_err_and(|it| waits::holds_up(&request, it)) {
                return Ok(verdict);
            }
            waits::turn(self.published.clone(), &caller, &request).await;
        }
    }

    async fn end_step(&self, peer: Peer, end: StepEnd) -> Result<(), Fault> {
        self.call(self.caller(&peer).await?, Call::EndStep(end)).await.map(drop)
    }

    async fn change(
        &self,
        peer: Peer,
        mut change: Change,
    ) -> Result<Result<Receipt, Refusal>, Fault> {
        let caller = self.caller(&peer).await?;
        if let Some(amendment) = change.amendment_mut() {
            amendment.groups = self.access.groups_of(&peer, &self.layout()).await?;
        }
        match self.call(caller, Call::Change(change)).await? {
            Answer::Changed(verdict) => Ok(verdict),
            other => Err(mismatch(other)),
        }
    }

    async fn jobs(&self, peer: Peer, query: JobQuery) -> Result<Listing, Fault> {
        let caller = self.caller(&peer).await?;
        let turn = self.reads.turn(&caller, 0).await?;
        Ok(reads::list(self.state(), Arc::clone(&self.history), caller, query, turn))
    }

    async fn cluster(&self, peer: Peer) -> Result<ClusterView, Fault> {
        let caller = self.caller(&peer).await?;
        // Before the state is taken, so that a node that calls meanwhile is in one or the other.
        let returning = self.published.borrow().returning.clone();
        let mut view = self.read(caller, |state, _, caller| state.sight(caller).cluster()).await?;
        returning.excuse(&mut view, now());
        Ok(view)
    }

    async fn outline(&self, peer: Peer) -> Result<ClusterView, Fault> {
        let caller = self.caller(&peer).await?;
        Ok(self.state().sight(&caller).outline())
    }

    async fn accounts(&self, peer: Peer) -> Result<AccountsView, Fault> {
        self.read(self.caller(&peer).await?, |state, _, caller| {
            state.sight(caller).accounts(state.accounts_view(state.now()))
        })
        .await
    }

    async fn priorities(&self, peer: Peer, filter: JobFilter) -> Result<PrioritiesView, Fault> {
        self.read(self.caller(&peer).await?, move |state, _, caller| {
            state.sight(caller).priorities(state.priorities_view(state.now(), &filter))
        })
        .await
    }

    async fn verify(&self, peer: Peer) -> Result<Verification, Fault> {
        let caller = self.caller(&peer).await?;
        if !caller.is_operator() {
            return Err(Fault::Denied("only an operator may verify the journal".into()));
        }
        // The receiver goes with this call, if its caller leaves.
        let (interest, _wanted) = oneshot::channel::<()>();
        self.read(caller, move |_, history, _| reads::verify(history, || !interest.is_closed()))
            .await?
    }

    async fn inquire(&self, peer: Peer, question: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let caller = self.caller(&peer).await?;
        let turn = self.inquiries.turn(&caller, question.len()).await?;
        let Published { state, journal_length, .. } = self.published.borrow().clone();
        let (present, history) = ((state.as_of(now()), journal_length), Arc::clone(&self.history));
        let (interest, _wanted) = oneshot::channel::<()>();
        let is_wanted = move || !interest.is_closed();
        blocking(turn, move || reads::inquire(present, &history, &caller, &question, &is_wanted))
            .await?
    }

    async fn script(&self, peer: Peer, job: JobId) -> Result<Vec<u8>, Fault> {
        self.blob(&peer, job, ("Read Script", |it| it.script)).await
    }

    async fn environment(&self, peer: Peer, job: JobId) -> Result<Vec<u8>, Fault> {
        self.blob(&peer, job, ("Read Environment", |it| it.environment)).await
    }

    async fn wait(&self, peer: Peer, job: JobRef, until: Until) -> Result<Listing, Fault> {
        let caller = self.caller(&peer).await?;
        let is_known =
            |state: State| state.has_issued(job.id) && !state.sight(&caller).hides_live(job.id);
        if !is_known(self.state()) {
            return Err(Fault::NotFound(format!("there is no job {}", job.id)));
        }
        let state = self.published_once(|it| waits::has_arrived(&it.state, &job, until)).await?;
        let mut query = reads::whole_job(job.id);
        query.filter.jobs = vec![job];
        let turn = self.reads.turn(&caller, 0).await?;
        Ok(reads::list(state, Arc::clone(&self.history), caller, query, turn))
    }

    async fn await_nodes(&self, peer: Peer) -> Result<(), Fault> {
        self.caller(&peer).await?;
        self.published_once(|published| published.has_every_agent).await.map(drop)
    }

    async fn shutdown(&self, peer: Peer) -> Result<(), Fault> {
        self.stop_cluster(self.caller(&peer).await?).await
    }

    async fn hosts(&self, peer: Peer, request: HostRequest) -> Result<HostReply, Fault> {
        self.manage_hosts(&peer, request).await
    }

    async fn tokens(&self, peer: Peer, request: Vec<u8>) -> Result<Vec<u8>, Fault> {
        self.manage_tokens(&peer, &request).await
    }

    fn beat(&self) -> std::time::Duration {
        duly_wire::beat_among(self.published.borrow().state.cluster().nodes.len())
    }

    async fn attach(
        &self,
        peer: Peer,
        hello: Hello,
        reports: mpsc::Receiver<Box<Report>>,
    ) -> Result<mpsc::UnboundedReceiver<Order>, Fault> {
        self.link(&peer, hello, reports)
    }
}
