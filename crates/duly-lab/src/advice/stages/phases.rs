//! Where in a run its GPUs worked, and where they were held for nothing.

use std::cmp::Reverse;
use std::ops::Range;

use duly_core::telemetry::Reading;
use duly_core::{Span, Time};

/// A shorter rest is a dip in the GPUs' work, and no job of its own.
const SHORTEST_REST: Span = Span::minutes(10);
/// An idle GPU seldom reads as nothing.
const NOISE_PERMILLE: u64 = 20;
/// Less than this of one GPU's full work, between two rests, is a program looking for its device.
const LEAST_WORK: Span = Span::seconds(20);
/// Of a rest, on each node. What was not measured may have been work.
const LEAST_MEASURED_PERCENT: i64 = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Phase {
    pub uses_gpus: bool,
    pub length: Span,
    /// How much longer it may have been: a reading that has GPU work may have more of this phase.
    pub doubt: Span,
    /// These two are of its fullest node, in the readings that overlap it.
    pub peak_cpu_milli: Option<u64>,
    pub peak_memory_kib: Option<u64>,
}

fn stretch(reading: &Reading) -> Range<Time> {
    reading.at - reading.span..reading.at
}

fn length(range: &Range<Time>) -> Span {
    range.end - range.start
}

fn overlap(reading: &Reading, range: &Range<Time>) -> Span {
    (reading.at.min(range.end) - stretch(reading).start.max(range.start)).max(Span::ZERO)
}

/// That of its busiest GPU.
fn busy_permille(reading: &Reading) -> Option<u64> {
    reading.gpus.iter().filter_map(|gpu| gpu.busy_permille).max()
}

fn is_busy(reading: &Reading) -> bool {
    busy_permille(reading) > Some(NOISE_PERMILLE)
}

/// The stretches in which any GPU worked, with dips bridged and blips left out.
fn bouts(nodes: &[Vec<Reading>]) -> Vec<Range<Time>> {
    let mut busy: Vec<_> = nodes.iter().flatten().filter(|it| is_busy(it)).collect();
    busy.sort_by_key(|it| stretch(it).start);
    let mut bouts: Vec<(Range<Time>, Span)> = Vec::new();
    for reading in busy {
        let permille = busy_permille(reading).unwrap_or(0).min(1000) as i64;
        let (own, work) = (stretch(reading), Span(reading.span.0.saturating_mul(permille) / 1000));
        match bouts.last_mut().filter(|(last, _)| own.start - last.end < SHORTEST_REST) {
            Some((last, total)) => (last.end, *total) = (last.end.max(own.end), *total + work),
            None => bouts.push((own, work)),
        }
    }
    bouts.into_iter().filter(|(_, work)| *work >= LEAST_WORK).map(|(bout, _)| bout).collect()
}

/// `nodes` has each node's series. Of the rests between two bouts, the longest `most_gaps` count.
/// A run whose GPUs never worked has no phases.
pub(super) fn find(nodes: &[Vec<Reading>], run: Range<Time>, most_gaps: usize) -> Vec<Phase> {
    let bouts = bouts(nodes);
    let Some((first, last)) = bouts.first().zip(bouts.last()) else { return Vec::new() };
    let is_rest = |range: &Range<Time>| {
        let is_measured = |series: &Vec<Reading>| {
            let known = series.iter().filter(|it| busy_permille(it).is_some());
            let covered: i64 = known.map(|it| overlap(it, range).0).sum();
            covered >= length(range).0 / 100 * LEAST_MEASURED_PERCENT
        };
        length(range) >= SHORTEST_REST && nodes.iter().all(is_measured)
    };
    let mut rests: Vec<_> =
        bouts.windows(2).map(|pair| pair[0].end..pair[1].start).filter(is_rest).collect();
    rests.sort_by_key(|rest| Reverse(length(rest)));
    rests.truncate(most_gaps);
    rests.extend([run.start..first.start, last.end..run.end].into_iter().filter(is_rest));
    rests.sort_by_key(|rest| rest.start);

    let (mut phases, mut from) = (Vec::new(), run.start);
    for rest in rests.into_iter().chain(std::iter::once(run.end..run.end)) {
        let both = [(true, from..rest.start), (false, rest.clone())];
        let both = both.into_iter().filter(|(_, range)| !range.is_empty());
        phases.extend(both.map(|(uses_gpus, range)| measure(nodes, range, uses_gpus)));
        from = rest.end;
    }
    phases
}

