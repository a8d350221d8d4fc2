//! Hearing from NVML of the errors after which a GPU is of no use.

use std::convert::Infallible;
use std::thread;
use std::time::Duration;

use nvml_wrapper::bitmasks::event::EventTypes;
use nvml_wrapper::enums::event::XidError;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, EventSet, Nvml};

/// Between looks at whether each GPU still answers.
const INTERVAL: Duration = Duration::from_secs(5);

/// Those that need a reset or a repair, by NVIDIA's Xid catalog. Any program can cause some of the
/// others, such as 13 and 31, and no user may drain a node so. The catalog also asks for a reset
/// after 109 and 155, which are left out because a user's program may be their cause.
const FATAL_XIDS: [(u64, &str); 15] = [
    (46, "it has stopped processing"),
    (48, "double-bit memory error"),
    (62, "its micro-controller has halted"),
    (64, "bad memory could not be remapped"),
    (74, "NVLink error"),
    (79, "it has fallen off the bus"),
    (95, "uncontained memory error"),
    (110, "security fault"),
    (119, "its firmware does not answer"),
    (120, "firmware error"),
    (136, "NVLink training has failed"),
    (140, "unrecovered memory error"),
    (143, "it has failed to initialise"),
    (156, "a part of it is to be retired"),
    (158, "fatal timeout"),
];

/// Calls `report` from a thread of its own, at each fatal error and for as long as a GPU is lost.
pub fn watch(report: impl Fn(String) + Send + 'static) {
    let run = move || match listen(report) {
        // The GPUs are another maker's.
        Err(NvmlError::LibloadingError(_)) => {}
        Err(error) => tracing::warn!("errors of the GPUs go unnoticed: NVML: {error}"),
    };
    if let Err(error) = thread::Builder::new().name("gpu-errors".into()).spawn(run) {
        tracing::warn!("errors of the GPUs go unnoticed: {error}");
    }
}

fn listen(report: impl Fn(String)) -> Result<Infallible, NvmlError> {
    let nvml = Nvml::init()?;
    let indexes = 0..nvml.device_count()?;
    let gpus: Vec<_> =
        indexes.filter_map(|at| Some((at, nvml.device_by_index(at).ok()?))).collect();
    let events = subscribe(&nvml, &gpus);
    let events =
        events.inspect_err(|error| tracing::warn!("Xid errors go unnoticed: NVML: {error}"));
    loop {
        for (index, gpu) in &gpus {
            if let Err(error @ (NvmlError::GpuLost | NvmlError::ResetRequired)) = gpu.memory_info()
            {
                report(format!("GPU {index}: {error}"));
            }
        }
        match events.as_ref().map(|events| events.wait(INTERVAL.as_millis() as u32)) {
            Ok(Ok(event)) => {
                let is_it = |(xid, _): &&(u64, _)| event.event_data == Some(XidError::Value(*xid));
                if let Some((xid, meaning)) = FATAL_XIDS.iter().find(is_it) {
                    let which =
                        event.device.index().map_or("a GPU".into(), |it| format!("GPU {it}"));
                    report(format!("{which}: Xid {xid}, {meaning}"));
                }
            }
            Ok(Err(NvmlError::Timeout)) => {}
            Ok(Err(_)) | Err(_) => thread::sleep(INTERVAL),
        }
    }
}

fn subscribe<'a>(nvml: &'a Nvml, gpus: &[(u32, Device<'a>)]) -> Result<EventSet<'a>, NvmlError> {
    let wanted = EventTypes::CRITICAL_XID_ERROR;
    let mut able = gpus
        .iter()
        .filter(|(_, gpu)| gpu.supported_event_types().is_ok_and(|it| it.contains(wanted)));
    able.try_fold(nvml.create_event_set()?, |set, (_, gpu)| {
        gpu.register_events(wanted, set).map_err(|it| it.error)
    })
}
