//! Controllers that crash, stop, freeze or take their time.

use std::fs;

use duly_core::admit::step::{StepRefusal, StepRequest};
use duly_core::{JobId, JobQuery, JobView};
use tokio::sync::mpsc;

use super::mock::{Call, Server, ask, expect_call, listing, state_dir};
use super::random::Dice;
use crate::{Client, ClientError, Fault, StepEnd, StepVerdict, Until, Verification, listen};

#[test]
fn a_submission_is_repeated_under_its_key_until_it_is_answered() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| client.submit(&Dice::new(1).any()));
    expect_call!(server, Call::Submit(first, reply));
    reply.send(Err(Fault::Unavailable("the commit is uncertain".into()))).unwrap();
    expect_call!(server, Call::Submit(second, _unanswered));
    drop(server);
    let server = Server::start(&layout);
    expect_call!(server, Call::Submit(third, reply));
    reply.send(Ok(Ok(JobId(5)))).unwrap();
    assert_eq!(client.join().unwrap(), Ok(Ok(JobId(5))));
    assert_eq!([&second, &third], [&first, &first]);
}

#[test]
fn a_submission_that_is_never_answered_has_an_unknown_outcome() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| client.submit(&Dice::new(1).any()));
    expect_call!(server, Call::Submit(_, _unanswered));
    drop(server);
    let error = client.join().unwrap().unwrap_err().to_string();
    assert!(error.contains("whether the job was accepted is unknown"), "{error}");
}

#[test]
fn a_submission_that_could_not_be_stored_is_not_repeated() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| client.submit(&Dice::new(1).any()));
    expect_call!(server, Call::Submit(_, reply));
    let fault = Fault::Storage("the disk is full".into());
    reply.send(Err(fault.clone())).unwrap();
    assert_eq!(client.join().unwrap(), Err(fault.into()));
}

#[test]
fn a_client_follows_a_restart_between_calls() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut client = Client::connect(&layout).unwrap();
    drop(server);
    let error = client.submit(&Dice::new(1).any()).unwrap_err();
    assert!(matches!(error, ClientError::Unreachable { .. }), "{error}");
    let server = Server::start(&layout);
    let client = std::thread::spawn(move || client.script(JobId(1)));
    expect_call!(server, Call::Script(_, reply));
    reply.send(Ok(vec![1])).unwrap();
    assert_eq!(client.join().unwrap(), Ok(vec![1]));
}

#[test]
fn a_crash_never_passes_for_the_end_of_a_listing() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| client.jobs(&JobQuery::default()));
    expect_call!(server, Call::Jobs(_, reply));
    let (batches, listing) = mpsc::channel(1);
    reply.send(Ok(listing)).unwrap();
    for seed in 0..20 {
        batches.blocking_send(Ok(vec![Dice::new(seed).any()])).unwrap();
    }
    drop(server);
    assert!(matches!(client.join().unwrap(), Err(ClientError::Unreachable { .. })));
}

#[test]
fn a_wait_outlasts_restarts() {
    let (_dir, layout) = state_dir();
    let job: JobView = Dice::new(1).any();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| client.wait(JobId(9), Until::Ended));
    expect_call!(server, Call::Wait(JobId(9), Until::Ended, _unanswered));
    drop(server);
    let server = Server::start(&layout);
    expect_call!(server, Call::Wait(JobId(9), Until::Ended, _unanswered));
    server.stop();
    let server = Server::start(&layout);
    expect_call!(server, Call::Wait(JobId(9), Until::Ended, reply));
    reply.send(Ok(listing([Ok(vec![job.clone()])]))).unwrap();
    assert_eq!(client.join().unwrap(), Ok(vec![job]));
}

#[test]
fn a_step_starts_and_ends_across_restarts() {
    let (_dir, layout) = state_dir();
    let mut dice = Dice::new(1);
    let (request, end): (StepRequest, StepEnd) = (dice.any(), dice.any());
    let verdict: StepVerdict = Ok(dice.any());
    let server = Server::start(&layout);
    let (sent, StepEnd { job, attempt, number, ending }) = (request.clone(), end.clone());
    let client =
        ask(&layout, move |it| (it.start_step(&sent), it.end_step(job, attempt, number, &ending)));
    expect_call!(server, Call::StartStep(_, _unanswered));
    drop(server);
    let server = Server::start(&layout);
    expect_call!(server, Call::StartStep(received, reply));
    assert_eq!(received, request);
    reply.send(Ok(verdict.clone())).unwrap();
    expect_call!(server, Call::EndStep(_, _unanswered));
    drop(server);
    let server = Server::start(&layout);
    expect_call!(server, Call::EndStep(received, reply));
    assert_eq!(received, end);
    reply.send(Ok(())).unwrap();
    assert_eq!(client.join().unwrap(), (Ok(verdict), Ok(())));
}

