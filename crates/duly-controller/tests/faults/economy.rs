//! Mixed hardware, data, prices, and the jobs and policies that care about them.

use duly_controller::Call;
use duly_core::*;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use crate::site::pick;

/// Jobs of this name take four times as long on the slow class.
pub const FUSSY: &str = "fussy";
pub const SLOW: &str = "old";
const CLASSES: [&str; 2] = [SLOW, "new"];
const ZONES: [&str; 2] = ["eu", "us"];
/// It may be used anywhere, and takes a quarter of an hour to fetch.
pub const BULKY: &str = "bulky";
const DATASETS: [&str; 3] = [BULKY, "clinical", "census"];
/// No job asks for more, and no node that declares any has less.
const DISK_MIB_PER_S: u64 = 200;
pub const SCRATCH: &str = "scratch_bw";
pub const SCRATCH_MIB_PER_S: u64 = 300;

/// Gives a node its class, its zone, its GPUs' memory, and perhaps shards and bandwidth.
pub fn equip(random: &mut ChaCha8Rng, number: usize, node: &mut Node) {
    let class = Name::from(CLASSES[number % 2]);
    (node.hardware, node.features) = (Some(class.clone()), vec![class]);
    node.zones = vec![pick(random, &ZONES).into()];
    node.gpu_memory_mib = vec![(Some("a100".into()), 80_000), (None, 16_000)];
    let Pool { kind, count, .. } = node.pools[0].clone();
    if count > 0 && random.random_ratio(3, 4) {
        node.pools.push(Pool { name: SHARD.into(), kind, count: 4 * count });
    }
    if random.random_ratio(3, 4) {
        node.pools.push(Pool { name: DISK_BANDWIDTH.into(), kind: None, count: DISK_MIB_PER_S });
    }
}

/// Where they are held changes from one configuration to the next, and where they may be used does not.
pub fn datasets(random: &mut ChaCha8Rng, hardware: &[Node]) -> Vec<Dataset> {
    let zones_of = |node: Option<&Node>| node.unwrap().zones.clone();
    let only_in = [Vec::new(), zones_of(hardware.first()), zones_of(hardware.last())];
    let dataset = |(name, only_in): (&str, _)| Dataset {
        nodes: vec![pick(random, hardware).name],
        only_in,
        ..Dataset::new(name.into(), if name == BULKY { 90_000 } else { 3000 })
    };
    DATASETS.into_iter().zip(only_in).map(dataset).collect()
}

/// Takes a node out of its zone, or a dataset away. Running jobs may forbid either.
pub fn reduce(random: &mut ChaCha8Rng, cluster: &mut Cluster) {
    match random.random() {
        true => cluster.nodes[0].zones.clear(),
        false => drop(cluster.datasets.pop()),
    }
}

pub fn is_reduced(cluster: &Cluster) -> bool {
    cluster.datasets.len() < DATASETS.len() || cluster.nodes.iter().any(|it| it.zones.is_empty())
}

/// With every feature on.
pub fn thrifty_policy(random: &mut ChaCha8Rng, seed: u64) -> Policy {
    let parent =
        ["conservative", "easy", "default", "conservative", "guaranteed"][seed as usize % 5];
    Policy::parse(&format!("name = 'thrifty'\nextends = '{parent}'\n{}", text(random, true)))
        .unwrap()
}

/// The sections of a policy.
pub fn text(random: &mut ChaCha8Rng, has_all: bool) -> String {
    let [packs, moves, slices, counts, infers, prefers, speeds, keeps, locality] =
        [(); 9].map(|()| has_all || random.random_ratio(3, 4));
    let (every, budget) = if has_all || random.random() { ("20s", "5%") } else { ("3m", "0.01%") };
    let mut text = format!(
        "[packing]\nenabled = {packs}\nmoves = {moves}\nmove_every = '{every}'\nmove_budget = '{budget}'\n\
         [slices]\nenabled = {slices}\nleast = '30s'\nsave = '10s'\nrestore = '3s'\n\
         [bandwidth]\nenabled = {counts}\ninfer = {infers}\n\
         [hardware]\nprefer = {prefers}\nspeeds = {speeds}\nkeep_for_gpus = {keeps}\n\
         [data]\nlocality = {locality}\n"
    );
    if has_all || random.random_ratio(2, 3) {
        text += &prices(random);
    }
    text
}

