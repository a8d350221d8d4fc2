//! What a live journal can hold and a simulated one cannot: a job that is slow to obey.

use duly_core::*;
use duly_lab::{Memory, Recorder};

use crate::audited;

#[test]
fn a_job_that_was_told_to_stop_and_outlasts_the_replay_still_counts_as_started() {
    let (mut memory, mut state) = (Memory::default(), State::default());
    let mut record = |state: &mut State, minute, source, facts: Vec<Fact>| {
        let at = Time(0) + Span::minutes(minute);
        let mut finished = facts.iter().filter_map(|it| state.apply(at, it).unwrap()).collect();
        memory.record(Entry { at, source, facts }, &mut finished).unwrap();
    };
    let (root, job) = (&Caller::owner(Uid(0)), JobId(1));
    let main = Partition { is_default: true, ..Partition::new("main".into(), vec![NodeId(0)]) };
    let cluster = Cluster::new("c".into(), vec![Node::new("n1".into(), 1, 100)], vec![main]);
    let mut facts = admit::configure(&state, cluster, Policy::shipped("easy").unwrap()).unwrap();
    facts.push(Fact::NodeReady(NodeId(0)));
    record(&mut state, 0, Source::Input, facts);

    let spec = JobSpec::new(User { uid: Uid(0), gid: 0, name: "root".into() }, "job".into());
    let submission = Submission::new(spec, Request::default());
    let facts = admit::enqueue(&state, Time(0), root, submission, &[]).unwrap().facts;
    record(&mut state, 0, Source::Input, facts);
    let facts = decide(&state, Time(0)).facts;
    record(&mut state, 0, Source::Pass { policy_version: 1 }, facts);

    let (nodes, kind, reason) = (vec!["n1".into()], ClosureKind::Down, "fan".into());
    let change = Change::CloseNodes { nodes, kind, reason };
    let facts = admit::change(&state, Time(0) + Span::minutes(4), root, change).unwrap().facts;
    record(&mut state, 4, Source::Input, facts);
    let ending = Ending::bare(Time(0) + Span::minutes(6), Outcome::NodeFailed);
    let facts = vec![admit::attempt_ended(&state, job, ending)];
    record(&mut state, 6, Source::Input, facts);

    let audit = audited(&memory.chronicle(state), job.0);
    assert!(audit.replay_exact, "{}", audit.json());
}
