//! Readings, and what an attempt's come to.

use duly_core::telemetry::{GpuLoad, RankLoad, Reading};
use duly_core::{Span, Time};

use super::envelope::Place;
use crate::error::Fallible;
use crate::telemetry::blend::{Course, GpuCourse, MEANS, Mean, MeanLoad, load_of, means_of};

message!(ReadingRecord {
    1 => at_ms: i64 [int64],
    2 => span_ms: i64 [int64],
    /// Each is one more than the figure, and 0 if that was not measured.
    3 => means: Vec<u64> [uint64, repeated],
    4 => peak_memory_kib: Option<u64> [uint64, optional],
    5 => gpus: Vec<GpuLoadRecord> [message, repeated],
    6 => ranks: Vec<RankLoadRecord> [message, repeated],
});

message!(GpuLoadRecord {
    1 => number: u32 [uint32],
    2 => busy_permille: Option<u64> [uint64, optional],
    3 => memory_mib: Option<u64> [uint64, optional],
});

message!(RankLoadRecord {
    1 => step: u32 [uint32],
    2 => rank: u32 [uint32],
    3 => cpu_milli: Option<u64> [uint64, optional],
    4 => memory_kib: Option<u64> [uint64, optional],
});

pub(crate) fn encode_reading(reading: &Reading) -> Vec<u8> {
    let gpu = |&GpuLoad { number, busy_permille, memory_mib }| GpuLoadRecord {
        number,
        busy_permille,
        memory_mib,
    };
    let rank = |&RankLoad { step, rank, cpu_milli, memory_kib }| RankLoadRecord {
        step,
        rank,
        cpu_milli,
        memory_kib,
    };
    Place::Reading.seal(&ReadingRecord {
        at_ms: reading.at.0,
        span_ms: reading.span.0,
        means: means_of(&reading.load).map(|it| it.map_or(0, |it| it.saturating_add(1))).into(),
        peak_memory_kib: reading.load.peak_memory_kib,
        gpus: reading.gpus.iter().map(gpu).collect(),
        ranks: reading.ranks.iter().map(rank).collect(),
    })
}

pub(crate) fn decode_reading(record: &[u8]) -> Fallible<Reading> {
    let gpu = |GpuLoadRecord { number, busy_permille, memory_mib }| GpuLoad {
        number,
        busy_permille,
        memory_mib,
    };
    let rank = |RankLoadRecord { step, rank, cpu_milli, memory_kib }| RankLoad {
        step,
        rank,
        cpu_milli,
        memory_kib,
    };
    Place::Reading.open(record, |record: ReadingRecord| {
        let means = std::array::from_fn(|at| record.means.get(at)?.checked_sub(1));
        Ok(Reading {
            at: Time(record.at_ms),
            span: Span(record.span_ms),
            load: load_of(means, record.peak_memory_kib),
            gpus: record.gpus.into_iter().map(gpu).collect(),
            ranks: record.ranks.into_iter().map(rank).collect(),
        })
    })
}

message!(CourseRecord {
    1 => nodes: u32 [uint32],
    2 => span_ms: i64 [int64],
    3 => means: Vec<MeanRecord> [message, repeated],
    4 => peak_memory_kib: Option<u64> [uint64, optional],
    5 => peak_cpu_milli: Option<u64> [uint64, optional],
    6 => peak_span_ms: i64 [int64],
    7 => gpus: Vec<GpuCourseRecord> [message, repeated],
});

message!(MeanRecord {
    1 => total: f64 [double],
    2 => span_ms: i64 [int64],
});

message!(GpuCourseRecord {
    1 => number: u32 [uint32],
    2 => busy: Option<MeanRecord> [message, optional],
    3 => peak_memory_mib: Option<u64> [uint64, optional],
});

pub(crate) fn encode_course(course: &Course) -> Vec<u8> {
    let mean = |it: Mean| MeanRecord { total: it.total, span_ms: it.span.0 };
    let gpu = |(&number, it): (&u32, &GpuCourse)| GpuCourseRecord {
        number,
        busy: Some(mean(it.busy)),
        peak_memory_mib: it.peak_memory_mib,
    };
    Place::Course.seal(&CourseRecord {
        nodes: course.nodes,
        span_ms: course.load.span.0,
        means: course.load.means.map(mean).into(),
        peak_memory_kib: course.load.peak_memory_kib,
        peak_cpu_milli: course.peak_cpu_milli,
        peak_span_ms: course.peak_span.0,
        gpus: course.gpus.iter().map(gpu).collect(),
    })
}

pub(crate) fn decode_course(record: &[u8]) -> Fallible<Course> {
    let mean = |record: Option<&MeanRecord>| {
        record.map_or_else(Mean::default, |it| Mean { total: it.total, span: Span(it.span_ms) })
    };
    let gpu = |it: &GpuCourseRecord| {
        (it.number, GpuCourse { busy: mean(it.busy.as_ref()), peak_memory_mib: it.peak_memory_mib })
    };
    Place::Course.open(record, |record: CourseRecord| {
        let means: [Mean; MEANS] = std::array::from_fn(|at| mean(record.means.get(at)));
        let (span, peak_memory_kib) = (Span(record.span_ms), record.peak_memory_kib);
        Ok(Course {
            nodes: record.nodes,
            load: MeanLoad { span, means, peak_memory_kib },
            peak_cpu_milli: record.peak_cpu_milli,
            peak_span: Span(record.peak_span_ms),
            gpus: record.gpus.iter().map(gpu).collect(),
        })
    })
}