/// The test's day begins at 17:46:40.
fn prices(random: &mut ChaCha8Rng) -> String {
    let (cpu, refuses) = (pick(random, &[6, 12]), random.random::<bool>());
    format!(
        "[[cost.price]]\nresource = 'cpu'\nper_hour = {cpu}\n\
         [[cost.price]]\nresource = 'gpu'\nper_hour = 30\n\
         [[cost.price]]\nresource = 'memory'\nper_hour = 0.5\n\
         [[cost.price]]\nhardware = ['new', 'a100']\nfactor = 2\n\
         [[cost.price]]\nqos = 'low'\nfactor = 0.5\n\
         [[cost.price]]\nduring.hours = '17:52-18:04'\nfactor = 3\n\
         [[cost.budget]]\naccount = 'arts'\namount = 40\nrefuse = {refuses}\n"
    )
}

fn flow(random: &mut ChaCha8Rng, channel: &str) -> Flow {
    let mib_per_s = pick(random, &[DISK_MIB_PER_S / 4, DISK_MIB_PER_S * 3 / 4]);
    Flow { channel: channel.into(), mib_per_s, is_inferred: false }
}

/// Gives a request some of the wants that any job may have.
pub fn add_wants(random: &mut ChaCha8Rng, request: &mut Request) {
    if request.gres.is_empty() && random.random_ratio(1, 3) {
        let count = pick(random, &[1, 1, 2]);
        request.gres.push(GresRequest { name: SHARD.into(), kind: None, count, per: Per::Node });
    }
    let (uses_gpus, has_limit) = (request.uses_gpus(), request.limit.is_some());
    request.change_wants(|wants| {
        if uses_gpus && random.random() {
            wants.gpu_memory_mib = Some(pick(random, &[10_000, 30_000]));
        }
        if random.random_ratio(1, 5) {
            let lists: [&[&str]; 3] = [&["new"], &["v100", "a100"], &["a100", SLOW]];
            wants.hardware = pick(random, &lists).iter().map(|it| Name::from(*it)).collect();
        }
        if random.random_ratio(1, 6) {
            wants.prefer = Features(vec![vec![pick(random, &CLASSES).into()]]);
        }
        while random.random_ratio(1, 3) {
            wants.data.push(pick(random, &DATASETS).into());
        }
        for channel in [DISK_BANDWIDTH, SCRATCH] {
            wants.bandwidth.extend(random.random_ratio(1, 5).then(|| flow(random, channel)));
        }
        if has_limit && random.random_ratio(1, 5) {
            wants.max_cost = Some(Money(Money::UNIT * pick(random, &[2, 5, 20])));
        }
    });
}

/// One that needs little, for long enough to be sliced or moved.
pub fn checkpointable(random: &mut ChaCha8Rng, request: &mut Request) {
    request.limit = Some(Limit::Finite(Span::minutes(random.random_range(5..=12))));
    let least_slice = random.random_ratio(1, 6).then_some(Span::minutes(1));
    request.change_wants(|wants| wants.checkpointing = Some(Checkpointing::new(least_slice)));
}

/// For all of a node on which some job could be moved out of the way.
pub fn whole_node(random: &mut ChaCha8Rng, state: &State) -> Option<Request> {
    let is_movable = |node: &&Node| {
        let mut jobs = state.jobs_on(state.node_id(&node.name).unwrap()).peekable();
        jobs.peek().is_some() && jobs.all(|job| job.request.may_be_interrupted())
    };
    let nodes: Vec<_> = state.cluster().nodes.iter().filter(is_movable).collect();
    let required_nodes = vec![(!nodes.is_empty()).then(|| pick(random, &nodes))?.name.clone()];
    let limit = Some(Limit::Finite(Span::minutes(1)));
    Some(Request { required_nodes, exclusive: true, limit, ..Request::default() })
}

/// What the readings of some running job show.
pub fn gauge(random: &mut ChaCha8Rng, job: JobId) -> Call {
    let flows =
        [DISK_BANDWIDTH, SCRATCH].map(|it| random.random::<bool>().then(|| flow(random, it)));
    Call::Gauge(vec![(job, flows.into_iter().flatten().collect())])
}
