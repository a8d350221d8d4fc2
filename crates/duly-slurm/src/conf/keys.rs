//! Every key that Duly knows, by what becomes of it.

use super::lines::{Line, Pair};

/// What a line is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Site,
    Node,
    NodeSet,
    DownNodes,
    FrontEnd,
    Partition,
    /// These three are Duly's own.
    NodeTraits,
    FileSystem,
    Dataset,
    Gres,
    Switch,
    Cgroup,
    /// `job_container.conf`.
    JobContainer,
    /// `slurmdbd.conf`.
    Database,
    /// The file of a plug-in that only serves Slurm's own workings.
    Plugin,
    /// The file of something that Duly lacks.
    Feature,
}

/// Names, between white space.
struct Keys {
    acted_on: &'static str,
    /// They are about Slurm's daemons, files, plugins and tuning. A `*` stands for any ending.
    needless: &'static str,
    /// They would change what happens to jobs or what users may do.
    unheeded: &'static str,
}

pub enum Fate {
    ActedOn,
    Needless,
    /// It would be unheeded, but its value turns it off.
    Idle,
    Unheeded,
    Unknown,
}

const SITE: Keys = Keys {
    acted_on: "AccountingStorageEnforce ClusterName DefCpuPerGPU DefMemPerCPU DefMemPerGPU
        DefMemPerNode DependencyParameters EnforcePartLimits FirstJobId JobRequeue JobResumeHook
        JobSuspendHook KillWait Licenses MailDomain MailProg MaxArraySize MpiDefault
        Epilog HealthCheckInterval HealthCheckNodeState HealthCheckProgram NodeSetAsideAfter Prolog
        PrologEpilogTimeout ReturnToService SlurmdTimeout TaskEpilog TaskProlog UnkillableStepTimeout
        UnkillableStepProgram JobContainerType JobMaxProcesses TaskPlugin PreemptExemptTime PreemptMode
        PreemptParameters PreemptType PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall
        PriorityFlags PriorityMaxAge PriorityType PriorityWeightAge PriorityWeightFairshare
        PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS PriorityWeightTRES PrivateData
        PromiseMostOpen PromiseOpenToAll PromiseWebhook PropagateResourceLimits
        PropagateResourceLimitsExcept ExternalLauncher ImageRuntime OciRuntime
        SchedulerParameters SchedulerType SelectType SelectTypeParameters SlurmctldParameters
        JobAcctGatherFrequency TopologyPlugin",
    needless: "AccountingStorage* AccountingStoreFlags AccountingStoreJobComment AcctGather* Auth*
        BackupAddr BackupController BatchStartTimeout Bcast* CacheGroups CommunicationParameters
        ControlAddr ControlMachine CoreSpecPlugin CredType CryptoType DebugFlags EioTimeout
        EpilogMsgTime ExtSensors* FastSchedule GetEnvTimeout GresTypes GroupUpdate* HashPlugin
        JobAcctGather* JobCredential* KeepAliveTime LaunchType LogTimeFormat MaxDBDMsgs MaxJobId
        MaxNodeCount MessageTimeout MinJobAge PluginDir PrEp* ProctrackType ReconfigFlags
        RoutePlugin SchedulerPort SchedulerRootFilter SlurmctldAddr SlurmctldDebug SlurmctldHost
        SlurmctldLogFile SlurmctldPidFile SlurmctldPort SlurmctldSyslogDebug SlurmctldTimeout
        Slurmd* SlurmSchedLog* SlurmUser StateSaveLocation TCPTimeout TLS* TmpFS TreeWidth",
    unheeded: "AllowSpecResourcesUsage BurstBufferType CheckpointType CliFilterPlugins CompleteWait
        CpuFreqDef CpuFreqGovernors DisableRootJobs EpilogSlurmctld EpilogTimeout
        FairShareDampeningFactor FederationParameters GpuFreqDef InactiveLimit
        InteractiveStepOptions JobComp* JobFileAppend JobSubmitPlugins
        KillOnBadExit LaunchParameters MaxBatchRequeue MaxJobCount MaxMemPerCPU
        MaxMemPerNode MaxStepCount MaxTasksPerNode MCS* MpiParams NodeFeaturesPlugins
        OverTimeLimit PlugStackConfig Power* PriorityParameters PrioritySiteFactor*
        PriorityUsageResetPeriod PriorityWeightAssoc
        PrologFlags PrologSlurmctld PrologTimeout PropagatePrioProcess RebootProgram RequeueExit
        RequeueExitHold Resume* ResvEpilog ResvOverRun ResvProlog
        SallocDefaultCommand SchedulerTimeSlice ScronParameters SlurmctldPlugstack SlurmctldPrimary*
        SrunEpilog SrunPortRange SrunProlog Suspend* SwitchParameters SwitchType
        TaskPluginParam TopologyParam TrackWCKey UsePAM
        VSizeFactor WaitTime X11Parameters",
};

