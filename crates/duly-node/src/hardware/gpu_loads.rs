//! How busy and how full the GPUs are, as NVML has it.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use duly_core::telemetry::GpuLoad;
use duly_wire::Gpu;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::gpus::NVIDIA_MAJOR;

#[derive(Default)]
pub struct GpuLoads {
    gpus: Vec<Gpu>,
    /// It is loaded for the first reading, and for each later one until that has worked.
    library: Mutex<Option<Box<Library>>>,
}

struct Library {
    nvml: Nvml,
    /// By NVML's index. That differs from a GPU's number if one before it could not be used.
    minors: Vec<Option<u32>>,
}

impl GpuLoads {
    pub fn of(gpus: &[Gpu]) -> Self {
        Self { gpus: gpus.to_vec(), library: Mutex::default() }
    }

    /// One for each GPU. It blocks for as long as the driver does. NVML has no utilisation for MIG.
    pub fn read(&self) -> Vec<GpuLoad> {
        let load = |number| {
            let figures = |it: Device| Ok((it.utilization_rates().ok(), it.memory_info().ok()));
            let (busy, memory) = self.ask(number, figures).unwrap_or_default();
            GpuLoad {
                number,
                busy_permille: busy.map(|it| u64::from(it.gpu.min(100)) * 10),
                memory_mib: memory.map(|it| it.used >> 20),
            }
        };
        (0..self.gpus.len() as u32).map(load).collect()
    }

    /// The MiB that each process holds on that GPU, by pid.
    pub fn holders(&self, number: u32) -> Result<BTreeMap<u32, u64>, NvmlError> {
        self.ask(number, |device| {
            let graphics = device.running_graphics_processes().unwrap_or_default();
            let all = device.running_compute_processes()?.into_iter().chain(graphics);
            // One that both computes and draws is in both lists, with all of its memory.
            let held = all.filter_map(|process| match process.used_gpu_memory {
                UsedGpuMemory::Used(bytes) => Some((process.pid, bytes >> 20)),
                UsedGpuMemory::Unavailable => None,
            });
            Ok(held.collect())
        })
    }

    fn ask<T>(
        &self,
        number: u32,
        question: impl FnOnce(Device) -> Result<T, NvmlError>,
    ) -> Result<T, NvmlError> {
        let gpu = self.gpus.get(number as usize).filter(|gpu| gpu.major == NVIDIA_MAJOR);
        let gpu = gpu.ok_or(NvmlError::NotSupported)?;
        let mut library = self.library.lock().unwrap_or_else(PoisonError::into_inner);
        let library = match &mut *library {
            Some(library) => library,
            none => none.insert(Library::load()?),
        };
        question(library.device(gpu)?)
    }
}

impl Library {
    fn load() -> Result<Box<Self>, NvmlError> {
        let nvml = Nvml::init()?;
        let minor = |index| nvml.device_by_index(index).and_then(|it| it.minor_number()).ok();
        let minors = (0..nvml.device_count()?).map(minor).collect();
        Ok(Box::new(Self { nvml, minors }))
    }

    fn device(&self, gpu: &Gpu) -> Result<Device<'_>, NvmlError> {
        if let Some(uuid) = &gpu.uuid {
            return self.nvml.device_by_uuid(&**uuid);
        }
        let index = self.minors.iter().position(|it| *it == Some(gpu.minor));
        self.nvml.device_by_index(index.ok_or(NvmlError::NotFound)? as u32)
    }
}
