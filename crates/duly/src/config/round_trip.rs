//! Whatever the model holds comes back from its TOML form.

use duly_core::{
    Access, Account, Accounting, ClosureKind, Cluster, Dataset, Extent, JobId, Limit, Limits,
    Margins, Measure, Memory, Name, Node, NodeId, Partition, PartitionState, Pool, PreemptBy,
    PreemptMode, Preemption, PromiseSettings, PromiseTerms, Qos, Registry, Resource, Settings,
    Shares, Sockets, Span, SuspendHooks, Switch, Terms,
};
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::{Defaults, Source, accounts, write};

const SEEDS: u64 = 300;
const FREE_TEXT: [&str; 5] = ["", "fan", "a \"b\" \\ #c", "two\nlines\r\n\t'''", "é\u{1b}[0m"];
const WORDS: [&str; 5] = ["ib", "avx+512", "x@db", "1080ti", "a.b"];

struct Draw(ChaCha8Rng);

impl Draw {
    fn flag(&mut self) -> bool {
        self.0.random()
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from.choose(&mut self.0).unwrap().clone()
    }

    /// Small, round and odd ones alike.
    fn number(&mut self, most: u64) -> u64 {
        let any = self.0.random_range(0..=most);
        self.pick(&[any, any, any % 3, any / 1024 * 1024, any / 60_000 * 60_000])
    }

    fn count(&mut self) -> u32 {
        1 + self.number(200) as u32
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.flag().then(|| make(self))
    }

    fn subset<T, C: FromIterator<T>>(&mut self, from: impl IntoIterator<Item = T>) -> C {
        from.into_iter().filter(|_| self.flag()).collect()
    }

    fn words(&mut self) -> Vec<Name> {
        self.subset(WORDS.map(Name::from))
    }

    fn span(&mut self) -> Span {
        Span(self.number(Margins::MAX.0 as u64) as i64)
    }

    fn limit(&mut self) -> Limit {
        let minutes = self.maybe(|draw| 1 + draw.number(99_999) as i64);
        minutes.map_or(Limit::Unlimited, |it| Limit::Finite(Span::minutes(it)))
    }

    fn mode(&mut self) -> PreemptMode {
        use PreemptMode::*;
        self.pick(&[Off, Cancel, Requeue, Suspend, Checkpoint])
    }

    fn resources(&mut self) -> Vec<Resource> {
        use Resource::*;
        let gres = [Gres("gpu".into(), None), Gres("gpu".into(), Some("A100".into()))];
        self.subset([Cpu, Memory, Node, Billing, Licence("x@db".into())].into_iter().chain(gres))
    }

    fn node(&mut self) -> Node {
        let kinds = [("gpu", Some("v100")), ("nvme", None), ("gpu", Some("2080")), ("gpu", None)];
        let kinds: Vec<_> = self.subset(kinds);
        let mut pool = |(name, kind): (&str, Option<&str>)| Pool {
            name: name.into(),
            kind: kind.map(Into::into),
            count: self.number(20),
        };
        let mut pools: Vec<_> = kinds.into_iter().map(&mut pool).collect();
        let gpus = pools.iter().filter(|it| *it.name == *"gpu");
        let mut sized: Vec<_> = self.subset(gpus.map(|it| it.kind.clone()));
        sized.sort();
        let mut rates: Vec<_> = self.subset(duly_core::NODE_CHANNELS);
        if self.flag() {
            rates.sort();
        }
        let rate = |name: &str| Pool { name: name.into(), kind: None, count: self.number(1 << 21) };
        pools.extend(rates.into_iter().map(rate));
        Node {
            name: "".into(),
            pools,
            hardware: self.maybe(|it| it.pick(&["icelake", "7"]).into()),
            zones: self.subset(["eu", "us-1"].map(Name::from)),
            gpu_memory_mib: sized.into_iter().map(|it| (it, self.number(1 << 21).max(1))).collect(),
            cpus: self.count(),
            memory_mib: 1 + self.number(1 << 30),
            features: self.words(),
            weight: self.number(u32::MAX.into()) as u32,
            sockets: self.maybe(|it| Sockets {
                count: it.count(),
                cores_each: it.count(),
                threads_a_core: it.count(),
            }),
            declared_closed: self.maybe(|it| {
                (it.pick(&[ClosureKind::Down, ClosureKind::Drained]), it.pick(&FREE_TEXT).into())
            }),
        }
    }

