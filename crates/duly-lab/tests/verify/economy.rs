//! Hardware, bandwidth, zones, slices, moves and cost.

use super::*;

/// Job 3 has n1 from 09:20 until job 2's start at 10:00, and goes on after that.
const SLICED: &str = "09:00 sbatch -n4 -t 60\n09:10 sbatch -n8 -t 60\n\
                      09:20 runs=2h sbatch -n4 -t 150 --checkpointable";
/// Job 1 is moved to n1 at 09:40, so that job 2 can have n2.
const MOVED: &str = "09:00 runs=4h sbatch -t 240 --checkpointable\n09:40 sbatch -w n2 -c4 -t 60";
const MOVING: &str = "packing.moves = true";
const PRICES: &str = "[[cost.price]]\nresource = 'cpu'\nper_hour = 1\n\
                      [[cost.price]]\nresource = 'gpu'\nper_hour = 8\n\
                      [[cost.price]]\nhardware = 'fast'\nfactor = 2\n\
                      [[cost.price]]\nduring.hours = '09:30-12:00'\nfactor = 3";

fn policy(parent: &str, sections: &str) -> Policy {
    Policy::parse(&format!("name = 'own'\nextends = '{parent}'\n{sections}")).unwrap()
}

/// Node n1 is in zone eu, and each of its GPUs has 40 GiB. Dataset `clinical` must stay there.
fn equip(cluster: &mut Cluster) {
    let bandwidth = |name: &str| Pool { name: name.into(), kind: None, count: 500 };
    let n1 = &mut cluster.nodes[0];
    (n1.zones, n1.gpu_memory_mib) = (vec!["eu".into()], vec![(None, 40 * 1024)]);
    n1.pools.push(bandwidth(DISK_BANDWIDTH));
    cluster.licences.push(bandwidth("scratch_bw"));
    let clinical = Dataset { only_in: vec!["eu".into()], ..Dataset::new("clinical".into(), 1) };
    cluster.datasets.push(clinical);
}

impl Journal {
    fn thrifty(sections: &str, scenario: &str) -> Self {
        Self::equipped(LITTLE_MEMORY, Some(policy("easy", sections)), equip, scenario)
    }

    fn wants(&self, job: u64, alter: impl Fn(&mut Wants)) -> Self {
        self.request(job, |it| it.change_wants(&alter))
    }

    fn policy(&self, sections: &str) -> Self {
        self.altered(|fact| {
            if let Fact::PolicyActivated(it) = fact {
                *it = Arc::new(policy("easy", sections));
            }
        })
    }

    fn attempt(&self, job: u64, attempt: u32, alter: impl Fn(&mut Started)) -> Self {
        self.start(job, |it| {
            if it.attempt == attempt {
                alter(it)
            }
        })
    }

    fn requeued_for(&self, cause: StopCause) -> Self {
        self.altered(|fact| {
            if let Fact::Requeued { ending, .. } = fact {
                ending.outcome = Outcome::Requeued(cause);
            }
        })
    }

    fn order(&self, alter: impl Fn(&mut MoveOrder)) -> Self {
        self.altered(|fact| {
            if let Fact::MoveOrdered(order) = fact {
                alter(order)
            }
        })
    }

    fn find<T>(&self, pick: impl Fn(&Fact) -> Option<T>) -> T {
        self.0.iter().flat_map(|entry| &entry.facts).find_map(pick).unwrap()
    }

    fn submitted(&self, job: u64) -> Submitted {
        self.find(|fact| match fact {
            Fact::Submitted(it) if it.job.0 == job => Some(it.clone()),
            _ => None,
        })
    }

    /// An edit that leaves the job as it was submitted, but for this.
    fn edit(&self, job: u64, alter: impl FnOnce(&mut Wants)) -> Fact {
        let Submitted { job, spec, mut request, priority, .. } = self.submitted(job);
        Arc::make_mut(&mut request).change_wants(alter);
        Fact::Amended(Box::new(Amended {
            job,
            spec,
            request,
            priority,
            dependency: None,
            by: Uid(0),
        }))
    }
}

