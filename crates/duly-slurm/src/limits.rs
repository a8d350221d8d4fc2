//! Slurm's names for resources, and for the limits that hold a job back.

use duly_core::{Breach, Extent, Holder, Measure, Resource};

/// Reads `cpu`, `mem`, `node`, `billing`, `gres/gpu`, `gres/gpu:a100` or `license/matlab`, in any
/// case. A kind and a licence keep their case, since the configuration spells them.
pub fn parse_resource(text: &str) -> Option<Resource> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.@+".contains(c))
    };
    let (class, name) = match text.split_once('/') {
        Some((class, name)) => (class, Some(name)),
        None => (text, None),
    };
    match (class.to_ascii_lowercase().as_str(), name) {
        ("cpu", None) => Some(Resource::Cpu),
        ("mem", None) => Some(Resource::Memory),
        ("node", None) => Some(Resource::Node),
        ("billing", None) => Some(Resource::Billing),
        ("license", Some(name)) => is_name(name).then(|| Resource::Licence(name.into())),
        ("gres", Some(name)) => {
            let (name, kind) = name.split_once(':').map_or((name, None), |(n, k)| (n, Some(k)));
            (is_name(name) && kind.is_none_or(is_name))
                .then(|| Resource::Gres(name.to_lowercase().into(), kind.map(Into::into)))
        }
        _ => None,
    }
}

/// The inverse of [`parse_resource`].
pub fn resource_name(resource: &Resource) -> String {
    match resource {
        Resource::Cpu => "cpu".to_owned(),
        Resource::Memory => "mem".to_owned(),
        Resource::Node => "node".to_owned(),
        Resource::Billing => "billing".to_owned(),
        Resource::Gres(name, None) => format!("gres/{name}"),
        Resource::Gres(name, Some(kind)) => format!("gres/{name}:{kind}"),
        Resource::Licence(name) => format!("license/{name}"),
    }
}

/// The reason that `squeue` shows, and `sbatch` prints, for a job that would pass this limit.
pub fn reason_name(breach: &Breach) -> String {
    let is_qos = !matches!(breach.holder, Holder::Account(_) | Holder::Member { .. });
    let owner = if is_qos { "QOS" } else { "Assoc" };
    let (resource, minutes) = match (&breach.measure, breach.extent) {
        (Measure::Amount(resource), _) => (resource, ""),
        (Measure::Minutes(resource), _) => (resource, "Minutes"),
        (Measure::WallMinutes, _) => return format!("{owner}MaxWallDurationPerJobLimit"),
        (Measure::RunningJobs, Extent::Group) => return format!("{owner}GrpJobsLimit"),
        (Measure::RunningJobs, Extent::EachAccount) => return "MaxJobsPerAccount".to_owned(),
        (Measure::RunningJobs, _) if is_qos => return "QOSMaxJobsPerUserLimit".to_owned(),
        (Measure::RunningJobs, _) => return "AssocMaxJobsLimit".to_owned(),
        (Measure::SubmittedJobs, Extent::Group) => return format!("{owner}GrpSubmitJobsLimit"),
        (Measure::SubmittedJobs, Extent::EachAccount) => {
            return "MaxSubmitJobsPerAccount".to_owned();
        }
        (Measure::SubmittedJobs, _) if is_qos => return "QOSMaxSubmitJobPerUserLimit".to_owned(),
        (Measure::SubmittedJobs, _) => return "AssocMaxSubmitJobLimit".to_owned(),
    };
    // Slurm's spelling is irregular: the limits that it had first end in `Limit`.
    let is_group = breach.extent == Extent::Group;
    let is_held = minutes.is_empty();
    let (word, is_old) = match resource {
        Resource::Cpu if is_group && !is_held => ("CPU", true),
        Resource::Cpu => ("Cpu", true),
        Resource::Memory if is_group && is_held => ("Mem", true),
        Resource::Memory => (if is_qos { "Memory" } else { "Mem" }, false),
        Resource::Node => ("Node", is_held),
        Resource::Billing => ("Billing", false),
        Resource::Gres(..) => ("GRES", false),
        Resource::Licence(_) => ("License", false),
    };
    let ending = if is_old { "Limit" } else { "" };
    match breach.extent {
        Extent::Group => format!("{owner}Grp{word}{minutes}{ending}"),
        Extent::EachJob => format!("{owner}Max{word}{minutes}PerJob{ending}"),
        Extent::EachUser => format!("{owner}Max{word}{minutes}PerUser{ending}"),
        Extent::EachAccount => format!("Max{word}{minutes}PerAccount"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resources_are_read_in_any_case_and_written_back() {
        for name in ["cpu", "mem", "node", "billing", "gres/gpu", "gres/gpu:A100", "license/x@db"] {
            assert_eq!(parse_resource(name).map(|r| resource_name(&r)).as_deref(), Some(name));
        }
        assert_eq!(parse_resource("GRES/GPU"), parse_resource("gres/gpu"));
        assert_eq!(parse_resource("Mem"), Some(Resource::Memory));
        for bad in ["", "gpu", "gres", "gres/", "gres/gpu:", "gres/a:b:c", "cpu/x", "license/a b"] {
            assert_eq!(parse_resource(bad), None, "{bad}");
        }
    }

    #[test]
    fn reasons_have_slurms_irregular_spelling() {
        use {Extent::*, Measure::*, Resource::*};
        let gpu = || Gres("gpu".into(), None);
        for (extent, measure, expected) in [
            (Group, Amount(Cpu), "QOSGrpCpuLimit"),
            (Group, Minutes(Cpu), "AssocGrpCPUMinutesLimit"),
            (Group, Amount(Memory), "QOSGrpMemLimit"),
            (Group, Minutes(Memory), "QOSGrpMemoryMinutes"),
            (Group, Minutes(Node), "AssocGrpNodeMinutes"),
            (Group, Amount(gpu()), "AssocGrpGRES"),
            (Group, Minutes(Billing), "AssocGrpBillingMinutes"),
            (Group, SubmittedJobs, "AssocGrpSubmitJobsLimit"),
            (EachJob, Minutes(Cpu), "QOSMaxCpuMinutesPerJobLimit"),
            (EachJob, Amount(Memory), "AssocMaxMemPerJob"),
            (EachJob, Amount(Node), "AssocMaxNodePerJobLimit"),
            (EachJob, WallMinutes, "QOSMaxWallDurationPerJobLimit"),
            (EachUser, RunningJobs, "QOSMaxJobsPerUserLimit"),
            (EachUser, RunningJobs, "AssocMaxJobsLimit"),
            (EachUser, SubmittedJobs, "QOSMaxSubmitJobPerUserLimit"),
            (EachUser, Amount(gpu()), "QOSMaxGRESPerUser"),
            (EachAccount, Amount(Memory), "MaxMemoryPerAccount"),
            (EachAccount, Amount(Cpu), "MaxCpuPerAccount"),
        ] {
            let holder = if expected.starts_with("Assoc") { Holder::Account } else { Holder::Qos };
            let holder = holder("a".into());
            let breach = Breach {
                holder,
                extent,
                measure,
                limit: 1,
                used: 1,
                asked: 1,
                waiting_helps: true,
            };
            assert_eq!(reason_name(&breach), expected);
        }
    }
}
