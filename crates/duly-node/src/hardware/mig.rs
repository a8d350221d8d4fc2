//! The instances of a GPU in MIG mode.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::fs;

use duly_wire::{Gpu, MigInstance};
use nvml_wrapper::Device;
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};

const DRIVERS_FILE: &str = "/proc/devices";
const MINORS_FILE: &str = "/proc/driver/nvidia-caps/mig-minors";
const MIG_ENABLED: u32 = 1;

/// The devices through which NVIDIA's driver grants access to instances.
struct Capabilities {
    major: u32,
    /// By names such as `gpu0/gi1/ci0/access`.
    minors: HashMap<String, u32>,
}

pub fn is_enabled(device: &Device) -> bool {
    device.mig_mode().is_ok_and(|mode| mode.current == MIG_ENABLED)
}

/// `whole` describes `parent`. One that could not be fenced off is an error.
pub fn instances(parent: &Device, whole: &Gpu) -> Result<Vec<Gpu>, String> {
    let read = |file| fs::read_to_string(file).map_err(|error| format!("{file}: {error}"));
    let capabilities = Capabilities::parse(&read(DRIVERS_FILE)?, &read(MINORS_FILE)?)
        .ok_or(format!("{DRIVERS_FILE} has no nvidia-caps"))?;
    let found = handles(parent).map_err(|error| error.to_string())?;
    if found.is_empty() {
        return Err("it is in MIG mode, and has no instance".to_owned());
    }
    let describe = |(device, ids): &(Device, [u32; 2])| {
        let model = device.name().map_err(|error| error.to_string())?;
        let profile = profile(&model).ok_or(format!("{model:?} names no MIG profile"))?;
        let minors = capabilities.of(whole.minor, *ids);
        let minors = minors.ok_or(format!("{MINORS_FILE} lacks an instance"))?.into();
        // The compute instances of one GPU instance each report all of its memory.
        let siblings = found.iter().filter(|(_, other)| other[0] == ids[0]).count() as u64;
        Ok(Gpu {
            memory_mib: device.memory_info().ok().map(|it| (it.total >> 20) / siblings),
            uuid: Some(device.uuid().map_err(|error| error.to_string())?.into()),
            mig: Some(MigInstance { profile: profile.into(), major: capabilities.major, minors }),
            model: model.into(),
            ..whole.clone()
        })
    };
    found.iter().map(describe).collect()
}

/// Each with the ids of its GPU instance and its compute instance.
fn handles<'a>(parent: &Device<'a>) -> Result<Vec<(Device<'a>, [u32; 2])>, NvmlError> {
    let mut found = Vec::new();
    // That count is of the places for instances, and some may be empty.
    for index in 0..parent.mig_device_count()? {
        let device = match parent.mig_device_by_index(index) {
            Err(NvmlError::NotFound) => continue,
            other => other?,
        };
        let (library, mut ids) = (parent.nvml().lib(), [0; 2]);
        let calls = [&library.nvmlDeviceGetGpuInstanceId, &library.nvmlDeviceGetComputeInstanceId];
        for (call, id) in calls.into_iter().zip(&mut ids) {
            let call = nvml_sym(call.as_ref())?;
            // SAFETY: the handle is a live one of this library, and the call writes one `u32`.
            nvml_try(unsafe { call(device.handle(), id) })?;
        }
        found.push((device, ids));
    }
    Ok(found)
}

/// From a name such as `NVIDIA A100-SXM4-40GB MIG 1g.5gb+me`. A type's name cannot have a `+`.
fn profile(model: &str) -> Option<String> {
    let profile = model.rsplit_once("MIG ")?.1.split_whitespace().next()?;
    Some(profile.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_"))
}

impl Capabilities {
    fn parse(drivers: &str, minors: &str) -> Option<Self> {
        let major = |line: &str| line.trim().strip_suffix(" nvidia-caps")?.parse().ok();
        let minor = |line: &str| {
            let (name, minor) = line.split_once(' ')?;
            Some((name.to_owned(), minor.trim().parse().ok()?))
        };
        let minors = minors.lines().filter_map(minor).collect();
        Some(Self { major: drivers.lines().find_map(major)?, minors })
    }

    /// The driver names a GPU by its minor number here.
    fn of(&self, gpu: u32, [gi, ci]: [u32; 2]) -> Option<[u32; 2]> {
        let minor = |part: String| self.minors.get(&format!("gpu{gpu}/{part}/access")).copied();
        Some([minor(format!("gi{gi}"))?, minor(format!("gi{gi}/ci{ci}"))?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_has_the_capabilities_of_its_gpu_instance_and_its_compute_instance() {
        let drivers = "Character devices:\n234 nvidia-caps-imex-channels\n 99 nvidia-caps\n";
        let minors = "config 1\nmonitor 2\ngpu3/gi7/access 66\ngpu3/gi7/ci2/access 69\n";
        let capabilities = Capabilities::parse(drivers, minors).unwrap();
        assert_eq!((capabilities.major, capabilities.of(3, [7, 2])), (99, Some([66, 69])));
        assert_eq!(capabilities.of(3, [7, 0]), None);
        assert!(Capabilities::parse("195 nvidia\n", minors).is_none());
    }

    #[test]
    fn a_profile_is_fit_to_be_a_type() {
        let of = |end: &str| profile(&format!("NVIDIA A100-SXM4-40GB{end}"));
        assert_eq!(of(" MIG 1c.3g.20gb").unwrap(), "1c.3g.20gb");
        assert_eq!(of(" MIG 1g.5gb+me").unwrap(), "1g.5gb_me");
        assert_eq!(of(""), None);
    }
}
