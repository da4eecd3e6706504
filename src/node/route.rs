//! The way that PCIe traffic takes between two devices, and what narrows or diverts it.

use std::collections::BTreeSet;

use super::{
    Node,
    pci::{Function, Kind},
    topology::{PathClass, bridges_between, classify},
    tuning::{config_space, links},
};
use crate::{
    host::Host,
    model::{
        pci::{Link, PciAddress},
        reading::Reading,
    },
};

/// The payload size that capacities are compared at; it does not change their order.
pub const USUAL_PAYLOAD: u16 = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub class: PathClass,
    /// NCCL takes a two-level Broadcom chip for one switch, and has no NODE.
    pub nccl_class: PathClass,
    /// Both ends, and the bridges between them.
    pub stops: Vec<PciAddress>,
    /// The link that carries least, by its lower end. Unknown if any link on the way is.
    pub narrowest: Option<(PciAddress, Link)>,
}

impl Node {
    pub fn route(&self, a: &Function, b: &Function) -> Route {
        let (a, b) = match (a.kind, b.kind) {
            (Kind::Gpu, _) => (a, self.entrance(a, b)),
            (_, Kind::Gpu) => (self.entrance(b, a), b),
            _ => (a, b),
        };
        let (class, bridges) = (classify(a, b), bridges_between(a, b));
        let upstream_ports = [a, b].into_iter().flat_map(|end| end.bridges.iter().skip(1).step_by(2));
        let switches: Vec<_> =
            upstream_ports.filter(|port| bridges.contains(port) && !self.is_inner_switch(**port)).collect();
        let link = |address: PciAddress| Some((address, self.working_link(self.pci.get(address)?)?));
        let ends = [a.address, b.address].into_iter().chain(switches.iter().map(|&&port| port));
        let links: Option<Vec<_>> = ends.map(link).collect();
        let capacity = |(_, link): &(PciAddress, Link)| link.capacity(USUAL_PAYLOAD).0 as u64;
        Route {
            class,
            nccl_class: match class {
                PathClass::Pxb if switches.is_empty() => PathClass::Pix,
                PathClass::Node => PathClass::Phb,
                class => class,
            },
            stops: [&[a.address], &bridges[..], &[b.address]].concat(),
            narrowest: links.and_then(|links| links.into_iter().min_by_key(capacity)),
        }
    }

    /// The link above a device as it is under load: an idle GPU slows its own.
    pub fn working_link(&self, function: &Function) -> Option<Link> {
        let function = function.physical.and_then(|parent| self.pci.get(parent)).unwrap_or(function);
        match links::hop(self, function) {
            Ok(hop) if hop.rests => Some(Link { generation: hop.possible.generation, ..hop.now }),
            _ => function.link.clone().ok(),
        }
    }

    /// Whether an upstream port is the lower level of a Broadcom chip, by the ids that NCCL goes by.
    pub fn is_inner_switch(&self, upstream: PciAddress) -> bool {
        let level = |function: &Function| Some((function.device, function.subsystem_device? >> 12));
        let child = self.pci.get(upstream);
        let parent = child.and_then(|child| self.pci.get(*child.bridges.iter().rev().nth(1)?));
        matches!(
            (parent.and_then(level), child.and_then(level)),
            (Some((0xc010, 0xa)), Some((0xc010, 0xa))) | (Some((0xc030, 0)), Some((0xc030, 1)))
        )
    }

    /// A guest in which no GPU shares a switch with a NIC says nothing about the real tree.
    pub fn hides_switches(&self) -> bool {
        self.is_virtual_machine() && self.near_pairs().next().is_none()
    }

    fn near_pairs(&self) -> impl Iterator<Item = (&Function, &Function)> {
        let nics = self.nics();
        let pairs = self
            .gpus()
            .flat_map(move |gpu| nics.clone().into_iter().map(move |nic| (gpu, self.entrance(gpu, nic))));
        pairs.filter(|(gpu, nic)| classify(gpu, nic) <= PathClass::Pxb)
    }

    /// The bridges whose ACS sends traffic between a GPU and a NIC up to the root. A guest needs that.
    pub fn redirecting_bridges(&self, host: &Host) -> Reading<BTreeSet<PciAddress>> {
        let pairs = self.near_pairs().filter(|_| !self.is_virtual_machine());
        let on_a_path: BTreeSet<_> = pairs.flat_map(|(gpu, nic)| bridges_between(gpu, nic)).collect();
        let mut redirecting = BTreeSet::new();
        for bridge in on_a_path {
            let acs = config_space::read(host, bridge)?.acs?;
            redirecting.extend(acs.filter(|acs| acs.redirects()).map(|_| bridge));
        }
        Ok(redirecting)
    }
}