    fn dataset(&mut self, name: Name, nodes: &[Node]) -> Dataset {
        let zones: std::collections::BTreeSet<_> = nodes.iter().flat_map(|it| &it.zones).collect();
        let mut dataset = Dataset {
            name,
            version: self.maybe(|it| it.pick(&["3", "2024.1", "a \"b\" #c"]).into()),
            size_mib: self.number(1 << 30).max(1),
            nodes: self.subset(nodes.iter().map(|node| node.name.clone())),
            held_in: self.subset(zones.iter().copied().cloned()),
            only_in: self.subset(zones.iter().copied().cloned()),
            transfer_mib_per_s: self.maybe(Self::count).map_or(Dataset::USUAL_MIB_PER_S, u64::from),
        };
        let barred = Vec::from_iter(nodes.iter().filter(|node| !dataset.may_be_used_on(node)));
        dataset.nodes.retain(|name| barred.iter().all(|node| node.name != *name));
        dataset.held_in.retain(|zone| barred.iter().all(|node| !node.zones.contains(zone)));
        dataset
    }

    fn launching(&mut self) -> duly_core::Launching {
        use duly_core::{Launching, Mount};
        let mount = Mount { source: "/a b".into(), target: "/c".into(), is_read_only: self.flag() };
        let shared = Launching {
            mounts: self.subset([mount]),
            work_dir: self.maybe(|_| "/c".into()),
            isolates_network: self.flag(),
            ..Launching::default()
        };
        self.pick(&[
            Launching::default(),
            Launching { is_external: true, ..Launching::default() },
            Launching { bundle: Some("/srv/bundle".into()), ..shared.clone() },
            Launching { image: Some("site/base:1".into()), ..shared },
        ])
    }

    fn partition(&mut self, name: String, nodes: u32, is_default: bool) -> Partition {
        use PartitionState::*;
        let (max_time, mib, min_nodes) = (self.limit(), self.number(1 << 20), self.count() - 1);
        let memories = [
            Memory::Unspecified,
            Memory::All,
            Memory::PerCpu(mib),
            Memory::PerGpu(mib),
            Memory::PerNode(mib),
        ];
        Partition {
            name: name.into(),
            nodes: self.subset((0..nodes).map(NodeId)),
            is_default,
            max_time,
            default_time: self.maybe(|it| it.limit().min(max_time)),
            state: self.pick(&[Up, Down, Draining, Inactive]),
            is_hidden: self.flag(),
            tier: self.number(65_535) as u16,
            job_factor: self.number(65_535) as u16,
            min_nodes,
            max_nodes: self.maybe(|it| min_nodes + it.count() - 1),
            is_exclusive: self.flag(),
            default_memory: self.pick(&memories),
            default_cpus_per_gpu: self.maybe(Self::count),
            access: Access {
                allowed_groups: self.subset(["Domain Users".into(), "hpc".into()]),
                allowed_accounts: self.words(),
                denied_accounts: self.words(),
                allowed_qos: self.words(),
                denied_qos: self.words(),
            },
            qos: self.maybe(|it| it.pick(&WORDS).into()),
            preempt_mode: self.maybe(Self::mode),
            grace: self.span(),
            billing: self.resources().into_iter().map(|it| (it, self.number(1 << 40))).collect(),
            launching: self.launching(),
        }
    }

    fn health(&mut self) -> duly_core::Health {
        let mut health = duly_core::Health {
            hook_timeout: self.span().max(Span(1)),
            holds_after_prolog: self.flag(),
            check_interval: self.span().max(Span(1)),
            check_drains: self.flag(),
            silence: self.maybe(|it| it.span().max(Span(1))),
            returns_to_service: self.flag(),
            unkillable_after: self.span().max(Span(1)),
            set_aside_after: self.maybe(|it| 1 + it.count()),
            ..Default::default()
        };
        for (key, program) in health.programs_mut() {
            *program = self.maybe(|_| std::path::Path::new("/etc").join(key).into());
        }
        health
    }

    fn confinement(&mut self) -> duly_core::Confinement {
        duly_core::Confinement {
            cores: self.flag(),
            memory: self.flag(),
            memory_percent: self.count(),
            swap_percent: self.maybe(|it| it.count() - 1),
            devices: self.flag(),
            max_processes: self.maybe(Self::count),
            private_tmp: self.flag(),
            tmp_base: self.maybe(|_| std::path::Path::new("/local disk").into()),
        }
    }

