//! GPU names and indexes from NVIDIA's management library, which is loaded only if it is there.

use std::{
    io,
    sync::{LazyLock, mpsc},
    thread,
    time::Duration,
};

use nvml_wrapper::Nvml;
use serde::{Deserialize, Serialize};

use crate::model::pci::PciAddress;

/// NVML blocks on a GPU that has fallen off the bus, which is just when people look.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuIdentity {
    pub address: PciAddress,
    pub index: u32,
    pub name: String,
}

/// Asked once. The library is shut down again, so that we hold no GPU open.
pub fn gpus() -> io::Result<&'static [GpuIdentity]> {
    static GPUS: LazyLock<Option<Vec<GpuIdentity>>> = LazyLock::new(|| {
        let (sender, answer) = mpsc::channel();
        thread::spawn(move || sender.send(ask()));
        answer.recv_timeout(PATIENCE).ok().flatten()
    });
    GPUS.as_deref().ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, "absent, or not answering"))
}

fn ask() -> Option<Vec<GpuIdentity>> {
    let nvml = Nvml::init().ok()?;
    let identify = |index| {
        let gpu = nvml.device_by_index(index).ok()?;
        Some(GpuIdentity {
            address: gpu.pci_info().ok()?.bus_id.parse().ok()?,
            index,
            name: gpu.name().ok()?,
        })
    };
    Some((0..nvml.device_count().ok()?).filter_map(identify).collect())
}