#[test]
fn gpus_have_the_memory_and_are_the_hardware_that_was_asked_for() {
    let journal = Journal::thrifty(
        "",
        "09:00 sbatch --gpu-mem=20G -t 60\n09:10 sbatch --gres=gpu:1 --gpu-mem=40G --hardware=fast -t 60",
    );
    let more =
        |job| journal.wants(job, |it| it.gpu_memory_mib = it.gpu_memory_mib.map(|it| it + 1));
    more(1).breaks("request", "too little GPU memory");
    more(2).breaks("request", "that it accepts");
    journal.wants(2, |it| it.hardware = vec!["h100".into()]).breaks("request", "hardware");

    // A node's other GPUs do not make these the right ones.
    let typed = journal.cluster(|it| {
        it.nodes[0].pools.iter_mut().take(2).for_each(|pool| pool.kind = Some("v100".into()));
        it.nodes[0].pools.push(Pool { name: GPU.into(), kind: Some("h100".into()), count: 1 });
    });
    for job in [1, 2] {
        typed.wants(job, |it| it.hardware = vec!["h100".into()]).breaks("request", "it accepts");
    }
}

#[test]
fn bandwidth_is_held_and_not_given_out_twice() {
    let day = "09:00 sbatch -w n1 --bandwidth=disk=200M,scratch=300M -t 60\n\
               09:10 sbatch -w n1 --bandwidth=disk=300M,scratch=200M -t 60";
    let journal = Journal::thrifty("", day);
    journal
        .start(2, |it| it.allocation.shares[0].pools[0].count += 1)
        .breaks("capacity", "501 of 500 disk_bw");
    journal
        .start(2, |it| it.allocation.licences[0].count += 1)
        .breaks("capacity", "501 of 500 scratch_bw");
    journal
        .start(2, |it| it.allocation.shares[0].pools[0].count -= 1)
        .breaks("request", "300 MiB/s of disk_bw");
    journal
        .start(2, |it| it.allocation.licences.clear())
        .breaks("request", "200 MiB/s of scratch_bw");
    Journal::thrifty("bandwidth.enabled = false", day).policy("").breaks("request", "disk_bw");
}

#[test]
fn nothing_of_a_job_lies_outside_its_zones() {
    let bound = |it: &mut Wants| it.data = vec!["clinical".into()];
    let day = "09:00 sbatch -n4 -t 60 --data=clinical\n09:10 sbatch -n4 -t 60 --data=clinical\n09:20 sbatch -t 5";
    let journal = Journal::thrifty("", day);
    journal
        .wants(3, bound)
        .breaks("zone", "job 3 starts, but dataset clinical may not be used on node n2");
    journal.cluster(|it| it.datasets.clear()).breaks("zone", "job 1 starts");
    let astray = journal.altered(|fact| {
        if let Fact::SlotHeld { slot, .. } = fact {
            slot.allocation.shares[0].node = NodeId(1);
        }
    });
    astray.breaks("zone", "job 2 has a slot");
    journal
        .with(3, journal.edit(2, |it| it.data.clear()))
        .breaks("zone", "job 2 is freed of dataset clinical");
    let mut cluster =
        journal.find(|it| if let Fact::Configured(it) = it { Some(it.clone()) } else { None });
    Arc::make_mut(&mut cluster).nodes[0].zones.clear();
    journal.with(3, Fact::Configured(cluster)).breaks("zone", "job 1 runs on");
    let swapped = |it: &mut Cluster| it.nodes[1].zones = std::mem::take(&mut it.nodes[0].zones);
    Journal::thrifty(MOVING, MOVED)
        .cluster(swapped)
        .wants(1, bound)
        .breaks("zone", "job 1 has a berth");

    let revived =
        Journal::thrifty("", "09:00 sbatch -t 10 --data=clinical\n10:00 scontrol requeue 1");
    let freed = revived.altered(|fact| {
        if let Fact::Revived(it) = fact {
            Arc::make_mut(&mut it.request).wants = None;
        }
    });
    freed.breaks_if_whole("zone", "job 1 is freed");
}

