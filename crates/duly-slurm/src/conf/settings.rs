//! The keys that hold for the whole cluster.

use std::path::Path;

use duly_core::{
    Accounting, JobId, Margins, Memory, Name, Node, PreemptBy, PreemptMode, Preemption,
    PromiseSettings, Settings, Span, SuspendHooks,
};

use super::Result;
use super::nodes::UNSTATED_MEMORY_MIB;
use super::notes::Notes;
use super::record::Record;
use super::values::{
    RESOURCE_LIMITS, is_unlimited, one_of, parse_domain, parse_mpi, parse_preempt_mode,
    parse_resource_limits, parse_webhook, quoted, seconds, within, yes_or_no,
};
use crate::syntax::{parse_mib, parse_span};

const SLURMS_MAX_ARRAY_SIZE: u32 = 1001;

/// What jobs are given their share of.
#[derive(Clone, Copy)]
pub struct Selection {
    pub takes_whole_nodes: bool,
    pub counts_memory: bool,
    rounds_to_cores: bool,
}

impl Selection {
    pub fn read(site: &Record, notes: &mut Notes) -> Result<Self> {
        let types = [
            ("select/cons_tres", false),
            ("select/cons_res", false),
            ("select/cray_aries", false),
            ("select/linear", true),
        ];
        let is_linear = site.value("SelectType", one_of(&types))?.unwrap_or(false);
        let (mut counts_memory, mut rounds_to_cores) = (!is_linear, false);
        for item in site.items("SelectTypeParameters") {
            let upper = item.to_ascii_uppercase();
            let unit = upper.strip_suffix("_MEMORY").unwrap_or(&upper);
            let is_unit = ["CR", "CR_CPU", "CR_CORE", "CR_SOCKET"].contains(&unit);
            if is_unit {
                (counts_memory, rounds_to_cores) = (unit.len() < upper.len(), unit == "CR_CORE");
            }
            if !is_unit || unit == "CR_SOCKET" {
                notes.unheeded_value("SelectTypeParameters", item);
            }
        }
        Ok(Self { takes_whole_nodes: is_linear, counts_memory, rounds_to_cores })
    }

    /// Says where these nodes are shared otherwise than Slurm would share them.
    pub fn remark_on(self, nodes: &[Node], notes: &mut Notes) {
        let has_threads = |node: &Node| node.sockets.is_some_and(|it| it.threads_a_core > 1);
        if self.rounds_to_cores && nodes.iter().any(has_threads) {
            let unit = if self.counts_memory { "CR_Core_Memory" } else { "CR_Core" };
            let why = "each thread is given out by itself; the rest holds";
            notes.unheeded("SelectTypeParameters", unit, why);
        }
        if let Some(node) = nodes.iter().find(|node| node.memory_mib == UNSTATED_MEMORY_MIB) {
            notes.remark(format!(
                "a node with no RealMemory, such as {}, has 1 MiB: a job that needs more, by --mem \
                 or by default, cannot run there",
                node.name
            ));
        } else if !self.counts_memory && !self.takes_whole_nodes {
            notes.remark("memory is not consumable here, but a job that asks for some holds it");
        }
    }
}

pub fn read(
    site: &Record,
    selection: Selection,
    dir: &Path,
    notes: &mut Notes,
) -> Result<Settings> {
    let usual = Settings::default();
    let enforcement = [("NO", false), ("ALL", true), ("ANY", true), ("YES", true)];
    let refuses = |text: &str| yes_or_no(text).or_else(|_| one_of(&enforcement)(text));
    let grace = site.value("KillWait", seconds(Margins::MAX))?.unwrap_or(usual.margins.grace);
    let first_job_id = site.value("FirstJobId", within(1, JobId::MAX.0 / 2))?;
    let max_array_size = site.value("MaxArraySize", within(0, 4_000_001))?;
    let [kills] = flags(site, "DependencyParameters", ["kill_invalid_depend"], notes);
    let scheduler = scheduler_parameters(site, notes)?;
    Ok(Settings {
        first_job_id: first_job_id.map_or(usual.first_job_id, JobId),
        max_array_size: max_array_size.unwrap_or(SLURMS_MAX_ARRAY_SIZE),
        default_memory_per_cpu_mib: match default_memory(site, notes)? {
            Some(Memory::PerCpu(mib)) if selection.counts_memory => Some(mib),
            _ => None,
        },
        refuse_oversized: site.value("EnforcePartLimits", refuses)?.unwrap_or(false),
        margins: Margins { grace, ..usual.margins },
        accounting: accounting(site, notes)?,
        preemption: preemption(site, dir, notes)?,
        requeues: site.value("JobRequeue", yes_or_no)?.unwrap_or(true),
        cancels_failed_dependents: kills || scheduler.kills_invalid_dependents,
        max_switch_wait: scheduler.max_switch_wait.unwrap_or(usual.max_switch_wait),
        promises: promises(site, dir)?,
        forecasts: usual.forecasts,
        default_mpi: default_mpi(site, notes),
        withheld_limits: withheld_limits(site)?,
        private_data: usual.private_data,
        mail_domain: site.value("MailDomain", parse_domain)?.flatten(),
        on_nodes: duly_core::NodeRules {
            launchers: super::launchers::read(site, dir)?,
            health: super::health::read(site, dir, notes)?,
            sampling: super::sampling::read(site, notes)?,
            ..usual.on_nodes
        },
    })
}

