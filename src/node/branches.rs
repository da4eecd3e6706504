//! The PCI tree as people think of it: root ports, switches, cards and the devices that matter.

use std::collections::BTreeMap;

use super::{
    Node,
    numa::NumaId,
    pci::{Function, Kind},
};
use crate::model::pci::PciAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    RootPort,
    Switch,
    /// Several functions behind one link. It has the address of the first.
    Card,
    Device(Kind),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub address: PciAddress,
    pub part: Part,
    /// The bridges between its parent and it, which are not drawn.
    pub through: Vec<PciAddress>,
    pub children: Vec<Branch>,
}

impl Branch {
    /// It and all below it, parents first.
    pub fn walk(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::walk)).collect()
    }

    pub fn devices(&self) -> impl Iterator<Item = &Self> {
        self.walk().into_iter().filter(|branch| matches!(branch.part, Part::Device(_)))
    }
}

impl Node {
    /// The branches that lead to GPUs, RDMA NICs and NVMe drives, by NUMA node.
    pub fn branches(&self) -> BTreeMap<Option<NumaId>, Vec<Branch>> {
        let others =
            [Kind::Gpu, Kind::Nvme, Kind::DataDirect].into_iter().flat_map(|kind| self.pci.of_kind(kind));
        let mut devices: Vec<_> = others.chain(self.nics()).collect();
        devices.sort_by_key(|function| function.address);
        devices.dedup_by_key(|function| function.address);
        let only_node = (self.numa.len() == 1).then(|| self.numa[0].id);
        let mut nodes = BTreeMap::<_, Vec<Branch>>::new();
        for card in devices.chunk_by(|a, b| a.address.same_device(b.address) && !a.bridges.is_empty()) {
            let mut level = nodes.entry(card[0].numa.clone().ok().or(only_node)).or_default();
            let (steps, through) = self.steps_to(card[0]);
            for step in steps {
                let index =
                    level.iter().position(|branch| branch.address == step.address).unwrap_or_else(|| {
                        level.push(step);
                        level.len() - 1
                    });
                level = &mut level[index].children;
            }
            let leaf = |function: &&Function| Branch {
                address: function.address,
                // A port on a function of any class makes it a NIC.
                part: Part::Device(if function.kind == Kind::Other { Kind::Nic } else { function.kind }),
                through: Vec::new(),
                children: Vec::new(),
            };
            level.push(match card {
                [only] => Branch { through, ..leaf(only) },
                _ => Branch {
                    part: Part::Card,
                    through,
                    children: card.iter().map(leaf).collect(),
                    ..leaf(&card[0])
                },
            });
        }
        nodes
    }

    /// The root port and switches above a device, and the bridges below the last of them.
    fn steps_to(&self, device: &Function) -> (Vec<Branch>, Vec<PciAddress>) {
        let (mut steps, mut through) = (Vec::new(), Vec::new());
        for (depth, &address) in device.bridges.iter().enumerate() {
            let part = match depth {
                0 => Part::RootPort,
                _ if depth % 2 == 1 && !self.is_inner_switch(address) => Part::Switch,
                _ => {
                    through.push(address);
                    continue;
                }
            };
            steps.push(Branch { address, part, through: std::mem::take(&mut through), children: Vec::new() });
        }
        (steps, through)
    }
}
