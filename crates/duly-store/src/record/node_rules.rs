//! What the site asks of each node.

use duly_core::{Confinement, Health, Launchers, NodeRules, Sampling, Span};

use super::field::{load_path, path_bytes, required};
use crate::error::Fallible;

message!(NodeRulesRecord {
    1 => confinement: Option<ConfinementRecord> [message, optional],
    2 => health: Option<HealthRecord> [message, optional],
    3 => launchers: Option<LaunchersRecord> [message, optional],
    /// Absent for the defaults.
    75 => sampling: Option<SamplingRecord> [message, optional],
});

message!(SamplingRecord {
    1 => interval_ms: Option<i64> [int64, optional],
    2 => pressure_percent: Option<u32> [uint32, optional],
    3 => max_size_mib: u64 [uint64],
});

impl From<&NodeRules> for NodeRulesRecord {
    fn from(NodeRules { confinement, health, launchers, sampling }: &NodeRules) -> Self {
        Self {
            confinement: Some(confinement.into()),
            health: Some(health.into()),
            launchers: Some(launchers.into()),
            sampling: (*sampling != Sampling::default()).then(|| SamplingRecord {
                interval_ms: sampling.interval.map(|span| span.0),
                pressure_percent: sampling.pressure_percent,
                max_size_mib: sampling.max_size_mib,
            }),
        }
    }
}

impl NodeRulesRecord {
    pub fn load(self) -> Fallible<NodeRules> {
        Ok(NodeRules {
            confinement: required(self.confinement, "confinement")?.load(),
            health: required(self.health, "rules of health")?.load(),
            launchers: required(self.launchers, "launchers")?.load(),
            sampling: self.sampling.map_or_else(Sampling::default, |it| Sampling {
                interval: it.interval_ms.map(Span),
                pressure_percent: it.pressure_percent,
                max_size_mib: it.max_size_mib,
            }),
        })
    }
}

message!(ConfinementRecord {
    1 => cores: bool [bool],
    2 => memory: bool [bool],
    3 => devices: bool [bool],
    4 => max_processes: Option<u32> [uint32, optional],
    5 => private_tmp: bool [bool],
    6 => memory_percent: Option<u32> [uint32, optional],
    7 => swap_percent: Option<u32> [uint32, optional],
    8 => tmp_base: Option<Vec<u8>> [bytes = "vec", optional],
});

impl From<&Confinement> for ConfinementRecord {
    fn from(rules: &Confinement) -> Self {
        Self {
            cores: rules.cores,
            memory: rules.memory,
            memory_percent: Some(rules.memory_percent),
            swap_percent: rules.swap_percent,
            devices: rules.devices,
            max_processes: rules.max_processes,
            private_tmp: rules.private_tmp,
            tmp_base: rules.tmp_base.as_deref().map(path_bytes),
        }
    }
}

impl ConfinementRecord {
    fn load(self) -> Confinement {
        Confinement {
            cores: self.cores,
            memory: self.memory,
            memory_percent: self.memory_percent.unwrap_or(Confinement::default().memory_percent),
            swap_percent: self.swap_percent,
            devices: self.devices,
            max_processes: self.max_processes,
            private_tmp: self.private_tmp,
            tmp_base: self.tmp_base.map(load_path),
        }
    }
}

message!(HealthRecord {
    1 => prolog: Option<Vec<u8>> [bytes = "vec", optional],
    2 => epilog: Option<Vec<u8>> [bytes = "vec", optional],
    3 => task_prolog: Option<Vec<u8>> [bytes = "vec", optional],
    4 => task_epilog: Option<Vec<u8>> [bytes = "vec", optional],
    5 => hook_timeout_ms: i64 [int64],
    6 => check: Option<Vec<u8>> [bytes = "vec", optional],
    7 => check_interval_ms: i64 [int64],
    8 => silence_ms: Option<i64> [int64, optional],
    9 => unkillable_after_ms: i64 [int64],
    10 => set_aside_after: Option<u32> [uint32, optional],
    11 => unkillable_program: Option<Vec<u8>> [bytes = "vec", optional],
    60 => holds_after_prolog: Option<bool> [bool, optional],
    61 => check_drains: Option<bool> [bool, optional],
    62 => returns_to_service: Option<bool> [bool, optional],
});

impl From<&Health> for HealthRecord {
    fn from(health: &Health) -> Self {
        Self {
            prolog: health.prolog.as_deref().map(path_bytes),
            epilog: health.epilog.as_deref().map(path_bytes),
            task_prolog: health.task_prolog.as_deref().map(path_bytes),
            task_epilog: health.task_epilog.as_deref().map(path_bytes),
            hook_timeout_ms: health.hook_timeout.0,
            check: health.check.as_deref().map(path_bytes),
            check_interval_ms: health.check_interval.0,
            silence_ms: health.silence.map(|span| span.0),
            unkillable_after_ms: health.unkillable_after.0,
            unkillable_program: health.unkillable_program.as_deref().map(path_bytes),
            set_aside_after: health.set_aside_after,
            holds_after_prolog: Some(health.holds_after_prolog),
            check_drains: Some(health.check_drains),
            returns_to_service: Some(health.returns_to_service),
        }
    }
}

impl HealthRecord {
    fn load(self) -> Health {
        Health {
            prolog: self.prolog.map(load_path),
            epilog: self.epilog.map(load_path),
            task_prolog: self.task_prolog.map(load_path),
            task_epilog: self.task_epilog.map(load_path),
            hook_timeout: Span(self.hook_timeout_ms),
            check: self.check.map(load_path),
            check_interval: Span(self.check_interval_ms),
            silence: self.silence_ms.map(Span),
            unkillable_after: Span(self.unkillable_after_ms),
            unkillable_program: self.unkillable_program.map(load_path),
            set_aside_after: self.set_aside_after,
            holds_after_prolog: self.holds_after_prolog.unwrap_or(true),
            check_drains: self.check_drains.unwrap_or(true),
            returns_to_service: self.returns_to_service.unwrap_or(true),
        }
    }
}

message!(LaunchersRecord {
    1 => oci_runtime: Option<Vec<u8>> [bytes = "vec", optional],
    2 => image_runtime: Option<Vec<u8>> [bytes = "vec", optional],
    3 => external: Option<Vec<u8>> [bytes = "vec", optional],
});

impl From<&Launchers> for LaunchersRecord {
    fn from(launchers: &Launchers) -> Self {
        Self {
            oci_runtime: launchers.oci_runtime.as_deref().map(path_bytes),
            image_runtime: launchers.image_runtime.as_deref().map(path_bytes),
            external: launchers.external.as_deref().map(path_bytes),
        }
    }
}

impl LaunchersRecord {
    fn load(self) -> Launchers {
        Launchers {
            oci_runtime: self.oci_runtime.map(load_path),
            image_runtime: self.image_runtime.map(load_path),
            external: self.external.map(load_path),
        }
    }
}