const NODE: Keys = Keys {
    acted_on: "NodeName Boards CoreSpecCount CoresPerSocket CPUs Feature Features Gres MemSpecLimit
        Procs RealMemory Reason Sockets SocketsPerBoard State ThreadsPerCore Weight",
    needless: "BcastAddr NodeAddr NodeHostname Port",
    unheeded: "CpuBind CpuSpecList RestrictedCoresPerGPU TmpDisk",
};

const PARTITION: Keys = Keys {
    acted_on: "PartitionName AllowAccounts AllowGroups AllowQos Default DefaultTime DefCpuPerGPU
        DefMemPerCPU DefMemPerGPU DefMemPerNode DenyAccounts DenyQos GraceTime Hidden MaxNodes
        MaxTime MinNodes Nodes OverSubscribe PreemptMode Priority PriorityJobFactor PriorityTier QOS
        RootOnly Shared State TRESBillingWeights
        Container ContainerImage ContainerMounts ContainerWorkdir IsolateNetwork UseExternalLauncher",
    needless: "",
    unheeded: "AllocNodes Alternate CpuBind DisableRootJobs ExclusiveTopo ExclusiveUser LLN
        MaxCPUsPerNode MaxCPUsPerSocket MaxMemPerCPU MaxMemPerNode OverTimeLimit PowerDownOnIdle
        ReqResv ResumeTimeout SelectTypeParameters SuspendTime SuspendTimeout",
};

const GRES: Keys = Keys {
    acted_on: "NodeName AutoDetect Count File Name Type",
    needless: "Flags",
    unheeded: "Cores CPUs Links MultipleFiles",
};

const CGROUP: Keys = Keys {
    acted_on: "AllowedRAMSpace AllowedSwapSpace ConstrainCores ConstrainDevices ConstrainRAMSpace
        ConstrainSwapSpace",
    needless: "CgroupAutomount CgroupMountpoint CgroupPlugin CgroupReleaseAgentDir CgroupSlice
        EnableControllers EnableExtraControllers IgnoreSystemd* SystemdTimeout",
    unheeded: "Allowed* Constrain* MaxKmemPercent MaxRAMPercent MaxSwapPercent MemorySwappiness
        MinKmemSpace MinRAMSpace SignalChildrenProcesses TaskAffinity",
};

const DATABASE: Keys = Keys {
    acted_on: "PrivateData",
    needless: "Auth* CommitDelay CommunicationParameters Dbd* DebugFlags DebugLevel* HashPlugin
        LogFile LogTimeFormat MessageTimeout Parameters PidFile PluginDir SlurmUser Storage*
        TCPTimeout TLS* TrackSlurmctldDown",
    unheeded: "AllowNoDefAcct Archive* DefaultQOS DisableCoordDBD MaxQueryTimeRange Purge* TrackWCKey",
};