    fn settings(&mut self) -> Settings {
        let requires_granted_qos = self.flag();
        let hooks = SuspendHooks {
            suspend: std::path::Path::new("/etc/park gpus").into(),
            resume: std::path::Path::new("/etc/unpark").into(),
        };
        Settings {
            first_job_id: JobId(1 + self.number(1 << 60)),
            max_array_size: self.number(4_000_001) as u32,
            default_memory_per_cpu_mib: self.maybe(|it| it.number(1 << 20)),
            refuse_oversized: self.flag(),
            margins: Margins { launch: self.span(), grace: self.span(), cleanup: self.span() },
            accounting: Accounting {
                requires_membership: requires_granted_qos || self.flag(),
                requires_granted_qos,
                half_life: Some(self.span()).filter(|span| *span > Span::ZERO),
                bills_heaviest: self.flag(),
            },
            preemption: Preemption {
                by: self.maybe(|it| it.pick(&[PreemptBy::Tier, PreemptBy::Qos])),
                mode: self.mode(),
                guaranteed_runtime: self.span(),
                checkpoints_if_warned: self.flag(),
                suspend_hooks: self.maybe(|_| hooks),
            },
            requeues: self.flag(),
            cancels_failed_dependents: self.flag(),
            max_switch_wait: self.span(),
            promises: PromiseSettings {
                are_open_to_all: self.flag(),
                most_open: self.count(),
                mail_program: self.maybe(|_| "/usr/bin/mail".into()),
                webhook: self.maybe(|_| "https://example.org/?key='x'".into()),
            },
            forecasts: self.flag(),
            default_mpi: self.maybe(|it| it.pick(&["pmi2", "pmix", "pmix_v4"]).into()),
            withheld_limits: self.subset(["CORE", "MEMLOCK", "STACK"].map(Name::from)),
            private_data: self.subset(duly_core::Private::ALL),
            mail_domain: self.maybe(|_| "example.org".into()),
            on_nodes: duly_core::NodeRules {
                health: self.health(),
                sampling: duly_core::Sampling {
                    interval: self.maybe(|it| it.pick(&[Span(250), Span::minutes(2)])),
                    pressure_percent: self.maybe(|it| it.pick(&[1, 40, 100])),
                    max_size_mib: self.pick(&[1, 1024, 5000]),
                },
                confinement: self.confinement(),
                launchers: duly_core::Launchers {
                    oci_runtime: self.maybe(|_| std::path::Path::new("/usr/bin/runc").into()),
                    image_runtime: self.maybe(|_| std::path::Path::new("/usr/bin/podman").into()),
                    external: Some(std::path::Path::new("/opt/adapter").into()),
                },
            },
        }
    }

    fn cluster(&mut self) -> Cluster {
        let names = ["n1", "n2", "n3", "n09", "n10", "n010", "all", "7", "r1n1", "r2n1", "g-1.a"];
        let mut names: Vec<_> = self.subset(names);
        names.push("n4");
        if self.flag() {
            names.shuffle(&mut self.0);
        }
        let models = [self.node(), self.node()];
        let nodes: Vec<_> =
            names.iter().map(|name| Node { name: (*name).into(), ..self.pick(&models) }).collect();
        let (count, default) = (nodes.len() as u32, self.number(4));
        let partitions = (0..=self.number(3))
            .map(|it| self.partition(format!("p{it}"), count, it == default))
            .collect();
        let (mut switches, last) = (Vec::new(), self.number(5) as u32);
        for position in 0..last {
            let parent = self.0.random_range(position + 1..=last);
            let (name, parent) =
                (format!("s{}", 9 - position).into(), (parent < last).then_some(parent));
            switches.push(Switch { name, parent, nodes: Vec::new() });
        }
        for node in (0..count).map(NodeId) {
            let switch = switches.get_mut(self.number(last.into()) as usize);
            switch.into_iter().for_each(|switch| switch.nodes.push(node));
        }
        let mut licences = self.words();
        licences
            .extend(self.subset::<_, Vec<_>>(["scratch_bw", "net_bw", "x@y_bw"].map(Name::from)));
        licences.sort();
        let licences = licences
            .into_iter()
            .map(|name| Pool { name, kind: None, count: self.number(999) })
            .collect();
        let datasets: Vec<_> = self.subset(["genomes", "7", "a.b"].map(Name::from));
        Cluster {
            name: "site".into(),
            datasets: datasets.into_iter().map(|name| self.dataset(name, &nodes)).collect(),
            nodes,
            partitions,
            switches,
            licences,
            settings: self.settings(),
        }
    }

    fn limits(&mut self) -> Limits {
        let mut measures = vec![Measure::RunningJobs, Measure::SubmittedJobs, Measure::WallMinutes];
        measures.extend(self.resources().into_iter().map(Measure::Amount));
        measures.extend(self.resources().into_iter().map(Measure::Minutes));
        let extents = [Extent::Group, Extent::EachUser, Extent::EachAccount, Extent::EachJob];
        let measures: Vec<_> = if self.flag() { self.subset(measures) } else { Vec::new() };
        measures.into_iter().map(|it| ((self.pick(&extents), it), self.number(1 << 60))).collect()
    }

