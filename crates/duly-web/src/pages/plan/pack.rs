//! Where in a node's row each job is drawn. The plan counts CPUs and names none, so this is only
//! a layout.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use duly_core::Time;

/// For each want, which has a start, an end and an amount, the parts of `0..capacity` that it
/// covers. One that does not fit, as a promised slot over a guest does not, lies over the others.
pub(super) fn pack(capacity: u64, wants: &[(Time, Time, u64)]) -> Vec<Vec<Range<u64>>> {
    let mut order: Vec<_> = (0..wants.len()).collect();
    order.sort_by_key(|it| (wants[*it].0, Reverse(wants[*it].1)));
    let (mut free, mut places) = (Vec::new(), vec![Vec::new(); wants.len()]);
    free.push(0..capacity);
    let mut ends = BinaryHeap::<Reverse<(Time, usize)>>::new();
    for want in order {
        let (from, until, amount) = wants[want];
        while let Some(&Reverse((end, gone))) = ends.peek()
            && end <= from
        {
            ends.pop();
            places[gone].iter().cloned().for_each(|range| give_back(&mut free, range));
        }
        if free.iter().map(size).sum::<u64>() < amount {
            places[want].push(0..amount.min(capacity));
        } else {
            places[want] = take(&mut free, amount);
            ends.push(Reverse((until, want)));
        }
    }
    places
}

fn size(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// From the smallest gap that holds it or, failing that, from the largest ones.
fn take(free: &mut Vec<Range<u64>>, mut amount: u64) -> Vec<Range<u64>> {
    let mut taken = Vec::new();
    while amount > 0 {
        let misfit = |gap: &&mut Range<u64>| (size(gap) < amount, size(gap).abs_diff(amount));
        let Some(gap) = free.iter_mut().min_by_key(misfit) else { break };
        let part = size(gap).min(amount);
        taken.push(gap.start..gap.start + part);
        (gap.start, amount) = (gap.start + part, amount - part);
        free.retain(|gap| !gap.is_empty());
    }
    taken
}

fn give_back(free: &mut Vec<Range<u64>>, range: Range<u64>) {
    free.insert(free.partition_point(|it| it.start < range.start), range);
    free.dedup_by(|later, earlier| {
        let touches = earlier.end == later.start;
        if touches {
            earlier.end = later.end;
        }
        touches
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_split_only_if_no_gap_holds_it() {
        let wants = [(0, 9, 2), (1, 3, 2), (2, 9, 2), (3, 5, 4), (5, 7, 2), (6, 7, 8), (9, 10, 8)];
        let places = pack(8, &wants.map(|(from, until, amount)| (Time(from), Time(until), amount)));
        let spelled: Vec<_> = places.iter().map(|it| format!("{it:?}")).collect();
        let expected = ["[0..2]", "[2..4]", "[4..6]", "[2..4, 6..8]", "[2..4]", "[0..8]", "[0..8]"];
        assert_eq!(spelled, expected);
    }
}
