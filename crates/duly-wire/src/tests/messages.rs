use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;

use duly_core::admit::step::StepRequest;
use duly_core::{
    AccountsView, BlobId, Change, ClusterView, Control, JobId, JobQuery, JobSpec, JobView,
    PriorityRow, PriorityWeights, Problem, Reason, Receipt, Refusal, Status, TaskSet, Trial, Uid,
    User,
};
use prost::Message;

use super::random::{Dice, Random};
use crate::bounds::{
    CHUNK_BYTES, MAX_ENVIRONMENT_BYTES, MAX_OPTIONS_BYTES, MAX_POLICY_BYTES, MAX_SCRIPT_BYTES,
};
use crate::convert::{Wire, chunk, submit};
use crate::{
    Hello, Order, Peer, Report, StepEnd, StepVerdict, SubmitRequest, Violation, fresh_key, pb,
};

const SEEDS: std::ops::Range<u64> = 0..500;
const PEER: Peer = Peer { uid: Uid(1234), gid: 99, via: None };

/// What the controller must see when `peer` sends `request`.
pub fn as_received(request: &SubmitRequest, peer: Peer) -> SubmitRequest {
    let mut request = request.clone();
    request.submission.groups.clear();
    let components = request.submission.components.iter_mut().map(|it| &mut it.spec);
    for spec in components.chain([&mut request.submission.spec]).map(Arc::make_mut) {
        spec.owner = User { uid: peer.uid, gid: peer.gid, name: "".into() };
        if let Some(program) = &mut spec.program {
            (program.script, program.environment) = (BlobId([0; 32]), BlobId([0; 32]));
        }
    }
    request
}

fn damage(bytes: &[u8], dice: &mut Dice) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = dice.below(bytes.len() + 1);
    match dice.below(3) {
        0 => bytes.truncate(at),
        1 if at < bytes.len() => bytes[at] = dice.any(),
        _ => bytes.insert(at, dice.any()),
    }
    bytes
}

/// A value comes back as it went. A damaged one is refused, or is another value that does.
fn check<T: Wire<Message: Message + Default> + Random + PartialEq + Debug>() {
    let read = |bytes: &[u8]| T::from_wire(T::Message::decode(bytes).ok()?).ok();
    for seed in SEEDS {
        let mut dice = Dice::new(seed);
        let value: T = dice.any();
        let bytes = value.to_wire().encode_to_vec();
        assert_eq!(read(&bytes), Some(value), "seed {seed}");
        for _ in 0..10 {
            if let Some(other) = read(&damage(&bytes, &mut dice)) {
                // Compared as bytes, since damage can make a number that does not equal itself.
                let bytes = other.to_wire().encode_to_vec();
                let again = read(&bytes).map(|it| it.to_wire().encode_to_vec());
                assert_eq!(again, Some(bytes), "seed {seed}");
            }
        }
    }
}

#[test]
fn commands_and_answers_survive_the_wire() {
    check::<Control>();
    check::<JobQuery>();
    check::<Problem>();
    check::<Result<JobId, Refusal>>();
    check::<Result<Trial, Refusal>>();
}

#[test]
fn views_survive_the_wire() {
    check::<JobView>();
    check::<ClusterView>();
    check::<AccountsView>();
    check::<PriorityRow>();
    check::<PriorityWeights>();
}

#[test]
fn operators_calls_survive_the_wire() {
    check::<Change>();
    check::<Result<Receipt, Refusal>>();
    check::<Violation>();
}

#[test]
fn steps_survive_the_wire() {
    check::<StepRequest>();
    check::<StepVerdict>();
    check::<StepEnd>();
    check::<crate::step::server::Call>();
    check::<crate::step::Event>();
    check::<crate::step::TaskSample>();
}

#[test]
fn a_configuration_with_a_bad_policy_is_refused_with_its_cause() {
    let refusal = |policy_text: String| {
        let cluster = pb::Cluster { policy_text, ..Dice::new(1).any::<ClusterView>().to_wire() };
        let kind = Some(pb::change::Kind::Configure(Box::new(cluster)));
        Change::from_wire(pb::Change { kind }).unwrap_err().to_string()
    };
    assert!(refusal("name = 'x'".into()).contains("policy is not valid: [queue] order is missing"));
    assert!(refusal("#".repeat(MAX_POLICY_BYTES + 1)).contains("policy takes 1048577 bytes"));
}

#[test]
fn link_messages_survive_the_wire() {
    check::<Hello>();
    check::<Report>();
    check::<Order>();
}

#[test]
fn a_submission_belongs_to_the_peer_even_if_damaged() {
    let read = |bytes: &[u8]| submit::decode(pb::Submit::decode(bytes).ok()?, &PEER).ok();
    for seed in SEEDS {
        let mut dice = Dice::new(seed);
        let request: SubmitRequest = dice.any();
        let bytes = submit::encode(&request).unwrap().encode_to_vec();
        assert_eq!(read(&bytes), Some(as_received(&request, PEER)), "seed {seed}");
        for other in (0..10).filter_map(|_| read(&damage(&bytes, &mut dice))) {
            assert_eq!(other, as_received(&other, PEER), "seed {seed}");
        }
    }
}