fn default_mpi(site: &Record, notes: &mut Notes) -> Option<Name> {
    let value = site.pair("MpiDefault")?.value.trim();
    parse_mpi(value).inspect_err(|_| notes.unheeded_value("MpiDefault", value)).ok()?
}

/// Where both keys are given, the exceptions hold.
fn withheld_limits(site: &Record) -> Result<Vec<Name>> {
    if let Some(excepted) = site.value("PropagateResourceLimitsExcept", parse_resource_limits)? {
        return Ok(excepted);
    }
    let Some(carried) = site.value("PropagateResourceLimits", parse_resource_limits)? else {
        return Ok(Settings::default().withheld_limits);
    };
    let is_withheld = |limit: &Name| !carried.contains(limit);
    Ok(RESOURCE_LIMITS.into_iter().map(Name::from).filter(is_withheld).collect())
}

/// Whether the key's list has each of the `known` items. Any other item is named.
pub fn flags<const N: usize>(
    record: &Record,
    key: &str,
    known: [&str; N],
    notes: &mut Notes,
) -> [bool; N] {
    let mut present = [false; N];
    for item in record.items(key) {
        match known.iter().position(|it| it.eq_ignore_ascii_case(item)) {
            Some(position) => present[position] = true,
            None => notes.unheeded_value(key, item),
        }
    }
    present
}

#[derive(Default)]
struct SchedulerParameters {
    max_switch_wait: Option<Span>,
    kills_invalid_dependents: bool,
}

fn scheduler_parameters(site: &Record, notes: &mut Notes) -> Result<SchedulerParameters> {
    /// These only ration the time of Slurm's scheduler.
    const TUNING: &str = "batch_sched_delay bf_continue bf_interval bf_max_job_ bf_max_time
        bf_resolution bf_window bf_yield_ build_queue_timeout default_queue_depth defer max_rpc_cnt
        max_sched_time partition_job_depth sched_";
    let mut parameters = SchedulerParameters::default();
    for item in site.items("SchedulerParameters") {
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        match &*name.to_ascii_lowercase() {
            "max_switch_wait" => {
                let wait = |_: &str| seconds(Span::days(36_500))(value);
                parameters.max_switch_wait = site.value("SchedulerParameters", wait)?;
            }
            "kill_invalid_depend" => parameters.kills_invalid_dependents = true,
            super::health::NO_HOLD => {}
            name if TUNING.split_whitespace().any(|stem| name.starts_with(stem)) => {
                notes.needless("SchedulerParameters", item, "the tuning in SchedulerParameters");
            }
            _ => notes.unheeded_value("SchedulerParameters", item),
        }
    }
    Ok(parameters)
}

/// For the site or for a partition.
pub fn default_memory(record: &Record, notes: &mut Notes) -> Result<Option<Memory>> {
    let read =
        |keys| record.value(keys, |text| if is_unlimited(text) { Ok(0) } else { parse_mib(text) });
    let per_gpu = read("DefMemPerGPU")?.filter(|mib| *mib > 0).map(Memory::PerGpu);
    let keys = "DefMemPerCPU|DefMemPerNode";
    let (Some(pair), Some(mib)) = (record.pair(keys), read(keys)?) else { return Ok(per_gpu) };
    if per_gpu.is_some() {
        notes.unheeded("DefMemPerGPU", "", "where there is another default");
    }
    Ok(Some(match mib {
        0 => Memory::All,
        _ if pair.is("DefMemPerCPU") => Memory::PerCpu(mib),
        _ => Memory::PerNode(mib),
    }))
}

