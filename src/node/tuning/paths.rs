//! The switch ports that traffic between two devices passes.

use std::collections::BTreeSet;

use crate::{
    model::pci::PciAddress,
    node::{
        Node,
        pci::{Function, Kind},
        topology::{PathClass, bridges_between},
    },
};

/// The downstream ports between a GPU and a peer, which decide whether their traffic turns inside
/// the switch. Devices that share no switch have none: they meet in the root complex anyway.
pub fn turning_ports(node: &Node, gpu: &Function, peer: &Function) -> Vec<PciAddress> {
    if node.distance(gpu, peer) > PathClass::Pxb {
        return Vec::new();
    }
    let entrance = node.entrance(gpu, peer);
    // The root port comes first, and then an upstream and a downstream port for each switch.
    let is_downstream = |bridge: &PciAddress| {
        [gpu, entrance].iter().any(|end| end.bridges.iter().step_by(2).any(|port| port == bridge))
    };
    bridges_between(gpu, entrance).into_iter().filter(is_downstream).collect()
}

/// The turning ports between a GPU and its NICs, or between any other device and its GPUs.
pub fn peer_ports(node: &Node, device: &Function) -> BTreeSet<PciAddress> {
    if device.kind == Kind::Gpu {
        node.nics().into_iter().flat_map(|nic| turning_ports(node, device, nic)).collect()
    } else {
        node.gpus().flat_map(|gpu| turning_ports(node, gpu, device)).collect()
    }
}