#[test]
fn a_wait_ends_with_an_orderly_stop() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let client = ask(&layout, |client| client.wait(JobId(9), Until::Started));
    expect_call!(server, Call::Wait(_, Until::Started, _unanswered));
    server.stop();
    fs::remove_file(layout.socket()).unwrap();
    let error = client.join().unwrap().unwrap_err().to_string();
    assert!(error.contains("the cluster was stopped"), "{error}");
}

#[test]
fn a_shutdown_with_no_answer_counts_only_if_the_socket_is_gone() {
    for is_orderly in [true, false] {
        let (_dir, layout) = state_dir();
        let server = Server::start(&layout);
        let client = ask(&layout, Client::shutdown);
        expect_call!(server, Call::Shutdown(_unanswered));
        if is_orderly {
            fs::remove_file(layout.socket()).unwrap();
        }
        drop(server);
        assert_eq!(client.join().unwrap().is_ok(), is_orderly);
    }
}

#[test]
fn an_idle_client_does_not_keep_a_server_from_stopping() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut client = Client::connect(&layout).unwrap();
    let client = std::thread::spawn(move || (client.script(JobId(1)), client));
    expect_call!(server, Call::Script(_, reply));
    reply.send(Ok(vec![])).unwrap();
    let (_, mut client) = client.join().unwrap();
    server.stop();
    assert!(matches!(client.cluster(), Err(ClientError::Unreachable { .. })));
}

/// The slow calls are made first and answered last, so they wait longer than the frozen ones.
#[test]
fn a_frozen_controller_times_out_and_a_slow_one_does_not() {
    let ((_slow_dir, slow), (_frozen_dir, frozen)) = (state_dir(), state_dir());
    let server = Server::start(&slow);
    let jobs = ask(&slow, |client| client.jobs(&JobQuery::default()).map(drop));
    expect_call!(server, Call::Jobs(_, jobs_reply));
    let wait = ask(&slow, |client| client.wait(JobId(1), Until::Ended).map(drop));
    expect_call!(server, Call::Wait(_, _, wait_reply));
    let nodes = ask(&slow, Client::await_nodes);
    expect_call!(server, Call::AwaitNodes(nodes_reply));
    let shutdown = ask(&slow, Client::shutdown);
    expect_call!(server, Call::Shutdown(shutdown_reply));
    let verify = ask(&slow, |client| client.verify().map(drop));
    expect_call!(server, Call::Verify(verify_reply));
    let request = StepRequest { wait: true, ..Dice::new(1).any() };
    let step = ask(&slow, move |client| client.start_step(&request).map(drop));
    expect_call!(server, Call::StartStep(_, step_reply));

    // To a client, a listener that never accepts is the same as a stopped process.
    let _listener = listen(&frozen, 0o600).unwrap();
    let unanswered = [
        ask(&frozen, |client| client.submit(&Dice::new(1).any()).map(drop)),
        ask(&frozen, |client| client.jobs(&JobQuery::default()).map(drop)),
        ask(&frozen, |client| client.cluster().map(drop)),
        ask(&frozen, Client::shutdown),
    ];
    for client in unanswered {
        assert_eq!(client.join().unwrap(), Err(ClientError::TimedOut));
    }

    jobs_reply.send(Ok(listing([]))).unwrap();
    wait_reply.send(Ok(listing([]))).unwrap();
    nodes_reply.send(Ok(())).unwrap();
    shutdown_reply.send(Ok(())).unwrap();
    verify_reply.send(Ok(Verification::default())).unwrap();
    step_reply.send(Ok(Err(StepRefusal::Finished))).unwrap();
    for client in [jobs, wait, nodes, shutdown, verify, step] {
        assert_eq!(client.join().unwrap(), Ok(()));
    }
}
