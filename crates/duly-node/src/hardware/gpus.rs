//! Finding GPUs: NVIDIA's through NVML, and AMD's through `/sys`.

use std::ffi::c_ulong;
use std::fs;
use std::path::Path;

use duly_wire::Gpu;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use rustix::thread::CpuSet;

use super::cpus::parse_list;
use super::mig;

/// Linux has assigned it to NVIDIA's driver.
pub(super) const NVIDIA_MAJOR: u32 = 195;
const AMD_VENDOR: &str = "0x1002";

/// Whole ones in the order of the PCI bus, as `nvidia-smi` has them, and then MIG instances by
/// profile. Also says why some may be missing.
pub fn find() -> (Vec<Gpu>, Option<String>) {
    let (gpus, trouble) = match Nvml::init().and_then(|nvml| Ok((nvml.device_count()?, nvml))) {
        Ok((count, nvml)) => nvidia(&nvml, count),
        Err(NvmlError::LibloadingError(_)) => (Vec::new(), Some("NVML is not installed".into())),
        Err(error) => (Vec::new(), Some(format!("NVML: {error}"))),
    };
    // Without that device, no AMD GPU can compute.
    if gpus.is_empty() && Path::new("/dev/kfd").exists() {
        return (amd(Path::new("/sys/class/drm")), None);
    }
    (gpus, trouble)
}

fn nvidia(nvml: &Nvml, count: u32) -> (Vec<Gpu>, Option<String>) {
    let has_mig =
        (0..count).any(|at| nvml.device_by_index(at).is_ok_and(|it| mig::is_enabled(&it)));
    let parts = |index| {
        let device = nvml.device_by_index(index).map_err(|error| error.to_string())?;
        let gpu = whole(&device, has_mig).map_err(|error| error.to_string())?;
        if mig::is_enabled(&device) { mig::instances(&device, &gpu) } else { Ok(vec![gpu]) }
    };
    let (mut gpus, mut trouble) = (Vec::new(), None);
    for index in 0..count {
        match parts(index) {
            Ok(parts) => gpus.extend(parts),
            Err(error) => trouble = Some(format!("NVML, of GPU {index}: {error}")),
        }
    }
    // A node lists each type once, and several GPUs may have instances of one profile.
    gpus.sort_by_key(|gpu| gpu.profile().cloned());
    (gpus, trouble)
}

fn whole(device: &Device, needs_uuid: bool) -> Result<Gpu, NvmlError> {
    let minor = device.minor_number()?;
    let bits = c_ulong::BITS as usize;
    let mask = device.cpu_affinity(CpuSet::MAX_CPU / bits).unwrap_or_default();
    let near = (0..mask.len() * bits).filter(|cpu| mask[cpu / bits] >> (cpu % bits) & 1 == 1);
    Ok(Gpu {
        model: device.name()?.into(),
        file: Path::new(&format!("/dev/nvidia{minor}")).into(),
        major: NVIDIA_MAJOR,
        minor,
        near_cpus: near.map(|cpu| cpu as u32).collect(),
        memory_mib: device.memory_info().ok().map(|it| it.total >> 20),
        uuid: needs_uuid.then(|| device.uuid()).transpose()?.map(Into::into),
        mig: None,
    })
}

fn amd(class: &Path) -> Vec<Gpu> {
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|it| it.starts_with("renderD"))?;
        let read = |file| Some(fs::read_to_string(entry.path().join(file)).ok()?.trim().to_owned());
        read("device/vendor").filter(|vendor| vendor == AMD_VENDOR)?;
        let numbers = read("dev")?;
        let (major, minor) = numbers.split_once(':')?;
        let bytes = read("device/mem_info_vram_total").and_then(|it| it.parse::<u64>().ok());
        Some(Gpu {
            model: read("device/product_name").as_deref().unwrap_or("AMD").into(),
            file: Path::new("/dev/dri").join(name).into(),
            major: major.parse().ok()?,
            minor: minor.parse().ok()?,
            near_cpus: parse_list(&read("device/local_cpulist").unwrap_or_default()),
            memory_mib: bytes.map(|it| it >> 20),
            uuid: None,
            mig: None,
        })
    };
    let mut gpus: Vec<_> =
        fs::read_dir(class).into_iter().flatten().flatten().filter_map(describe).collect();
    gpus.sort_by_key(|gpu| gpu.minor);
    gpus
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amd_gpus_are_the_render_nodes_of_that_vendor() {
        let class = tempfile::TempDir::new().unwrap();
        for (name, minor, vendor) in [
            ("renderD130", 130, AMD_VENDOR),
            ("card0", 0, AMD_VENDOR),
            ("renderD128", 128, "0x8086"),
        ] {
            let dir = class.path().join(name);
            fs::create_dir_all(dir.join("device")).unwrap();
            fs::write(dir.join("dev"), format!("226:{minor}\n")).unwrap();
            fs::write(dir.join("device/vendor"), format!("{vendor}\n")).unwrap();
            fs::write(dir.join("device/local_cpulist"), "0-2,8\n").unwrap();
            fs::write(dir.join("device/mem_info_vram_total"), "68702699520\n").unwrap();
        }
        let (model, file) = ("AMD".into(), Path::new("/dev/dri/renderD130").into());
        let found = Gpu {
            model,
            file,
            major: 226,
            minor: 130,
            near_cpus: vec![0, 1, 2, 8],
            memory_mib: Some(65520),
            uuid: None,
            mig: None,
        };
        assert_eq!(amd(class.path()), [found]);
    }
}
