use duly_core::telemetry::{GpuLoad, Load, RankLoad};
use duly_core::{Dispersion, GpuUse, Sampling, StepExtras, TaskExtras};

use super::{Decoded, Wire};
use crate::{GpuNews, Measurement, Totals};

record!(Sampling, Sampling { pressure_percent, max_size_mib } renamed { interval: interval_ms });

record!(Measurement, Measurement { attempt, gpus, ranks }
    renamed { ago: ago_ms, span: span_ms } required { load: "load" });

record!(
    Load,
    Load {
        cpu_milli,
        memory_kib,
        peak_memory_kib,
        disk_read_bytes_per_s,
        disk_written_bytes_per_s,
        received_bytes_per_s,
        sent_bytes_per_s,
        cpu_stall_permille,
        memory_stall_permille,
        io_stall_permille
    }
);
record!(GpuLoad, GpuLoad { number, busy_permille, memory_mib });
record!(RankLoad, RankLoad { step, rank, cpu_milli, memory_kib });

record!(Totals, Totals {
    cpu_us, memory_kib, peak_memory_kib, disk_read_bytes, disk_written_bytes, received_bytes,
    sent_bytes, cpu_stall_us, memory_stall_us, io_stall_us, gpus
} renamed { elapsed: elapsed_ms });
record!(GpuNews, GpuNews { gpus } renamed { lasts: lasts_ms });

record!(GpuUse, GpuUse { percent, memory_mib });
record!(
    TaskExtras,
    TaskExtras {
        read_bytes,
        written_bytes,
        major_faults,
        max_virtual_kib,
        gpu_percent,
        max_gpu_memory_mib
    }
);
record!(
    StepExtras,
    StepExtras {
        read_bytes,
        written_bytes,
        major_faults,
        max_virtual_kib,
        gpu_percent,
        max_gpu_memory_mib
    }
);
record!(Dispersion, Dispersion { tasks, total } required { least: "least use", most: "most use" });

/// For a field that is boxed on both sides.
pub(crate) fn to_boxed<T: Wire>(value: Option<&T>) -> Option<Box<T::Message>> {
    value.map(|it| Box::new(it.to_wire()))
}

pub(crate) fn from_boxed<T: Wire>(message: Option<Box<T::Message>>) -> Decoded<Option<Box<T>>> {
    message.map(|it| T::from_wire(*it).map(Box::new)).transpose()
}
