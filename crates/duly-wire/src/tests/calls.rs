//! Each call, against a controller that is well.

use std::sync::Arc;

use duly_core::{
    AccountsView, Change, ClusterView, Control, JobFilter, JobId, JobQuery, JobSpec, JobView,
    PrioritiesView, Problem, Receipt, Refusal, Submission, Trial,
};

use super::messages::as_received;
use super::mock::{Call, Server, ask, expect_call, listing, me, state_dir};
use super::random::Dice;
use crate::bounds::{MAX_OPTIONS_BYTES, MAX_REPLY_BYTES, ROWS_PER_CHUNK};
use crate::{
    Client, ClientError, Fault, MAX_ENVIRONMENT_BYTES, MAX_SCRIPT_BYTES, SubmitRequest,
    Verification,
};

#[test]
fn the_largest_submission_arrives_as_the_callers_own() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut dice = Dice::new(1);
    let (script, environment) = (vec![1; MAX_SCRIPT_BYTES], vec![2; MAX_ENVIRONMENT_BYTES]);
    let request = SubmitRequest { script, environment, ..dice.any() };
    for answer in [Ok(JobId(7)), Err(dice.any::<Refusal>())] {
        let sent = request.clone();
        let client = ask(&layout, move |client| client.submit(&sent));
        expect_call!(server, Call::Submit(received, reply));
        assert!(received == as_received(&request, me()));
        reply.send(Ok(answer.clone())).unwrap();
        assert_eq!(client.join().unwrap(), Ok(answer));
    }
}

#[test]
fn what_is_too_large_is_not_sent() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut client = Client::connect(&layout).unwrap();
    let request = SubmitRequest { script: vec![0; MAX_SCRIPT_BYTES + 1], ..Dice::new(1).any() };
    let cause = "the script takes 4194305 bytes; the most is 4194304 (4 MiB)";
    assert_eq!(client.submit(&request), Err(Fault::Invalid(cause.into()).into()));
    let mut query = JobQuery::default();
    query.filter.names.push("x".repeat(MAX_OPTIONS_BYTES).into());
    assert!(matches!(client.jobs(&query), Err(ClientError::Fault(Fault::Invalid(_)))));
    assert!(server.was_not_called());
}

#[test]
fn one_client_makes_every_kind_of_call() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut dice = Dice::new(2);
    let (control, problem, view): (Control, Problem, ClusterView) =
        (dice.any(), dice.any(), dice.any());
    let sent = control.clone();
    let client = ask(&layout, move |it| {
        (it.control(&sent), it.cluster(), it.script(JobId(3)), it.await_nodes(), it.shutdown())
    });
    expect_call!(server, Call::Control(received, reply));
    assert_eq!(received, control);
    reply.send(Ok(vec![problem])).unwrap();
    expect_call!(server, Call::Cluster(reply));
    reply.send(Ok(view.clone())).unwrap();
    expect_call!(server, Call::Script(JobId(3), reply));
    reply.send(Ok(vec![0xff, 0])).unwrap();
    expect_call!(server, Call::AwaitNodes(reply));
    reply.send(Ok(())).unwrap();
    expect_call!(server, Call::Shutdown(reply));
    reply.send(Ok(())).unwrap();
    server.stop();
    let answers = (Ok(vec![problem]), Ok(view), Ok(vec![0xff, 0]), Ok(()), Ok(()));
    assert_eq!(client.join().unwrap(), answers);
}

#[test]
fn an_operators_answers_arrive_whole_and_in_order() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut dice = Dice::new(4);
    let (change, filter, accounts): (Change, JobFilter, AccountsView) =
        (dice.any(), dice.any(), dice.any());
    let rows = (0..=2 * ROWS_PER_CHUNK).map(|_| dice.any()).collect();
    let priorities = PrioritiesView { weights: Some(dice.any()), rows };
    let violations = (0..=ROWS_PER_CHUNK).map(|_| dice.any()).collect();
    let found = Verification { entries: 77, pruned: 5, violations };
    let receipt: Receipt = dice.any();
    let sent = (change.clone(), filter.clone());
    let client = ask(&layout, move |it| {
        (it.change(&sent.0), it.accounts(), it.priorities(&sent.1), it.verify())
    });
    expect_call!(server, Call::Change(received, reply));
    assert_eq!(received, change);
    reply.send(Ok(Ok(receipt.clone()))).unwrap();
    expect_call!(server, Call::Accounts(reply));
    reply.send(Ok(accounts.clone())).unwrap();
    expect_call!(server, Call::Priorities(received, reply));
    assert_eq!(received, filter);
    reply.send(Ok(priorities.clone())).unwrap();
    expect_call!(server, Call::Verify(reply));
    reply.send(Ok(found.clone())).unwrap();
    let answers = (Ok(Ok(receipt)), Ok(accounts), Ok(priorities), Ok(found));
    assert!(client.join().unwrap() == answers);
}

