//! The PCI tree as people think of it: root ports, switches and the devices that matter.

use std::collections::BTreeMap;

use super::{
    Node,
    numa::NumaId,
    pci::{Function, Kind},
};
use crate::model::pci::{Link, PciAddress};

/// How far apart two devices are, in nvidia-smi's terms. Nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum PathClass {
    Pix,
    Pxb,
    Phb,
    Node,
    Sys,
}

impl std::fmt::Display for PathClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

pub fn classify(a: &Function, b: &Function) -> PathClass {
    // Below the root port, bridges come in pairs: a switch's upstream port, then a downstream one.
    let shared = a.bridges.iter().zip(&b.bridges).take_while(|(a, b)| a == b).count();
    let switches_below = |function: &Function| (function.bridges.len() - shared) / 2;
    if a.address.same_device(b.address) {
        PathClass::Pix
    } else if shared >= 2 {
        if switches_below(a) + switches_below(b) == 0 { PathClass::Pix } else { PathClass::Pxb }
    } else if a.root == b.root {
        PathClass::Phb
    } else if a.numa.as_ref().ok() == b.numa.as_ref().ok() {
        PathClass::Node
    } else {
        PathClass::Sys
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    RootPort,
    Switch,
    Device(Kind),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub address: PciAddress,
    pub part: Part,
    /// The link up to its parent.
    pub link: Option<Link>,
    pub children: Vec<Branch>,
}

impl Node {
    pub fn gpus(&self) -> impl Iterator<Item = &Function> {
        self.pci.of_kind(Kind::Gpu)
    }

    /// The functions that have an RDMA port, in address order.
    pub fn nics(&self) -> Vec<&Function> {
        let addresses: std::collections::BTreeSet<_> =
            self.ports.iter().filter_map(|port| port.id.pci).collect();
        addresses.into_iter().filter_map(|address| self.pci.get(address)).collect()
    }

    /// `GPU3` (numbered in address order, as nvidia-smi does), a port's name, or the address.
    pub fn label(&self, address: PciAddress) -> String {
        let gpu = || self.gpus().position(|gpu| gpu.address == address).map(|index| format!("GPU{index}"));
        let port =
            || self.ports.iter().find(|port| port.id.pci == Some(address)).map(|port| port.id.device.clone());
        gpu().or_else(port).unwrap_or_else(|| address.short())
    }

    pub fn nearest_gpu(&self, nic: &Function) -> Option<(&Function, PathClass)> {
        self.gpus().map(|gpu| (gpu, classify(gpu, nic))).min_by_key(|(_, class)| *class)
    }

    /// The branches that lead to GPUs, RDMA NICs and NVMe drives, by NUMA node.
    pub fn branches(&self) -> BTreeMap<Option<NumaId>, Vec<Branch>> {
        let mut devices: Vec<_> =
            self.gpus().chain(self.nics()).chain(self.pci.of_kind(Kind::Nvme)).collect();
        devices.sort_by_key(|function| function.address);
        let mut nodes = BTreeMap::<_, Vec<Branch>>::new();
        for device in devices {
            let root_port = device.bridges.first().map(|&address| (address, Part::RootPort));
            let switches = device.bridges.iter().skip(1).step_by(2).map(|&address| (address, Part::Switch));
            let mut level = nodes.entry(device.numa.clone().ok()).or_default();
            for (address, part) in
                root_port.into_iter().chain(switches).chain([(device.address, Part::Device(device.kind))])
            {
                let index = level.iter().position(|branch| branch.address == address).unwrap_or_else(|| {
                    let link = self.pci.get(address).and_then(|function| function.link.clone().ok());
                    level.push(Branch { address, part, link, children: Vec::new() });
                    level.len() - 1
                });
                level = &mut level[index].children;
            }
        }
        nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::memory_tree::MemoryTree;

    #[test]
    fn pairs_are_classed_by_what_lies_between_them() {
        let switch = "pci0000:10/0000:10:00.0/0000:11:00.0";
        let devices = [
            (format!("{switch}/0000:12:00.0/0000:13:00.0"), 0, PathClass::Pix),
            (format!("{switch}/0000:12:00.0/0000:13:00.1"), 0, PathClass::Pix),
            (format!("{switch}/0000:12:01.0/0000:14:00.0"), 0, PathClass::Pix),
            (format!("{switch}/0000:12:02.0/0000:15:00.0/0000:16:00.0/0000:17:00.0"), 0, PathClass::Pxb),
            ("pci0000:10/0000:10:01.0/0000:18:00.0".into(), 0, PathClass::Phb),
            ("pci0000:20/0000:20:00.0/0000:21:00.0".into(), 0, PathClass::Node),
            ("pci0000:80/0000:80:00.0/0000:81:00.0".into(), 1, PathClass::Sys),
        ];
        let lines = devices.iter().map(|(path, numa, _)| {
            let name = path.rsplit('/').next().unwrap();
            format!(
                "/sys/devices/{path}/numa_node = {numa}\n/sys/bus/pci/devices/{name} -> /sys/devices/{path}"
            )
        });
        let node = Node::discover(&MemoryTree::parse(&lines.collect::<Vec<_>>().join("\n")).into_host());
        let functions: Vec<_> = node.pci.functions.values().collect();
        let classes: Vec<_> = functions.iter().map(|other| classify(functions[0], other)).collect();
        assert_eq!(classes, devices.map(|(_, _, class)| class));
    }
}
