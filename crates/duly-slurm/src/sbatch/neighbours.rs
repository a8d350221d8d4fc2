//! `--near` and `--apart-from`.

use duly_core::{JobId, Neighbours};

use super::choices::Choices;
use super::table::Key;
use crate::Failure;
use crate::syntax::digits;

pub(super) fn read(choices: &Choices) -> Result<Option<Box<Neighbours>>, Failure> {
    let near = choices.specification(Key::Near, jobs)?.unwrap_or_default();
    let apart_from = choices.specification(Key::ApartFrom, |text| {
        let apart_from = jobs(text)?;
        match apart_from.iter().find(|id| near.contains(id)) {
            Some(id) => Err(format!("--near names job {id} too")),
            None => Ok(apart_from),
        }
    })?;
    let apart_from = apart_from.unwrap_or_default();
    let neighbours = Neighbours { near, apart_from, is_exempt: false };
    Ok((neighbours != Neighbours::default()).then(|| Box::new(neighbours)))
}

fn jobs(text: &str) -> Result<Vec<JobId>, String> {
    let id = |word: &str| digits(word.trim()).filter(|id| *id > 0).map(JobId);
    match text.split([',', ':']).map(id).collect::<Option<Vec<_>>>() {
        Some(ids) if ids.len() <= Neighbours::MOST => Ok(ids),
        Some(_) => Err(format!("name {} jobs at most", Neighbours::MOST)),
        None => {
            Err("write job ids, as in 12 or 12,15; an array's id stands for all its tasks".into())
        }
    }
}
