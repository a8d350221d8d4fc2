//! The keys that change what a job asks for beyond its amounts. An empty value takes one back.

use duly_core::{Money, RefusalKind, Wants};

use super::draft::{Edit, edit, edit_with};
use super::keys::invalid;
use super::resources::GRES_LABELS;
use crate::report::Context;
use crate::report::scontrol::pairs::{Pair, Sign};
use crate::sbatch::wants::{add_share, preferred};
use crate::syntax::{parse_flows, parse_size, parse_wanted_names};
use crate::{Failure, labels};

fn read<T, E: std::fmt::Display>(
    key: &str,
    pair: &Pair,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Failure> {
    let value = Some(pair.text()).filter(|text| !text.is_empty()).map(parse).transpose();
    value.map_err(|cause| invalid(key, pair).because(cause))
}

fn edit_wants(change: impl Fn(&mut Wants) + 'static) -> Result<Edit, Failure> {
    edit(move |draft| draft.request.change_wants(&change))
}

pub fn prefer(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let text = pair.text().to_owned();
    edit_with(preferred(&text), RefusalKind::UnknownFeature, move |draft, features| {
        draft.request.change_wants(|wants| wants.prefer.clone_from(features));
        draft.label(labels::PREFER, &text);
    })
}

pub fn hardware(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let names = read("Hardware", pair, |it| parse_wanted_names(it, &[',', '|']))?;
    edit(move |draft| {
        draft.request.change_wants(|wants| wants.hardware = names.clone().unwrap_or_default());
        if super::resources::lists_kinds(draft) {
            GRES_LABELS.iter().for_each(|label| draft.label(label, ""));
        }
    })
}

pub fn gpu_memory(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let mib = read("GpuMem", pair, parse_size)?;
    edit(move |draft| {
        draft.request.change_wants(|wants| wants.gpu_memory_mib = mib);
        add_share(&mut draft.request);
    })
}

/// `+=` adds to the list. The controller refuses one that leaves out a dataset of the job's.
pub fn datasets(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let names = read("Datasets", pair, |it| parse_wanted_names(it, &[',']))?.unwrap_or_default();
    let sign = pair.sign;
    edit_wants(move |wants| {
        wants.data.retain(|name| sign != Sign::Set && !names.contains(name));
        wants.data.extend(names.iter().filter(|_| sign != Sign::Remove).cloned());
        wants.data.sort_unstable();
    })
}

/// The controller infers anew what this leaves out.
pub fn bandwidth(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let flows = read("Bandwidth", pair, parse_flows)?.unwrap_or_default();
    edit_wants(move |wants| wants.bandwidth.clone_from(&flows))
}

pub fn max_cost(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let cap = read("MaxCost", pair, str::parse::<Money>)?;
    edit_wants(move |wants| wants.max_cost = cap)
}