fn accounting(site: &Record, notes: &mut Notes) -> Result<Accounting> {
    let key = "AccountingStorageEnforce";
    let known = ["qos", "all", "associations", "limits", "safe", "1", "2", "0", "none"];
    let [qos, all, implying @ .., _, _] = flags(site, key, known, notes);
    let half_life = site.value("PriorityDecayHalfLife", parse_span)?;
    Ok(Accounting {
        requires_membership: qos || all || implying.contains(&true),
        requires_granted_qos: qos || all,
        half_life: half_life.or(Accounting::default().half_life).filter(|it| *it > Span::ZERO),
        bills_heaviest: site.items("PriorityFlags").any(|it| it.eq_ignore_ascii_case("MAX_TRES")),
    })
}

fn promises(site: &Record, dir: &Path) -> Result<PromiseSettings> {
    let most_open = site.value("PromiseMostOpen", within(0, u32::MAX))?;
    let program = site.pair("MailProg").filter(|pair| !pair.value.is_empty());
    Ok(PromiseSettings {
        are_open_to_all: site.value("PromiseOpenToAll", yes_or_no)?.unwrap_or(false),
        most_open: most_open.unwrap_or(PromiseSettings::default().most_open),
        mail_program: program.map(|pair| dir.join(&pair.value).to_string_lossy().into()),
        webhook: site.value("PromiseWebhook", parse_webhook)?,
    })
}

fn preemption(site: &Record, dir: &Path, notes: &mut Notes) -> Result<Preemption> {
    let types = [
        ("preempt/none", None),
        ("preempt/partition_prio", Some(PreemptBy::Tier)),
        ("preempt/qos", Some(PreemptBy::Qos)),
    ];
    let exempt = |text: &str| if is_unlimited(text) { Ok(Span::ZERO) } else { parse_span(text) };
    let [mut signals] = flags(site, "PreemptParameters", ["send_user_signal"], notes);
    for item in site.items("SlurmctldParameters") {
        match item.eq_ignore_ascii_case("preempt_send_user_signal") {
            true => signals = true,
            false => notes.needless("SlurmctldParameters", item, "SlurmctldParameters"),
        }
    }
    Ok(Preemption {
        by: site.value("PreemptType", one_of(&types))?.flatten(),
        mode: preempt_mode(site, notes)?.unwrap_or_default(),
        guaranteed_runtime: site.value("PreemptExemptTime", exempt)?.unwrap_or_default(),
        checkpoints_if_warned: signals,
        suspend_hooks: suspend_hooks(site, dir)?,
    })
}

/// For the site or for a partition. `GANG` is what resumes a suspended job in Slurm.
pub fn preempt_mode(record: &Record, notes: &mut Notes) -> Result<Option<PreemptMode>> {
    let Some(pair) = record.pair("PreemptMode") else { return Ok(None) };
    let (mut mode, mut has_gang) = (None, false);
    for item in record.items("PreemptMode") {
        match &*item.to_ascii_uppercase() {
            "CLUSTER" => {}
            "GANG" => has_gang = true,
            "PRIORITY" | "WITHIN" => notes.unheeded_value("PreemptMode", item),
            _ if mode.is_some() => {
                return Err(pair.error(format!("{} names two modes", quoted(&pair.value))));
            }
            _ => mode = Some(parse_preempt_mode(item).map_err(|cause| pair.error(cause))?),
        }
    }
    if has_gang && mode.is_none() {
        notes.unheeded("PreemptMode", "GANG", "jobs take no turns");
    }
    Ok(mode)
}

fn suspend_hooks(site: &Record, dir: &Path) -> Result<Option<SuspendHooks>> {
    let hook = |key| site.pair(key).filter(|pair| !pair.value.is_empty());
    match (hook("JobSuspendHook"), hook("JobResumeHook")) {
        (None, None) => Ok(None),
        (Some(suspend), Some(resume)) => Ok(Some(SuspendHooks {
            suspend: dir.join(&suspend.value).into(),
            resume: dir.join(&resume.value).into(),
        })),
        (Some(one), None) | (None, Some(one)) => {
            Err(one.error("JobSuspendHook and JobResumeHook go together"))
        }
    }
}
