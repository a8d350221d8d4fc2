//! A job's resources, as the options of `sbatch` that ask for them.

use duly_core::{
    Features, GPU, GresRequest, JobSpec, JobView, Limit, Memory, Name, Per, Request, SignalScope,
    Span, TaskSet, Wants,
};
use duly_slurm::labels;
use duly_slurm::syntax::{flows_text, fold_hosts, format_tasks, signal_name, size_text};

#[derive(Default)]
struct Options(Vec<String>);

pub(super) fn of(job: &JobView, limit: Limit, tasks: &TaskSet) -> Vec<String> {
    let request = Request { limit: Some(limit), ..job.request.as_submitted() };
    let mut options = spelled(&job.spec, &request);
    if let Some(array) = &job.array {
        let throttle = array.throttle.map(|most| format!("%{most}")).unwrap_or_default();
        options.add("array", Some(format_tasks(tasks) + &throttle));
    }
    options.0
}

fn spelled(spec: &JobSpec, request: &Request) -> Options {
    let mut options = Options::default();
    options.add("partition", Some(request.partitions.join(",")));
    options.add("account", spec.account.as_ref());
    options.add("qos", spec.qos.as_ref());
    options.add("time", request.limit.map(|it| it.finite().map_or("UNLIMITED".into(), length)));
    options.add("time-min", request.least_limit.map(length));
    options.add_amounts(spec, request);
    options.add_places(request);
    options.add_wants(request.wants());
    let signal = spec.warning.map(|it| {
        let scope = if it.signal.scope == SignalScope::Script { "B:" } else { "" };
        let name = signal_name(it.signal.number).map_or(it.signal.number.to_string(), String::from);
        format!("{scope}{name}@{}", it.lead_s)
    });
    options.add("signal", signal);
    options.flag("isolate-network", spec.labels.get(labels::ISOLATE_NETWORK).is_some());
    options
}

impl Options {
    fn add(&mut self, name: &str, value: Option<impl ToString>) {
        let value = value.map(|it| it.to_string()).filter(|it| !it.is_empty());
        self.0.extend(value.map(|value| format!("--{name}={value}")));
    }

    fn flag(&mut self, name: &str, is_set: bool) {
        self.0.extend(is_set.then(|| format!("--{name}")));
    }

    fn add_amounts(&mut self, spec: &JobSpec, request: &Request) {
        let nodes = match (request.min_nodes, request.max_nodes) {
            (least, Some(most)) if least != most => Some(format!("{least}-{most}")),
            (least, most) => (most.is_some() || least > 1).then(|| least.to_string()),
        };
        self.add("nodes", nodes);
        let overcommitted = spec.labels.get(labels::TASKS).and_then(|it| it.parse().ok());
        self.add("ntasks", overcommitted.or(request.tasks));
        self.flag("overcommit", overcommitted.is_some());
        self.add("ntasks-per-node", request.tasks_per_node);
        self.add("cpus-per-task", Some(request.cpus_per_task).filter(|count| *count > 1));
        self.add("cpus-per-gpu", request.cpus_per_gpu);
        self.add("mincpus", request.least_cpus);
        self.add("threads-per-core", request.threads_per_core);
        match request.memory {
            Memory::Unspecified => {}
            Memory::All => self.add("mem", Some(0)),
            Memory::PerNode(mib) => self.add("mem", Some(size_text(mib))),
            Memory::PerCpu(mib) => self.add("mem-per-cpu", Some(size_text(mib))),
            Memory::PerGpu(mib) => self.add("mem-per-gpu", Some(size_text(mib))),
        }
        let amount = |it: &GresRequest| match &it.kind {
            Some(kind) => format!("{kind}:{}", it.count),
            None => it.count.to_string(),
        };
        let on_nodes = request.gres.iter().filter(|it| it.per == Per::Node);
        let on_nodes: Vec<_> = on_nodes.map(|it| format!("{}:{}", it.name, amount(it))).collect();
        self.add("gres", Some(on_nodes.join(",")));
        for gres in request.gres.iter().filter(|it| it.per != Per::Node) {
            match (&*gres.name, gres.per) {
                (GPU, Per::Job) => self.add("gpus", Some(amount(gres))),
                (GPU, _) => self.add("gpus-per-task", Some(amount(gres))),
                (name, _) => {
                    self.add("tres-per-task", Some(format!("gres/{name}:{}", amount(gres))))
                }
            }
        }
        let licences = request.licences.iter().map(|(name, count)| format!("{name}:{count}"));
        self.add("licenses", Some(Vec::from_iter(licences).join(",")));
        self.flag("exclusive", request.exclusive);
    }