#[test]
fn only_a_job_that_can_save_is_sliced_and_never_for_less_than_the_least() {
    let journal = Journal::thrifty("", SLICED);
    journal.wants(3, |it| it.checkpointing = None).breaks("slice", "not checkpointable");
    journal.wants(3, |it| it.max_cost = Some(Money(1))).breaks("slice", "its cost");
    let for_once = |it: &mut Submitted| Arc::make_mut(&mut it.spec).requeue = Some(false);
    journal.submission(3, for_once).breaks("slice", "may not be requeued");
    journal.policy("slices.enabled = false").breaks("slice", "slices off");
    journal.policy("plan.backfill = false").breaks("slice", "backfill off");
    journal.policy("slices.least = '41m'").breaks("slice", "the least is 2460 s");
    let choosier = |it: &mut Checkpointing| it.least_slice = Some(Span::minutes(42));
    journal
        .wants(3, |it| it.checkpointing.iter_mut().for_each(choosier))
        .breaks("slice", "the least is 2520 s");
    let unstarted = journal.without(|it| matches!(it, Fact::Started(it) if it.job.0 == 3));
    unstarted.breaks("slice", "does not start");

    // Two more jobs ahead of it leave it a second gap, from 11:00 to 12:00.
    let wide = "09:15 sbatch -n4 -t 60\n09:15 sbatch -n8 -t 10";
    let twice = Journal::thrifty("", &SLICED.replace("09:20", &format!("{wide}\n09:20")));
    twice.requeued_for(StopCause::SliceLost).breaks("slice", "has failed to save before");
}

#[test]
fn a_slice_delays_no_planned_start_whatever_its_rank() {
    let longer =
        Journal::thrifty("", SLICED).submission(3, |it| it.priority = u32::MAX).altered(|fact| {
            match fact {
                Fact::Sliced(it) => it.limit = it.limit + Span::minutes(1),
                Fact::Started(it) if it.job.0 == 3 => {
                    it.release_by = it.release_by + Span::minutes(1)
                }
                _ => {}
            }
        });
    longer.breaks("slice", "job 3 takes CPUs on node n1 that job 2 is planned to have");
}

#[test]
fn a_job_returns_from_a_slice_with_the_time_that_it_has_left() {
    let journal = Journal::thrifty("", SLICED);
    for error in [Span::seconds(-5), Span::seconds(1)] {
        journal
            .attempt(3, 2, |it| it.release_by = it.release_by + error)
            .breaks("slice", "is owed");
    }
    journal.policy("slices.restore = '2m'").breaks("slice", "is owed");
    journal.requeued_for(StopCause::SliceLost).breaks("slice", "the 9000 s that it is owed");
    journal.requeued_for(StopCause::Moved { by: JobId(2) }).breaks("slice", "was not told to move");
    let ended = journal.altered(|fact| {
        if let Fact::Requeued { job, ending } = fact {
            *fact = Fact::Ended { job: *job, ending: Ending::bare(ending.at, Outcome::TimedOut) };
        }
    });
    ended.breaks("slice", "with time left");
    let boastful = |it: &mut Checkpointing| it.course.saves = 1;
    journal
        .wants(3, |it| it.checkpointing.iter_mut().for_each(boastful))
        .breaks("slice", "the record");
    let plain = Journal::under(PREEMPTING, MAKING_WAY);
    plain.requeued_for(StopCause::SliceEnded).breaks("slice", "was not told to save");
}

#[test]
fn a_job_that_is_back_from_a_slice_delays_no_planned_start() {
    // Job 3 is back at 10:00. By then job 4, which it outranks, is planned to follow job 2.
    let journal = Journal::thrifty("plan.slots = 3", &format!("{SLICED}\n09:30 sbatch -n8 -t 60"));
    let slot_of = |id| {
        journal.find(|fact| match fact {
            Fact::SlotHeld { job, slot } if job.0 == id => Some(slot.clone()),
            _ => None,
        })
    };
    let (own, planned) = (slot_of(3), slot_of(4));
    let mut pushy = journal.clone();
    let back =
        pushy.0.iter().position(|it| matches!(it.facts[..], [Fact::Requeued { .. }])).unwrap();
    let pass = &mut pushy.0[back + 1].facts;
    pass.retain(|fact| !matches!(fact, Fact::SlotHeld { job, .. } if job.0 > 2));
    pass.extend([
        Fact::SlotHeld { job: JobId(3), slot: Slot { start: planned.start, ..own } },
        Fact::SlotHeld {
            job: JobId(4),
            slot: Slot { start: planned.start + Span::days(1), ..planned },
        },
    ]);
    pushy.breaks("slice", "job 3 is back from a slice, and delays the start of job 4");
}

