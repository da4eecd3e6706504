//! GPUs. Sysfs says which there are; NVML, where it is installed, adds names and indexes.

use super::{
    Node,
    pci::{Function, Kind, NVIDIA},
};
use crate::{
    host::{
        Host,
        probe::{GpuIdentity, Probe},
    },
    model::pci::PciAddress,
};

impl Node {
    pub fn gpus(&self) -> impl Iterator<Item = &Function> {
        self.pci.of_kind(Kind::Gpu)
    }

    /// NVML can take seconds to start, so discovery leaves this to those who show GPUs.
    pub fn identify_gpus(&mut self, host: &Host) {
        if self.gpus().any(|gpu| gpu.vendor == NVIDIA) {
            let reply = host.probe("NVML", &Probe::Gpus).unwrap_or_default();
            self.gpu_identities = serde_json::from_slice(&reply).unwrap_or_default();
        }
    }

    fn identity(&self, address: PciAddress) -> Option<&GpuIdentity> {
        self.gpu_identities.iter().find(|gpu| gpu.address == address)
    }

    /// As nvidia-smi numbers it. GPUs that NVML does not list follow the others, in address order.
    pub fn gpu_index(&self, address: PciAddress) -> Option<usize> {
        self.pci.get(address).filter(|function| function.kind == Kind::Gpu)?;
        self.identity(address).map(|gpu| gpu.index as usize).or_else(|| {
            let taken = self.gpu_identities.iter().map(|gpu| gpu.index as usize + 1).max().unwrap_or(0);
            let mut unlisted = self.gpus().filter(|gpu| self.identity(gpu.address).is_none());
            Some(taken + unlisted.position(|gpu| gpu.address == address)?)
        })
    }

    /// NVML's name for a GPU, else what its ids say.
    pub fn product(&self, function: &Function) -> String {
        self.identity(function.address)
            .map_or_else(|| function.model(), |gpu| crate::model::text::printable(&gpu.name))
    }
}