fn measure(nodes: &[Vec<Reading>], range: Range<Time>, uses_gpus: bool) -> Phase {
    let busy = || nodes.iter().flatten().filter(|it| !uses_gpus && is_busy(it));
    let before = busy().filter(|it| it.at == range.start).map(|it| it.span).max();
    let after = busy().filter(|it| stretch(it).start == range.end).map(|it| it.span).max();
    let [before, after] = [before, after].map(Option::unwrap_or_default);
    let widest = range.start - before..range.end + after;
    let loads =
        || nodes.iter().flatten().filter(|it| overlap(it, &widest) > Span::ZERO).map(|it| it.load);
    Phase {
        uses_gpus,
        length: length(&range),
        doubt: before + after,
        peak_cpu_milli: loads().filter_map(|it| it.cpu_milli).max(),
        peak_memory_kib: loads().filter_map(|it| it.peak_memory_kib.max(it.memory_kib)).max(),
    }
}

#[cfg(test)]
mod tests {
    use duly_core::telemetry::GpuLoad;

    use super::*;

    /// A letter is a reading of five minutes: `#` busy, `.` idle, `,` noise, `!` a blip, `?` with
    /// no figure for the GPU, and `_` lost. Nodes are parted by `/`.
    fn phases(picture: &str, most_gaps: usize) -> String {
        let span = Span::minutes(5);
        let reading = |(count, letter): (i64, char)| {
            let levels = [('#', 900), ('.', 0), (',', 15), ('!', 40)];
            let busy_permille = levels.iter().find(|it| it.0 == letter).map(|it| it.1);
            let gpus = vec![GpuLoad { busy_permille, ..GpuLoad::default() }];
            let at = Time(span.0 * count);
            (letter != '_').then(|| Reading { at, span, gpus, ..Reading::default() })
        };
        let series = |node: &str| (1..).zip(node.chars()).filter_map(reading).collect();
        let nodes: Vec<_> = picture.split('/').map(series).collect();
        let end = Time(span.0 * picture.split('/').next().unwrap().len() as i64);
        let word = |it: &Phase| {
            format!("{}{}", if it.uses_gpus { "gpu" } else { "cpu" }, it.length.as_seconds() / 60)
        };
        find(&nodes, Time(0)..end, most_gaps).iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn rests_are_found_before_between_and_after() {
        assert_eq!(phases("....####", 2), "cpu20 gpu20");
        assert_eq!(phases("####...", 2), "gpu20 cpu15");
        assert_eq!(phases("..##....##...", 2), "cpu10 gpu10 cpu20 gpu10 cpu15");
        assert_eq!(phases("#..#....#...#", 1), "gpu20 cpu20 gpu25");
        assert_eq!(phases("..##....##...", 0), "cpu10 gpu40 cpu15");
    }

    #[test]
    fn dips_noise_and_blips_make_no_phases() {
        assert_eq!(phases(".##.##.#.", 2), "gpu45");
        assert_eq!(phases(",.,,.,##", 2), "cpu30 gpu10");
        assert_eq!(phases("!.....##..!..", 2), "cpu30 gpu10 cpu25");
        assert_eq!(phases("!!!!!!##", 2), "gpu40", "light work is work");
        assert_eq!(phases("..,!....", 2), "");
    }

    #[test]
    fn what_was_not_measured_is_no_rest() {
        assert_eq!(phases(".._...##", 2), "cpu30 gpu10");
        assert_eq!(phases(".____.##", 2), "gpu40");
        assert_eq!(phases("##??????", 2), "gpu40");
        assert_eq!(phases("", 2), "");
    }

    #[test]
    fn a_rest_is_one_on_every_node() {
        assert_eq!(phases("......##/...###..", 2), "cpu15 gpu25");
        assert_eq!(phases("......##/______##", 2), "gpu40");
    }
}