#[test]
fn a_move_is_allowed_and_leaves_time_to_save() {
    let journal = Journal::thrifty(MOVING, MOVED);
    journal.policy("").breaks("move", "moves off");
    journal.wants(1, |it| it.checkpointing = None).breaks("move", "not checkpointable");
    journal
        .policy(&format!("{MOVING}\nslices.least = '41m'"))
        .breaks("move", "less than the least");
    let safer = journal.cluster(|it| it.settings.preemption.guaranteed_runtime = Span::minutes(41));
    safer.breaks("move", "guaranteed runtime");
    journal
        .order(|it| it.berth.makes_way_for = Some(JobId(9)))
        .breaks("move", "makes way for no job");
    journal.without(|it| matches!(it, Fact::MoveOrdered(_))).breaks("move", "has no berth");
    journal.without(|it| matches!(it, Fact::StopRequested { .. })).breaks("move", "is not told");
    let hurried = journal.altered(|fact| {
        if let Fact::StopRequested { stop, .. } = fact {
            stop.grace = Span::seconds(59);
        }
    });
    hurried.breaks("move", "no time to save");
    journal
        .attempt(1, 2, |it| it.allocation.shares[0].node = NodeId(1))
        .breaks("move", "not moved to those");
    journal.attempt(1, 2, |it| it.release_by = it.release_by + Span(1)).breaks("slice", "is owed");
}

#[test]
fn moves_keep_to_their_budget_and_their_spacing() {
    let journal = Journal::thrifty(MOVING, &format!("{MOVED}\n10:45 sbatch -w n1 -c4 -t 60"));
    journal.order(|it| it.lost_cpu_s = 119).breaks("move", "charged less");
    // Each move takes 122 of them.
    let poorer = journal.policy(&format!("{MOVING}\npacking.move_budget = '0.03%'"));
    poorer.breaks("move", "244 CPU seconds in a day, and the budget is 207");
    journal
        .policy(&format!("{MOVING}\npacking.move_every = '66m'"))
        .breaks("move", "only 3900 s ago");
}

#[test]
fn nobody_takes_a_berth() {
    let day = format!("{MOVED}\n09:40:10 sbatch -w n1 -c3 -t 60");
    let wider = Journal::thrifty(MOVING, &day).start(3, |it| it.allocation.shares[0].cpus = 4);
    wider.breaks("backfill", "job 1, in its berth");
}

#[test]
fn no_job_starts_over_its_cap_on_cost() {
    // Half an hour at 2 * (1 + 8 / 4), and then half an hour at three times that.
    let journal = Journal::thrifty(PRICES, "09:00 sbatch --gres=shard:1 -t 60 --max-cost=12");
    let poorer = journal.wants(1, |it| it.max_cost = Some(Money(11_950_000)));
    poorer.breaks("cost", "it costs 12.00, and its cap is 11.95");
    journal.request(1, |it| it.limit = Some(Limit::Unlimited)).breaks("cost", "no time limit");
}

#[test]
fn no_slot_is_owed_on_nodes_that_a_job_does_not_accept() {
    let day = "09:00 scontrol update nodename=n1 state=drain reason=fan\n09:00 sbatch -t 10 OPTION\n09:10 sbatch -t 10";
    for option in ["--data=clinical", "--hardware=fast"] {
        let journal = Journal::thrifty("", &day.replace("OPTION", option));
        journal.request(1, |it| it.wants = None).breaks("first-blocked", "job 1");
    }
}
