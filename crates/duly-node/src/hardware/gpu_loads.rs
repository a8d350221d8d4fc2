//! How busy and how full the GPUs are, as NVML has it.

use std::sync::{Mutex, PoisonError};

use duly_core::telemetry::GpuLoad;
use duly_wire::Gpu;
use nvml_wrapper::Nvml;

use super::gpus::NVIDIA_MAJOR;

#[derive(Default)]
pub struct GpuLoads {
    gpus: Vec<Gpu>,
    /// It is loaded for the first reading, and for each later one until that has worked.
    library: Mutex<Option<Box<Library>>>,
}

struct Library {
    nvml: Nvml,
    /// For each GPU. They differ from its number if one before it could not be used.
    indexes: Vec<Option<u32>>,
}

impl GpuLoads {
    pub fn of(gpus: &[Gpu]) -> Self {
        Self { gpus: gpus.to_vec(), library: Mutex::default() }
    }

    /// One for each GPU. It blocks for as long as the driver does.
    pub fn read(&self) -> Vec<GpuLoad> {
        let mut library = self.library.lock().unwrap_or_else(PoisonError::into_inner);
        if library.is_none() && self.gpus.iter().any(|gpu| gpu.major == NVIDIA_MAJOR) {
            *library = Library::load(&self.gpus);
        }
        let load = |number: u32| {
            let device = library
                .as_ref()
                .and_then(|it| it.nvml.device_by_index(it.indexes[number as usize]?).ok());
            let busy = device.as_ref().and_then(|it| it.utilization_rates().ok());
            let memory = device.as_ref().and_then(|it| it.memory_info().ok());
            GpuLoad {
                number,
                busy_permille: busy.map(|it| u64::from(it.gpu.min(100)) * 10),
                memory_mib: memory.map(|it| it.used >> 20),
            }
        };
        (0..self.gpus.len() as u32).map(load).collect()
    }
}

impl Library {
    fn load(gpus: &[Gpu]) -> Option<Box<Self>> {
        let nvml = Nvml::init().ok()?;
        let minor = |index| nvml.device_by_index(index).and_then(|it| it.minor_number()).ok();
        let minors = Vec::from_iter((0..nvml.device_count().ok()?).map(minor));
        let index = |gpu: &Gpu| minors.iter().position(|it| *it == Some(gpu.minor));
        let indexes = gpus.iter().map(|gpu| index(gpu).map(|it| it as u32)).collect();
        Some(Box::new(Self { nvml, indexes }))
    }
}
