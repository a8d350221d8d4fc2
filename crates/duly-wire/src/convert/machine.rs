use crate::{Cpu, Declared, Gpu, Hardware, MemoryKills};

record!(Hardware, Hardware { cpus, memory_mib, gpus, gpu_trouble });
record!(Cpu, Cpu { socket, core, number, domain });
record!(Gpu, Gpu { model, file, major, minor, near_cpus });
record!(Declared, Declared { cpus, gpus });
record!(MemoryKills, MemoryKills { count, peak_kib, limit_kib, step });
