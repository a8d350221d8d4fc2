//! `--tres-per-task` and `--tres-bind`, which say in one list what older options say apart.

use duly_core::{GPU, Pool};

use super::choices::Choices;
use super::table::Key;
use crate::Failure;
use crate::options::Given;
use crate::syntax::parse_wanted_gres;

const PER_TASK_FORM: &str = "write cpu=COUNT or gres/NAME[:KIND]=COUNT, with commas between them";

#[derive(Default)]
struct PerTask<'a> {
    cpus: Option<&'a str>,
    pools: Vec<Pool>,
}

/// The older options that this one stands for. [`others_per_task`] reports a bad value.
pub(super) fn implied(given: &Given<Key>) -> Vec<Given<Key>> {
    let like = |id, value: &str| Given { id, value: Some(value.into()), ..given.clone() };
    match given.id {
        Key::TresBind => {
            gpu_binding(&given.text()).map(|it| like(Key::GpuBind, it)).into_iter().collect()
        }
        Key::TresPerTask => {
            let text = given.text();
            let PerTask { cpus, pools } = per_task(&text).unwrap_or_default();
            let gpus = pools.iter().filter(|pool| *pool.name == *GPU).map(|pool| {
                let kind = pool.kind.as_ref().map(|kind| format!("{kind}:")).unwrap_or_default();
                like(Key::GpusPerTask, &format!("{kind}{}", pool.count))
            });
            cpus.map(|count| like(Key::CpusPerTask, count)).into_iter().chain(gpus).collect()
        }
        _ => Vec::new(),
    }
}

/// What each task asks for besides CPUs and GPUs.
pub(super) fn others_per_task(choices: &Choices) -> Result<Vec<Pool>, Failure> {
    choices.specification(Key::TresBind, |text| match text.split('+').count() {
        1 if gpu_binding(text).is_some() => Ok(()),
        _ => Err("only GPUs are bound to tasks; write gres/gpu:TYPE"),
    })?;
    let pools = choices.specification(Key::TresPerTask, |text| per_task(text).map(|it| it.pools));
    let pools = pools?.into_iter().flatten();
    Ok(pools.filter(|pool| *pool.name != *GPU && pool.count > 0).collect())
}

fn gpu_binding(text: &str) -> Option<&str> {
    text.strip_prefix("gres/").unwrap_or(text).strip_prefix("gpu:")
}

fn per_task(text: &str) -> Result<PerTask<'_>, &'static str> {
    let mut wanted = PerTask::default();
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        match item.split_once(['=', ':', '/']).ok_or(PER_TASK_FORM)? {
            ("cpu", count) => wanted.cpus = Some(count),
            ("gres", pool) => {
                wanted
                    .pools
                    .extend(parse_wanted_gres(&pool.replace('=', ":")).or(Err(PER_TASK_FORM))?);
            }
            ("license", _) => return Err("licences are counted by the job; use --licenses"),
            _ => return Err(PER_TASK_FORM),
        }
    }
    Ok(wanted)
}
