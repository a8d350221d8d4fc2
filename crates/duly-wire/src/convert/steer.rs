use std::sync::Arc;

use duly_core::{Guards, Length, MAX_LIMIT, Manoeuvre, Span, Steer, Tolerance};

use super::change::policy;
use super::{Decoded, Wire, present};
use crate::pb::{self, steer::Manoeuvre as Kind};

impl Wire for Steer {
    type Message = pb::Steer;

    fn to_wire(&self) -> pb::Steer {
        let kind = match &self.manoeuvre {
            Manoeuvre::Apply(policy) => Kind::Apply(policy.text.to_wire()),
            Manoeuvre::Restore { policy, version } => Kind::Restore(pb::RestorePolicy {
                policy: policy.text.to_wire(),
                version: *version,
            }),
            Manoeuvre::Begin { candidate, partitions, guards } => Kind::Begin(pb::BeginRollout {
                candidate: candidate.text.to_wire(),
                partitions: partitions.to_wire(),
                stage_length_ms: guards.stage_length.0.0.unsigned_abs(),
                min_jobs: guards.min_jobs,
                tail_wait_percent: guards.tail_wait.0,
                utilisation_percent: guards.utilisation.0,
                fairness_percent: guards.fairness.0,
                refusals_percent: guards.refusals.0,
                stranded_percent: guards.stranded.0,
                missed_promises: guards.missed_promises,
                wait_slack_ms: guards.wait_slack.0.0.unsigned_abs(),
            }),
            Manoeuvre::Advance => Kind::Advances(true),
            Manoeuvre::Abort => Kind::Advances(false),
        };
        pb::Steer { version: self.version, reason: self.reason.to_wire(), manoeuvre: Some(kind) }
    }

    fn from_wire(message: pb::Steer) -> Decoded<Self> {
        let length = |ms: u64| Length(Span(ms.min(MAX_LIMIT.0.unsigned_abs()).cast_signed()));
        let manoeuvre = match present(message.manoeuvre, "change of policy")? {
            Kind::Apply(text) => Manoeuvre::Apply(Arc::new(policy(&text)?)),
            Kind::Restore(it) => {
                Manoeuvre::Restore { policy: Arc::new(policy(&it.policy)?), version: it.version }
            }
            Kind::Begin(it) => Manoeuvre::Begin {
                candidate: Arc::new(policy(&it.candidate)?),
                partitions: Wire::from_wire(it.partitions)?,
                guards: Guards {
                    stage_length: length(it.stage_length_ms),
                    min_jobs: it.min_jobs,
                    tail_wait: Tolerance(it.tail_wait_percent),
                    utilisation: Tolerance(it.utilisation_percent),
                    fairness: Tolerance(it.fairness_percent),
                    refusals: Tolerance(it.refusals_percent),
                    stranded: Tolerance(it.stranded_percent),
                    missed_promises: it.missed_promises,
                    wait_slack: length(it.wait_slack_ms),
                },
            },
            Kind::Advances(true) => Manoeuvre::Advance,
            Kind::Advances(false) => Manoeuvre::Abort,
        };
        Ok(Self {
            version: message.version,
            judged: None,
            reason: message.reason.into(),
            manoeuvre,
        })
    }
}
