//! Gauges of what telemetry and the regular audits have found. What cannot be read is left out.

use duly_core::telemetry::Probe;
use duly_core::{Caller, NodeId, Span, Uid};
use duly_lab::{Chronicle, Drift, Findings};

use super::seconds;
use super::sheet::Sheet;

pub(super) fn report(sheet: &mut Sheet, chronicle: &dyn Chronicle, is_live: bool) {
    let state = chronicle.state();
    let findings = sheet.gauge("findings", "Stragglers and other anomalies that are open.");
    for (kind, count) in Findings::counts(state) {
        findings.count(&[("kind", kind.name())], count as u64);
    }
    sheet
        .gauge("nodes_under_pressure", "Nodes that new work keeps away from, as their tasks stall.")
        .count(&[], state.pressed_nodes().count() as u64);
    let family = sheet.gauge("nodes_unmeasured", "Nodes in touch that have no fresh reading.");
    if is_live && state.cluster().settings.on_nodes.sampling.interval.is_some() {
        let nodes = (0..).map(NodeId).zip(&state.cluster().nodes);
        let unmeasured = nodes.filter(|(id, node)| {
            let latest =
                || chronicle.telemetry().latest(&Probe::Node(node.name.clone()), state.now());
            state.is_ready(*id) && !matches!(latest(), Ok(Some(_)))
        });
        family.count(&[], unmeasured.count() as u64);
    }

    // Only counts leave here, and they must not depend on who scrapes.
    let drift = Drift::last(chronicle, &Caller::owner(Uid(0)));
    let groups = sheet.gauge("fairness_groups", "Groups that the last regular audit points at.");
    if let Ok(drift) = &drift {
        let count = |of: fn(&Drift) -> usize| drift.as_ref().map_or(0, of) as u64;
        groups
            .count(&[("finding", "flagged")], count(|it| it.audit.period.flagged.len()))
            .count(&[("finding", "falling_behind")], count(|it| it.falling_behind.len()));
    }
    let times = sheet.gauge("fairness_audit_timestamp_seconds", "When that audit was made.");
    if let Ok(Some(drift)) = drift {
        times.put(&[], seconds(Span(drift.audit.as_of.0.0)));
    }
}
