//! What `seff` says of a job's GPUs. Whoever may see the job in `sacct` may know it.

use duly_core::JobId;
use duly_slurm::report::GpuFootprint;

use super::InquiryError;
use crate::Chronicle;

pub(super) fn of(
    chronicle: &dyn Chronicle,
    job: u64,
    attempt: u32,
) -> Result<GpuFootprint, InquiryError> {
    let footprint = chronicle.telemetry().footprint(JobId(job), attempt)?.unwrap_or_default();
    Ok(GpuFootprint {
        busy_permille: footprint.gpu_busy_permille,
        used: footprint.gpus_used,
        peak_memory_mib: footprint.peak_gpu_memory_mib,
    })
}
