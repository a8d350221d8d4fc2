//! Parts of the queue, each found at a cost that does not grow with the rest of it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::iter;
use std::ops::Bound;

use crate::{Array, Job, JobId, Name, State, Uid, User};

impl State {
    /// The first `count` jobs that may start or that hold a slot, by rank.
    pub fn head_of_queue(&self, count: usize) -> Vec<JobId> {
        let (ranks, shapes): (Vec<_>, Vec<_>) = self.queue.heads().take(count).unzip();
        let mut next: BinaryHeap<_> = ranks.into_iter().zip(0..).map(Reverse).collect();
        let mut first = BTreeSet::new();
        while first.len() < count
            && let Some(Reverse((rank, lane))) = next.pop()
        {
            first.insert(rank);
            next.extend(self.queue.next_twin(shapes[lane], rank).map(|it| Reverse((it, lane))));
        }
        first.extend(self.slots.keys().take(count).copied());
        first.into_iter().take(count).map(|rank| rank.job).collect()
    }

    /// One record of each job or array that waits or runs and has a lower id, newest first.
    pub fn submissions_before(&self, before: JobId) -> impl Iterator<Item = &Job> {
        let mut records = self.jobs.range(..before).rev().peekable();
        let mut arrays = self.arrays.range(..before).rev().map(|(id, _)| *id).peekable();
        let steps = iter::from_fn(move || {
            let newest = records.peek().map(|(id, _)| **id);
            match arrays.next_if(|array| newest.is_none_or(|id| id <= *array)) {
                Some(array) => Some(self.records_of(array).next()),
                None => records.next().map(|(_, it)| Some(&it.job).filter(|it| it.tasks.is_none())),
            }
        });
        steps.flatten()
    }

    /// Those who have a job that waits or runs.
    pub fn owners(&self) -> impl Iterator<Item = &User> {
        let from = |uid| {
            self.namesakes.key_from(Bound::Included(&(Uid(uid), Name::default(), JobId::MIN)))
        };
        let firsts = iter::successors(from(0), move |(uid, ..)| from(uid.0.checked_add(1)?));
        firsts.filter_map(|(.., id)| Some(&self.records_of(*id).next()?.spec.owner))
    }

    /// A user's jobs and arrays that wait or run, and whose names begin so, in order of name.
    pub fn submissions_of<'a>(
        &'a self,
        owner: Uid,
        beginning: &'a str,
    ) -> impl Iterator<Item = (&'a Name, JobId)> {
        let later =
            self.namesakes.range((owner, Name::from(beginning), JobId::MIN)..).map(|(key, ())| key);
        later
            .take_while(move |(uid, name, _)| *uid == owner && name.starts_with(beginning))
            .map(|(_, name, id)| (name, *id))
    }

    /// For as long as some task of it waits or runs.
    pub fn array(&self, id: JobId) -> Option<&Array> {
        self.arrays.get(&id).map(|record| &record.array)
    }
}
