//! The options that ask for more than amounts: GPU memory, hardware, data, bandwidth, slices, cost.

use duly_core::{
    Checkpointing, Features, GPU, GresRequest, Money, Name, Per, RefusalKind, Request, SHARD, Span,
    Wants,
};

use serde_json::{Map, Value, json};

use super::choices::Choices;
use super::table::Key;
use super::{error, refused, spec};
use crate::Failure;
use crate::syntax::{
    channel_name, parse_constraint, parse_flows, parse_size, parse_span, parse_wanted_names,
    signal_name,
};

/// A step runs on what its job holds, so it could only pass these over.
const NOT_FOR_STEPS: [Key; 5] =
    [Key::GpuMem, Key::Hardware, Key::Bandwidth, Key::MaxCost, Key::Cheapest];

/// The request has its counted resources already.
pub(super) fn add(choices: &Choices, request: &mut Request) -> Result<(), Failure> {
    let listed = unless_empty(choices, Key::Hardware, |it| parse_wanted_names(it, &[',', '|']))?;
    let hardware = match (listed, take_kinds(request)?) {
        (Some(_), Some(_)) => {
            let cause = "--hardware and the GPU option both list hardware; keep one of the lists";
            return Err(refused(RefusalKind::UnknownResource)(cause));
        }
        (listed, kinds) => listed.or(kinds).unwrap_or_default(),
    };
    let prefer = choices
        .read(Key::Prefer, |text| preferred(text).map_err(refused(RefusalKind::UnknownFeature)))?;
    let wants = Wants {
        gpu_memory_mib: unless_empty(choices, Key::GpuMem, parse_size)?,
        hardware,
        prefer: prefer.unwrap_or_default(),
        data: data(choices)?,
        bandwidth: unless_empty(choices, Key::Bandwidth, parse_flows)?.unwrap_or_default(),
        checkpointing: choices.specification(Key::Checkpointable, checkpointing)?,
        max_cost: choices.specification(Key::MaxCost, str::parse::<Money>)?,
        seeks_cheapest: choices.has(Key::Cheapest),
        paces: Vec::new(),
    };
    check_conflicts(choices)?;
    request.change_wants(|own| *own = wants);
    add_share(request);
    Ok(())
}

/// No cluster could honour these, and `duly check` asks none.
fn check_conflicts(choices: &Choices) -> Result<(), Failure> {
    let signal = spec::warning(choices)?.and_then(|it| signal_name(it.signal.number));
    let conflicts = [
        (
            Key::Checkpointable,
            spec::requeue(choices) == Some(false),
            "a job that may not be requeued cannot be checkpointable",
        ),
        (
            Key::Checkpointable,
            matches!(signal, Some("KILL" | "STOP")),
            "a job cannot catch KILL or STOP to save its work; give --signal another, such as USR1",
        ),
        (
            Key::Cheapest,
            !choices.has(Key::Deadline),
            "the job asks for the cheapest start, but it needs a --deadline",
        ),
    ];
    for (key, _, cause) in conflicts.into_iter().filter(|(_, holds, _)| *holds) {
        choices.read(key, |_| Err::<(), _>(refused(RefusalKind::Malformed)(cause)))?;
    }
    Ok(())
}

/// GPU memory with no GPU asks for a share of one.
pub(crate) fn add_share(request: &mut Request) {
    if request.wants().gpu_memory_mib.is_some() && !request.uses_gpus() {
        request.gres.push(GresRequest { name: SHARD.into(), kind: None, count: 1, per: Per::Node });
        request.gres.sort();
    }
}

pub(super) fn check_step(choices: &Choices) -> Result<(), Failure> {
    match choices.each(&NOT_FOR_STEPS).next() {
        Some(choice) => {
            Err(error(format!("{} applies to a job, and not to a step", choice.name()))
                .because("give it to the sbatch or salloc that makes the job"))
        }
        None => Ok(()),
    }
}

/// An empty value takes back an earlier one.
fn unless_empty<T, E: std::fmt::Display>(
    choices: &Choices,
    key: Key,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Failure> {
    let read = choices.specification(key, |it| (!it.is_empty()).then(|| parse(it)).transpose());
    read.map(Option::flatten)
}

/// Makes `gpu:h100|a100:2` a request for any two GPUs, and returns its list of hardware.
pub(crate) fn take_kinds(request: &mut Request) -> Result<Option<Vec<Name>>, Failure> {
    let invalid = refused::<String>(RefusalKind::UnknownResource);
    let mut found = None;
    for gres in &mut request.gres {
        let Some(kinds) = gres.kind.take_if(|kind| kind.contains('|')) else { continue };
        if ![GPU, SHARD].contains(&&*gres.name) || found.is_some() {
            return Err(invalid("only GPUs, or else shards, may have a choice of kinds".into()));
        }
        found = Some(parse_wanted_names(&kinds, &['|']).map_err(|it| invalid(it.to_string()))?);
    }
    Ok(found)
}

/// A count or brackets say no more here than the features do.
pub(crate) fn preferred(text: &str) -> Result<Features, crate::syntax::SyntaxError> {
    parse_constraint(text.strip_suffix(['|', '&', ',']).unwrap_or(text)).map(|it| it.features)
}

/// Repeats add up and none may be empty, so that no slip frees a job of a dataset's zones.
fn data(choices: &Choices) -> Result<Vec<Name>, Failure> {
    let mut names = Vec::new();
    for choice in choices.each(&[Key::Data]) {
        choice.specification(|text| {
            names.extend(parse_wanted_names(text, &[',']).map_err(|it| it.to_string())?);
            names.sort_unstable();
            names.dedup();
            match names.len() {
                ..=Wants::MOST => Ok(()),
                _ => Err(format!("a job may name at most {} datasets", Wants::MOST)),
            }
        })?;
    }
    Ok(names)
}

/// For `duly check` and for reports in JSON. What was not asked for is absent.
pub(crate) fn fields(request: &Request) -> Map<String, Value> {
    let wants = request.wants();
    let names = |names: &[Name]| {
        (!names.is_empty()).then(|| Value::from_iter(names.iter().map(|name| &**name)))
    };
    let said = wants.bandwidth.iter().filter(|flow| !flow.is_inferred);
    let rates: Map<_, _> =
        said.map(|it| (channel_name(&it.channel).to_owned(), json!(it.mib_per_s))).collect();
    let least_slice = wants.checkpointing.and_then(|terms| terms.least_slice);
    let fields = [
        ("gpu_mem_mb", wants.gpu_memory_mib.map(Value::from)),
        ("hardware", names(&wants.hardware)),
        ("data", names(&wants.data)),
        ("bandwidth_mb_per_s", (!rates.is_empty()).then(|| rates.into())),
        ("checkpointable", wants.checkpointing.map(|_| json!(true))),
        ("least_slice_seconds", least_slice.map(|span| json!(span.as_seconds()))),
        ("max_cost", wants.max_cost.map(|cap| json!(cap.as_units()))),
        ("cheapest", wants.seeks_cheapest.then_some(json!(true))),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn checkpointing(least_slice: &str) -> Result<Checkpointing, String> {
    match (!least_slice.is_empty()).then(|| parse_span(least_slice)).transpose() {
        Ok(Some(Span::ZERO)) => Err("write a length above 0, as in 45m, or give no value".into()),
        least => least.map(Checkpointing::new).map_err(|cause| cause.to_string()),
    }
}