impl Scope {
    /// For the lines of a `slurm.conf` itself.
    pub fn of_line(line: &Line) -> Self {
        let heads = [
            ("NodeName", Self::Node),
            ("NodeSet", Self::NodeSet),
            ("DownNodes", Self::DownNodes),
            ("FrontendName", Self::FrontEnd),
            ("PartitionName", Self::Partition),
            ("NodeTraits", Self::NodeTraits),
            ("FileSystemName", Self::FileSystem),
            ("DatasetName", Self::Dataset),
        ];
        heads.iter().find(|(key, _)| line.head.is(key)).map_or(Self::Site, |(_, scope)| *scope)
    }

    pub fn lines(self, lines: &[Line]) -> impl Iterator<Item = &Line> {
        lines.iter().filter(move |line| Self::of_line(line) == self)
    }

    fn keys(self) -> Keys {
        let only = |acted_on, needless| Keys { acted_on, needless, unheeded: "" };
        match self {
            Self::Site => SITE,
            Self::Node => NODE,
            Self::NodeSet => only("NodeSet Feature Nodes", ""),
            Self::DownNodes => only("DownNodes Reason State", ""),
            Self::FrontEnd => Keys {
                unheeded: "AllowGroups AllowUsers DenyGroups DenyUsers",
                ..only("", "FrontendAddr FrontendName Port Reason State")
            },
            Self::Partition => PARTITION,
            Self::NodeTraits => only("NodeTraits Bandwidth GpuMemory Hardware Zones", ""),
            Self::FileSystem => only("FileSystemName Bandwidth", ""),
            Self::Dataset => only("DatasetName HeldIn Nodes OnlyIn Size Transfer Version", ""),
            Self::Gres => GRES,
            Self::Switch => only("SwitchName Nodes Switches", "LinkSpeed"),
            Self::Cgroup => CGROUP,
            Self::JobContainer => Keys { unheeded: "*", ..only("BasePath", "AutoBasePath") },
            Self::Database => DATABASE,
            Self::Plugin => only("", "*"),
            Self::Feature => Keys { unheeded: "*", ..only("", "") },
        }
    }

    /// The key in its usual case, if it is acted on here.
    pub fn acts_on(self, key: &str) -> Option<&'static str> {
        self.keys().acted_on.split_whitespace().find(|known| known.eq_ignore_ascii_case(key))
    }

    pub fn fate_of(self, pair: &Pair) -> Fate {
        match self.fate(&pair.key) {
            Fate::Unheeded if asks_for_nothing(&pair.value) => Fate::Idle,
            fate => fate,
        }
    }

    fn fate(self, key: &str) -> Fate {
        let matches = |known: &str| match known.strip_suffix('*') {
            Some(stem) => key.get(..stem.len()).is_some_and(|it| it.eq_ignore_ascii_case(stem)),
            None => known.eq_ignore_ascii_case(key),
        };
        let Keys { acted_on, needless, unheeded } = self.keys();
        [(acted_on, Fate::ActedOn), (needless, Fate::Needless), (unheeded, Fate::Unheeded)]
            .into_iter()
            .find(|(names, _)| names.split_whitespace().any(matches))
            .map_or(Fate::Unknown, |(_, fate)| fate)
    }

    /// The key that this is probably a slip for.
    pub fn meant_by(self, key: &str) -> Option<&'static str> {
        let (key, keys) = (key.to_ascii_lowercase(), self.keys());
        let known = keys.acted_on.split_whitespace().chain(keys.unheeded.split_whitespace());
        let distance = |known: &str| strsim::osa_distance(&key, &known.to_ascii_lowercase());
        let (distance, nearest) = known.map(|known| (distance(known), known)).min()?;
        (distance <= 2 && !nearest.ends_with('*')).then_some(nearest)
    }
}

/// As `InactiveLimit=0` and `SwitchType=switch/none` do.
fn asks_for_nothing(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    value.ends_with("/none") || ["", "0", "no", "none"].contains(&&*value)
}
