//! What only a running machine can say, and not through a file.

pub mod kernel_log;
mod nvml;

use std::io;

pub use nvml::GpuIdentity;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Probe {
    /// The lines about devices, as `dmesg` prints them.
    KernelLog,
    /// A JSON list of [`GpuIdentity`].
    Gpus,
}

pub(super) fn answer(probe: &Probe) -> io::Result<Vec<u8>> {
    match probe {
        Probe::KernelLog => kernel_log::read(),
        Probe::Gpus => Ok(serde_json::to_vec(nvml::gpus()?)?),
    }
}