#[test]
fn a_trial_is_of_the_callers_job_and_has_no_key() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut dice = Dice::new(5);
    let (request, trial): (SubmitRequest, Trial) = (dice.any(), dice.any());
    let expected = Submission { key: None, ..as_received(&request, me()).submission };
    let client = ask(&layout, move |it| it.trial(&request.submission));
    expect_call!(server, Call::Trial(received, reply));
    assert_eq!(received, expected);
    reply.send(Ok(Ok(trial.clone()))).unwrap();
    assert_eq!(client.join().unwrap(), Ok(Ok(trial)));
}

#[test]
fn a_long_answer_comes_whole_and_a_long_question_is_refused() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let answer: Vec<_> = (0..1_000_000_u32).map(|it| (it % 251) as u8).collect();
    let client = ask(&layout, |it| (it.inquire(vec![0; 5 << 20]), it.inquire(b"why".into())));
    expect_call!(server, Call::Inquire(question, reply));
    assert_eq!(question, b"why");
    reply.send(Ok(answer.clone())).unwrap();
    let (long, short) = client.join().unwrap();
    assert!(long.unwrap_err().to_string().contains("the question takes 5242880 bytes"));
    assert!(short == Ok(answer));
}

#[test]
fn a_listing_may_be_larger_than_any_message() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut dice = Dice::new(3);
    let (query, job): (JobQuery, JobView) = (dice.any(), dice.any());
    let many: Vec<_> = (0..20_000).map(|id| JobView { id: JobId(id), ..job.clone() }).collect();
    let name = duly_core::Name::from("x".repeat(MAX_REPLY_BYTES / 32));
    let large = |_| Arc::new(JobSpec { name: name.clone(), ..dice.any() });
    let large: Vec<_> = (0..33).map(large).map(|spec| JobView { spec, ..job.clone() }).collect();
    let sent = query.clone();
    let client = ask(&layout, move |client| client.jobs(&sent));
    expect_call!(server, Call::Jobs(received, reply));
    assert_eq!(received, query);
    reply.send(Ok(listing([Ok(many.clone()), Ok(vec![]), Ok(large.clone())]))).unwrap();
    assert!(client.join().unwrap().unwrap() == [many, large].concat());
}

#[test]
fn one_connection_serves_many_listings() {
    const LISTINGS: usize = 1500;
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| {
        (0..LISTINGS).all(|_| client.jobs(&JobQuery::default()) == Ok(vec![]))
    });
    for _ in 0..LISTINGS {
        expect_call!(server, Call::Jobs(_, reply));
        reply.send(Ok(listing([]))).unwrap();
    }
    assert!(client.join().unwrap());
}

#[test]
fn faults_keep_their_kind_and_their_text() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let answered_with = |fault| {
        let client = ask(&layout, Client::cluster);
        expect_call!(server, Call::Cluster(reply));
        reply.send(Err(fault)).unwrap();
        client.join().unwrap().unwrap_err()
    };
    for kind in [
        Fault::Denied,
        Fault::NotFound,
        Fault::Invalid,
        Fault::Storage,
        Fault::DatabaseAway,
        Fault::Unavailable,
    ] {
        let fault = kind("disk 100%41 full:\n\"café\" %".into());
        assert_eq!(answered_with(fault.clone()), fault.into());
    }
    let long = answered_with(Fault::Invalid("𝄞".repeat(100_000)));
    assert_eq!(long, Fault::Invalid("𝄞".repeat(1000)).into());
}

#[test]
fn a_listing_that_fails_midway_is_an_error() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| client.jobs(&JobQuery::default()));
    expect_call!(server, Call::Jobs(_, reply));
    let fault = Fault::Storage("cannot read the history".into());
    reply.send(Ok(listing([Ok(vec![Dice::new(1).any()]), Err(fault.clone())]))).unwrap();
    assert_eq!(client.join().unwrap(), Err(fault.into()));
}
