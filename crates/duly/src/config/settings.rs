//! The keys of a TOML file that hold for the whole cluster.

use duly_core::{
    Accounting, JobId, Margins, PreemptBy, Preemption, PromiseSettings, Settings, Span,
    SuspendHooks,
};
use duly_slurm::conf::{
    parse_domain, parse_mpi, parse_preempt_mode, parse_private_data, parse_resource_limits,
    parse_webhook,
};
use duly_slurm::syntax::parse_mib;

use super::form;
use super::reader::Reader;
use crate::error::Result;

pub fn read(reader: &Reader, file: &form::File, margins: Margins) -> Result<Settings> {
    let usual = Settings::default();
    let first_job_id = file.first_job_id.as_ref().map(|id| JobId(*id.get_ref()));
    let withheld = file.withheld_limits.as_ref().map(|list| {
        parse_resource_limits(&list.get_ref().join(",")).map_err(|cause| reader.error(list, cause))
    });
    let private = file.private_data.as_ref().map(|list| {
        parse_private_data(&list.get_ref().join(",")).map_err(|cause| reader.error(list, cause))
    });
    Ok(Settings {
        first_job_id: first_job_id.unwrap_or(usual.first_job_id),
        max_array_size: file.max_array_size.unwrap_or(usual.max_array_size),
        default_memory_per_cpu_mib: reader.optional(&file.default_memory_per_cpu, parse_mib)?,
        refuse_oversized: file.refuse_oversized.unwrap_or(usual.refuse_oversized),
        margins: Margins {
            launch: reader.margin(&file.margins.launch)?.unwrap_or(margins.launch),
            grace: reader.margin(&file.margins.grace)?.unwrap_or(margins.grace),
            cleanup: reader.margin(&file.margins.cleanup)?.unwrap_or(margins.cleanup),
        },
        accounting: accounting(reader, &file.accounting)?,
        preemption: preemption(reader, &file.preemption)?,
        requeues: file.requeue.unwrap_or(usual.requeues),
        forecasts: file.forecasts.unwrap_or(usual.forecasts),
        cancels_failed_dependents: file.cancel_failed_dependents,
        max_switch_wait: reader.span(&file.max_switch_wait)?.unwrap_or(usual.max_switch_wait),
        promises: promises(reader, file)?,
        default_mpi: reader.optional(&file.default_mpi, parse_mpi)?.flatten(),
        withheld_limits: withheld.transpose()?.unwrap_or(usual.withheld_limits),
        private_data: private.transpose()?.unwrap_or_default(),
        mail_domain: reader.optional(&file.mail_domain, parse_domain)?.flatten(),
        on_nodes: duly_core::NodeRules {
            confinement: super::confinement::read(reader, &file.confinement)?,
            launchers: super::launchers::read(reader, file)?,
            health: super::health::read(reader, &file.health)?,
            sampling: super::telemetry::read(reader, &file.telemetry)?,
        },
    })
}

fn promises(reader: &Reader, file: &form::File) -> Result<PromiseSettings> {
    let (table, usual) = (&file.promises, PromiseSettings::default());
    let program =
        file.mail_program.as_ref().or(table.mail_program.as_ref()).filter(|path| !path.is_empty());
    Ok(PromiseSettings {
        are_open_to_all: table.open_to_all.unwrap_or(usual.are_open_to_all),
        most_open: table.most_open.unwrap_or(usual.most_open),
        mail_program: program.map(|path| reader.0.dir().join(path).to_string_lossy().into()),
        webhook: reader.optional(&table.webhook, parse_webhook)?,
    })
}

fn accounting(reader: &Reader, table: &form::Accounting) -> Result<Accounting> {
    let half_life = reader.span(&table.half_life)?.or(Accounting::default().half_life);
    Ok(Accounting {
        requires_membership: table.require_membership || table.require_granted_qos,
        requires_granted_qos: table.require_granted_qos,
        half_life: half_life.filter(|span| *span > Span::ZERO),
        bills_heaviest: table.bill_heaviest,
    })
}

fn preemption(reader: &Reader, table: &form::Preemption) -> Result<Preemption> {
    let suspend_hooks = match (&table.suspend_hook, &table.resume_hook) {
        (None, None) => None,
        (Some(suspend), Some(resume)) => Some(SuspendHooks {
            suspend: reader.0.dir().join(suspend.get_ref()).into(),
            resume: reader.0.dir().join(resume.get_ref()).into(),
        }),
        (Some(one), None) | (None, Some(one)) => {
            return Err(reader.error(one, "suspend_hook and resume_hook go together"));
        }
    };
    Ok(Preemption {
        by: table.by.map(|by| match by {
            form::PreemptBy::Tier => PreemptBy::Tier,
            form::PreemptBy::Qos => PreemptBy::Qos,
        }),
        mode: reader.optional(&table.mode, parse_preempt_mode)?.unwrap_or_default(),
        guaranteed_runtime: reader.span(&table.guaranteed_runtime)?.unwrap_or_default(),
        checkpoints_if_warned: table.checkpoint_if_warned,
        suspend_hooks,
    })
}