    fn add_places(&mut self, request: &Request) {
        self.add("constraint", Some(features(&request.features)));
        self.add("nodelist", Some(fold_hosts(&request.required_nodes)));
        self.add("exclude", Some(fold_hosts(&request.excluded_nodes)));
        self.add("reservation", request.reservation.as_ref());
        let switches = request.switches.map(|it| match it.max_wait {
            Some(wait) => format!("{}@{}", it.count, length(wait)),
            None => it.count.to_string(),
        });
        self.add("switches", switches);
        if let Some(neighbours) = &request.neighbours {
            for (name, jobs) in [("near", &neighbours.near), ("apart-from", &neighbours.apart_from)]
            {
                self.add(
                    name,
                    Some(Vec::from_iter(jobs.iter().map(ToString::to_string)).join(",")),
                );
            }
        }
    }

    fn add_wants(&mut self, wants: &Wants) {
        self.add("gpu-mem", wants.gpu_memory_mib.map(size_text));
        self.add("hardware", Some(wants.hardware.join(",")));
        self.add("prefer", Some(features(&wants.prefer)));
        self.add("data", Some(wants.data.join(",")));
        self.add("bandwidth", Some(flows_text(wants.bandwidth.iter())));
        let least_slice = wants.checkpointing.map(|it| it.least_slice);
        self.add("checkpointable", least_slice.flatten().map(length));
        self.flag("checkpointable", least_slice == Some(None));
        self.add("max-cost", wants.max_cost);
    }
}

fn length(span: Span) -> String {
    let seconds = span.as_seconds();
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn features(Features(choices): &Features) -> String {
    let choice = |all: &Vec<Name>| match all.len() > 1 && choices.len() > 1 {
        true => format!("({})", all.join("&")),
        false => all.join("&"),
    };
    Vec::from_iter(choices.iter().map(choice)).join("|")
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    use duly_core::{Submission, Time, Uid, User};
    use duly_slurm::sbatch::{CommandLine, Surroundings};

    use super::*;

    fn read(words: impl IntoIterator<Item: Into<OsString>>) -> Submission {
        let around = Surroundings {
            owner: User { uid: Uid(1), gid: 1, name: "ada".into() },
            environment: &[],
            work_dir: "/".as_ref(),
            host: "login",
            umask: 0,
            now: Time(0),
            zone: || jiff::tz::TimeZone::UTC,
        };
        let words: Vec<_> = words.into_iter().map(Into::into).collect();
        let prepared = CommandLine::parse(&words).and_then(|it| it.prepare(None, &around));
        prepared.unwrap_or_else(|_| panic!("sbatch refuses {words:?}")).submission
    }

    #[test]
    fn sbatch_reads_the_options_back_as_the_same_request() {
        let lines = [
            "-p a,b -t 2-3 --time-min=30 -N2-4 -n8 -c3 --mem=1500M --signal=B:USR1@90 --switches=1@5",
            "-N2 --ntasks-per-node=2 --gres=gpu:a100:2,nvme:9 --mem-per-gpu=8G --cpus-per-gpu=4",
            "-G4 -C (a&b)|c -w n[1-2] -x n9 -L matlab:2,ansys --exclusive --reservation=r --mem=0",
            "-n2 --gpus-per-task=1 --mem-per-cpu=1G --near=3,4 --apart-from=5 -t UNLIMITED",
            "--gpu-mem=10G --hardware=h100,a100 --prefer=ib --data=x,y --checkpointable",
            "--bandwidth=disk=200M,scratch=2G --checkpointable=1h --max-cost=12.5 -O -n9 -N1",
        ];
        for line in lines {
            let first = read(line.split(' '));
            let again = read(spelled(&first.spec, &first.request).0);
            assert_eq!(
                (again.request, again.spec.warning),
                (first.request, first.spec.warning),
                "{line}"
            );
        }
    }
}