#[test]
fn a_bad_submission_is_refused_with_its_cause() {
    fn program(message: &mut pb::Submit) -> &mut Option<pb::Program> {
        &mut message.description.as_mut().unwrap().program
    }
    fn check(cause: &str, spoil: impl FnOnce(&mut pb::Submit)) {
        let mut message = submit::encode(&Dice::new(1).any()).unwrap();
        spoil(&mut message);
        let error = submit::decode(message, &PEER).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    check("no key", |it| it.key.clear());
    check("17 bytes instead of 16", |it| it.key.push(0));
    check("no program", |it| *program(it) = None);
    check("request is missing", |it| it.request = None);
    check("script takes 4194305 bytes", |it| it.script = vec![0; MAX_SCRIPT_BYTES + 1]);
    check("environment takes", |it| it.environment = vec![0; MAX_ENVIRONMENT_BYTES + 1]);
    check("umask 1000", |it| program(it).as_mut().unwrap().umask = 0o1000);
    check("zero byte", |it| program(it).as_mut().unwrap().work_dir = b"/a\0b".into());
    check("options and arguments", |it| {
        program(it).as_mut().unwrap().arguments = vec![vec![b'x'; MAX_OPTIONS_BYTES]];
    });
}

#[test]
fn unknown_and_absent_enum_values_are_named() {
    let error = Status::from_wire(99).unwrap_err().to_string();
    assert_eq!(error, "99 is not a job state that this release of Duly knows");
    assert!(Status::from_wire(0).is_err());
    assert!(Reason::from_wire(-1).unwrap_err().to_string().contains("-1 is not a reason"));
    assert!(JobId::from_wire(u64::MAX).is_err());
}

#[test]
fn a_cluster_whose_lists_disagree_is_refused() {
    let whole = SEEDS.map(|seed| Dice::new(seed).any::<ClusterView>().to_wire());
    let whole = whole.filter(|it| !it.nodes.is_empty() && !it.partitions.is_empty());
    let whole = whole.filter(|it| !it.switches.is_empty());
    let spoilers: [fn(&mut pb::Cluster); 8] = [
        |it| drop(it.uses.pop()),
        |it| it.uses[0].pools.push(1),
        |it| it.partitions[0].nodes.push(it.nodes.len() as u32),
        |it| it.partitions[0].tier = 65_536,
        |it| it.switches[0].nodes.push(it.nodes.len() as u32),
        |it| it.switches[0].parent = Some(0),
        |it| it.switches[0].parent = Some(it.switches.len() as u32),
        |it| it.used_licences.push(1),
    ];
    let refused = whole.zip(spoilers).filter_map(|(mut cluster, spoil)| {
        spoil(&mut cluster);
        ClusterView::from_wire(cluster).err()
    });
    assert_eq!(refused.count(), 8);
}

#[test]
fn task_sets_are_compact_on_the_wire_and_after_it() {
    let million: TaskSet = (0..1_000_000).collect();
    assert!(million.to_wire().roaring.len() < 300);
    let stepped: TaskSet = (0..1_000_000).step_by(3).collect();
    assert!(stepped.to_wire().roaring.len() < 140_000);
    let mut all = TaskSet::new();
    all.insert_range(..);
    for set in [million, stepped, all] {
        let message = set.to_wire();
        let size = message.roaring.len();
        let decoded = TaskSet::from_wire(message).unwrap();
        assert_eq!(decoded.serialized_size(), size);
        assert!(decoded == set);
    }
}

#[test]
fn a_task_set_that_claims_more_than_it_holds_is_refused() {
    for containers in [1, 65_536, u32::MAX] {
        let roaring = [12_346, containers].map(u32::to_le_bytes).concat();
        assert!(TaskSet::from_wire(pb::TaskSet { roaring }).is_err());
    }
}

#[test]
fn listings_are_cut_by_size_and_share_what_repeats() {
    let mut dice = Dice::new(7);
    let mut jobs = Vec::new();
    for name_bytes in [10, CHUNK_BYTES / 3, CHUNK_BYTES / 2, CHUNK_BYTES * 2, 10] {
        let spec = Arc::new(JobSpec { name: "x".repeat(name_bytes).into(), ..dice.any() });
        jobs.extend((0..3).map(|_| JobView { spec: spec.clone(), ..dice.any() }));
    }
    let mut decoded = Vec::new();
    for chunk in chunk::encode(&jobs) {
        assert!(chunk.jobs.len() == 1 || chunk.encoded_len() < CHUNK_BYTES + 100);
        chunk::decode_into(&mut decoded, chunk).unwrap();
    }
    assert!(decoded == jobs);
    assert!(Arc::ptr_eq(&decoded[0].spec, &decoded[2].spec));
}

#[test]
fn fresh_keys_differ_and_begin_with_the_time() {
    let now_ms = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let before = now_ms();
    let keys: HashSet<_> = (0..1000).map(|_| fresh_key()).collect();
    let span = before..=now_ms();
    assert_eq!(keys.len(), 1000);
    assert!(keys.iter().all(|key| span.contains(&(u128::from_be_bytes(key.0) >> 80))));
}
