use crate::{
    Cpu, Declared, Enforcement, Gpu, GpuExcess, GpuMemoryRule, Hardware, MemoryKills, MigInstance,
};

record!(Hardware, Hardware { cpus, memory_mib, gpus, gpu_trouble });
record!(Cpu, Cpu { socket, core, number, domain });
record!(Gpu, Gpu { model, file, major, minor, near_cpus, memory_mib, uuid, mig });
record!(MigInstance, MigInstance { profile, major, minors });
record!(Declared, Declared { cpus, gpus });
record!(MemoryKills, MemoryKills { count, peak_kib, limit_kib, step });
record!(Enforcement, Enforcement { gpu_memory, disk_mib_per_s, smallest_gpu_mib });
record!(GpuMemoryRule, GpuMemoryRule { stops } renamed { grace: grace_ms });
record!(GpuExcess, GpuExcess { used_mib, share_mib });