    fn promise_terms(&mut self) -> PromiseTerms {
        PromiseTerms { may_ask: self.maybe(Self::flag), start_within: self.maybe(Self::span) }
    }

    fn terms(&mut self, qos: &[Name]) -> Terms {
        Terms {
            shares: self
                .maybe(|it| it.number(u32::MAX.into()) as u32)
                .map_or(Shares::Parent, Shares::Count),
            qos: self.maybe(|it| it.subset(qos.iter().cloned())),
            default_qos: self.maybe(|it| it.pick(qos)),
            limits: self.limits(),
            promises: self.promise_terms(),
        }
    }

    fn registry(&mut self) -> Registry {
        let mut qos: Vec<Name> = self.subset(["normal".into(), "a.b".into()]);
        qos.push("7".into());
        let mut registry = Registry { qos: Default::default(), ..Registry::default() };
        for (position, name) in qos.iter().enumerate() {
            let own = Qos {
                description: self.pick(&FREE_TEXT).into(),
                priority: self.count() - 1,
                usage_factor: self.number(1 << 40),
                preempts: self.subset(qos[..position].iter().cloned()),
                preempt_mode: self.maybe(Self::mode),
                grace: self.maybe(Self::span),
                guaranteed_runtime: self.maybe(Self::span),
                denies_on_limit: self.flag(),
                other_flags: self.subset(["NoReserve".into(), "NoDecay".into()]),
                limits: self.limits(),
                promises: self.promise_terms(),
            };
            registry.qos.insert(name.clone(), own);
        }
        let accounts = ["root", "members", "x.y", "earth"].map(Name::from);
        for (position, name) in accounts.iter().enumerate() {
            let account = Account {
                parent: (position > 0).then(|| self.pick(&accounts[..position])),
                description: self.pick(&FREE_TEXT).into(),
                organization: self.pick(&FREE_TEXT).into(),
                terms: self.terms(&qos),
            };
            registry.accounts.insert(name.clone(), account);
            for user in self.subset::<_, Vec<_>>(["ada", "Ben.O"].map(Name::from)) {
                registry.members.insert((name.clone(), user.clone()), self.terms(&qos));
                registry.coordinators.extend(self.maybe(|_| (user.clone(), name.clone())));
                let levels =
                    [duly_core::AdminLevel::Operator, duly_core::AdminLevel::Administrator];
                registry.levels.extend(self.maybe(|draw| (user.clone(), draw.pick(&levels))));
                registry.users.insert(user, name.clone());
            }
        }
        registry
    }
}

fn source(text: &str) -> Source {
    Source { path: "/etc/duly/file.toml".into(), text: Source::text_from(text.as_bytes()).unwrap() }
}

#[track_caller]
fn assert_comes_back(cluster: &Cluster, seed: u64) {
    let text = write::cluster(cluster, "default", None);
    let read = super::parse(&source(&text), Defaults::live());
    let read = read.unwrap_or_else(|error| panic!("seed {seed}: {}\n{text}", error.cause));
    assert!(read.cluster == *cluster, "seed {seed}:\n{text}\n{:?}\n{cluster:?}", read.cluster);
}

#[test]
fn random_clusters_come_back() {
    for seed in 0..SEEDS {
        assert_comes_back(&Draw(ChaCha8Rng::seed_from_u64(seed)).cluster(), seed);
    }
}

#[test]
fn more_nodes_than_one_host_list_holds_come_back() {
    let nodes = (0..70_000).map(|it| Node::new(format!("n{it}").into(), 1, 1)).collect();
    let partition = Partition::new("most".into(), (1..70_000).map(NodeId).collect());
    assert_comes_back(&Cluster::new("wide".into(), nodes, vec![partition]), 0);
}

#[test]
fn random_accounts_come_back() {
    for seed in 0..SEEDS {
        let registry = Draw(ChaCha8Rng::seed_from_u64(seed)).registry();
        let text = accounts::write(&registry).unwrap();
        let read = accounts::read(&source(&text));
        let read = read.unwrap_or_else(|error| panic!("seed {seed}: {}\n{text}", error.cause));
        assert_eq!(read, registry, "seed {seed}:\n{text}");
        let seeded = Registry::default().edited(&accounts::edits(&registry));
        assert_eq!(Registry { version: 0, ..seeded }, registry, "seed {seed}");
    }
}
