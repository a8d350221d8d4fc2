use duly_core::{Ailment, Confinement, Health, Launchers, NodeRules};

use super::{Decoded, Wire};
use crate::{Diagnosis, Examination, pb};

record!(NodeRules, NodeRules {}
    required { confinement: "confinement", health: "rules of health", launchers: "launchers" }
    later { sampling });

record!(
    Confinement,
    Confinement {
        cores,
        memory,
        devices,
        max_processes,
        private_tmp,
        memory_percent,
        swap_percent,
        tmp_base
    }
);

record!(Diagnosis, Diagnosis { ailment, reason });

record!(Examination, Examination { is_resumed, is_only_node }
    renamed { interval: interval_ms } required { rules: "rules of health" });

impl Wire for Ailment {
    type Message = i32;

    fn to_wire(&self) -> i32 {
        let ailment = match self {
            Self::Hardware => pb::Ailment::Hardware,
            Self::Gpu => pb::Ailment::Gpu,
            Self::Spool => pb::Ailment::Spool,
            Self::Unkillable => pb::Ailment::Unkillable,
            Self::Launcher => pb::Ailment::Launcher,
            Self::Check => pb::Ailment::Check,
            Self::Other => pb::Ailment::Other,
            Self::Silence => pb::Ailment::Silence,
            Self::Prolog => pb::Ailment::Prolog,
            Self::Epilog => pb::Ailment::Epilog,
            Self::Failures => pb::Ailment::Failures,
        };
        ailment.into()
    }

    /// A later release's agent can still have its node drained.
    fn from_wire(number: i32) -> Decoded<Self> {
        Ok(match pb::Ailment::try_from(number).unwrap_or_default() {
            pb::Ailment::Hardware => Self::Hardware,
            pb::Ailment::Gpu => Self::Gpu,
            pb::Ailment::Spool => Self::Spool,
            pb::Ailment::Unkillable => Self::Unkillable,
            pb::Ailment::Launcher => Self::Launcher,
            pb::Ailment::Check => Self::Check,
            pb::Ailment::Silence => Self::Silence,
            pb::Ailment::Prolog => Self::Prolog,
            pb::Ailment::Epilog => Self::Epilog,
            pb::Ailment::Failures => Self::Failures,
            pb::Ailment::Other | pb::Ailment::Unspecified => Self::Other,
        })
    }
}

record!(Health, Health {
    prolog, epilog, task_prolog, task_epilog, check, set_aside_after, holds_after_prolog,
    check_drains, returns_to_service, unkillable_program
}
renamed {
    hook_timeout: hook_timeout_ms,
    check_interval: check_interval_ms,
    silence: silence_ms,
    unkillable_after: unkillable_after_ms
});

record!(Launchers, Launchers { oci_runtime, image_runtime, external });
