//! Starting a step's tasks on their nodes, with their streams connected.

use std::io;
use std::sync::{Arc, mpsc};

use duly_core::{Name, TaskSet};
use duly_slurm::Failure;
use duly_slurm::srun::{MpiType, NodePlan, Placed, Srun};
use duly_wire::step::{Input, Mpi, MpiKind, MpiNode, Request, Run, StepLink, StepSender};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::allocation::Desk;
use super::deputy::attempt;
use super::inbox::{Inbox, trouble};
use super::relay::{Backlog, Printer, Reader, Receiving, relay_input};
use super::srun::withdrawn;
use super::tty::RawTerminal;
use super::wiring::Wiring;

pub struct Launched {
    /// In the order of the plans.
    pub members: Vec<Member>,
    pub terminal: Option<RawTerminal>,
    pub mpi: MpiType,
}

/// One component's tasks on one node.
pub struct Member {
    pub node: Name,
    pub component: usize,
    /// A position in the shares of that component's step.
    pub share: u32,
    pub link: StepSender,
    pub running: TaskSet,
}

/// No task starts unless every file is open and every node is reached.
pub fn launch(
    desk: &Desk,
    srun: &Srun,
    mpi: MpiType,
    placed: &[Placed],
    plans: &[NodePlan],
) -> Result<Launched, Failure> {
    // Each node takes a descriptor, and each task may take two.
    let most_files = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files });
    let has_saved = placed.iter().any(|it| it.job.request.course().saves > 0);
    let mut wiring = Wiring::new(srun, plans, has_saved);
    let mut wired: Vec<_> = plans.iter().map(|plan| wiring.node(plan)).collect::<Result<_, _>>()?;
    // Programs meet at this address, as PyTorch's do.
    if let Some(address) = duly_wire::host::own_address(&desk.layout) {
        let tasks = wired.iter_mut().flat_map(|(tasks, _)| tasks);
        for (name, value) in tasks.flat_map(|task| &mut task.environment) {
            if *name == "SLURM_LAUNCH_NODE_IPADDR" || *name == "SLURM_SRUN_COMM_HOST" {
                *value = address.to_string().into();
            }
        }
    }
    let Placed { job, step } = &placed[0];
    let places = plans.iter().map(|it| (it.node.clone(), attempt(&placed[it.component].job)));
    let (layout, places) = (desk.layout.clone(), Vec::from_iter(places));
    let open = move || places.iter().map(|(node, it)| StepLink::open(&layout, node, *it)).collect();
    let links: io::Result<Vec<_>> =
        desk.await_link(&desk.inbox.start(open)?, job.id).map_err(|_| withdrawn(job.id))?;
    let not_launched = |error| {
        let line = format!("Task launch for StepId={}.{} failed", job.id, step.number);
        Failure::error(1, "srun", line).because(error)
    };
    let links = links.map_err(not_launched)?;
    let terminal = wiring.pty.as_ref().map(|_| RawTerminal::enter()).transpose();
    let terminal = terminal.map_err(|error| trouble("cannot set up the terminal", error))?;
    let (world, peers) = (world(mpi, &placed[0], plans), links.iter().map(StepLink::sender));
    let peers: Arc<[_]> = peers.collect();
    let (mut members, mut readers, mut relays) = (Vec::new(), Vec::new(), Vec::new());
    for (node, ((link, (tasks, outlets)), plan)) in
        links.into_iter().zip(wired).zip(plans).enumerate()
    {
        let (sender, taken) = mpsc::channel();
        if tasks.iter().any(|task| task.stdin == Input::Pipe) {
            readers.push(Reader { link: link.sender(), taken });
        }
        let (component, running) = (plan.component, tasks.iter().map(|task| task.rank).collect());
        let share = placed[component].step.shares.iter().take_while(|it| it.node != plan.node);
        let share = share.count() as u32;
        members.push(Member {
            node: plan.node.clone(),
            component,
            share,
            link: link.sender(),
            running,
        });
        let mpi = world.clone().map(|world| Mpi { node: node as u32, ..world });
        let (step, memory_mib) = (placed[component].step.number, plan.memory_mib);
        match link.send(Request::Run(Run { step, tasks, mpi, memory_mib })) {
            // The node's reason is still to be read.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            sent => sent.map_err(not_launched)?,
        }
        let remarks =
            plan.tasks.iter().flat_map(|it| it.remarks.iter().map(|line| (it.rank, line.clone())));
        let receiving = Receiving { node, link, taken: sender, peers: peers.clone() };
        relays.push((receiving, Printer { node, outlets, remarks: remarks.collect() }));
    }
    // No node may hear from another before it has its own tasks.
    for (receiving, printer) in relays {
        start_relay(&desk.inbox, receiving, printer, world.is_some())?;
    }
    if let Some(source) = wiring.source {
        desk.inbox.spawn(move |_| relay_input(source, readers))?;
    }
    Ok(Launched { members, terminal, mpi })
}

/// All the ranks, as the first node is told of them.
fn world(mpi: MpiType, first: &Placed, plans: &[NodePlan]) -> Option<Mpi> {
    let kind = match mpi {
        MpiType::None => return None,
        MpiType::Pmi2 => MpiKind::Pmi2,
        MpiType::Pmix => MpiKind::Pmix,
    };
    let node = |plan: &NodePlan| MpiNode {
        name: plan.node.to_string(),
        ranks: plan.tasks.iter().map(|task| task.rank).collect(),
    };
    let mut tasks: Vec<_> = plans.iter().flat_map(|plan| &plan.tasks).collect();
    tasks.sort_unstable_by_key(|task| task.rank);
    let has_several = tasks.iter().any(|task| task.application > 0);
    Some(Mpi {
        kind,
        job: first.job.id,
        step: first.step.number,
        node: 0,
        nodes: plans.iter().map(node).collect(),
        applications: tasks.iter().filter(|_| has_several).map(|task| task.application).collect(),
    })
}

/// Ranks that speak through this command need a reader that never waits for a write.
fn start_relay(
    inbox: &Inbox,
    receiving: Receiving,
    mut printer: Printer,
    has_mpi: bool,
) -> Result<(), Failure> {
    if !has_mpi {
        return inbox.spawn(move |news| receiving.run(&news, |shown| printer.show(shown, &news)));
    }
    let (sender, queue) = mpsc::channel();
    let added = Arc::new(Backlog::new(receiving.link.sender()));
    let removed = added.clone();
    inbox.spawn(move |news| {
        for shown in queue {
            removed.remove(&shown);
            printer.show(shown, &news);
        }
    })?;
    inbox.spawn(move |news| {
        receiving.run(&news, |shown| {
            added.add(&shown);
            _ = sender.send(shown);
        });
    })
}
