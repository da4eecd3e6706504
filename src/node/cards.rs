//! Which PCI functions make up one card: its ports, its Socket Direct halves, its Data Direct functions.

use std::collections::BTreeMap;

use super::{
    Node,
    pci::{Function, Kind, MELLANOX, PciTree},
    port::Port,
    vpd::Vpd,
};
use crate::{host::Host, model::pci::PciAddress};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cards {
    /// The physical functions of each card, under its first one.
    members: BTreeMap<PciAddress, Vec<PciAddress>>,
    first: BTreeMap<PciAddress, PciAddress>,
    /// From a NIC's function to the one that moves its GPU traffic.
    data_direct: BTreeMap<PciAddress, PciAddress>,
}

impl Cards {
    pub fn read(host: &Host, tree: &PciTree, ports: &[Port]) -> Self {
        let guids: BTreeMap<_, _> =
            ports.iter().filter_map(|port| Some((port.id.pci?, port.chip_guid.as_deref()?))).collect();
        let functions: Vec<_> = tree.of_kind(Kind::Nic).collect();
        let links: Vec<_> = functions.chunk_by(|a, b| a.address.same_device(b.address)).collect();
        let guid =
            |link: &[&Function]| link.iter().find_map(|function| guids.get(&function.address).copied());
        let may_be_half = |link: &[&Function]| link[0].vendor == MELLANOX && !link[0].is_virtual();
        // VPD is slow to read. It is needed only for a half that has no RDMA device of its own.
        let by_serial = links.iter().any(|link| may_be_half(link) && guid(link).is_none());
        let mut cards = Self { data_direct: pair_data_direct(host, tree), ..Self::default() };
        let mut known = BTreeMap::new();
        for link in links {
            let own = link[0].address;
            let mut marks = Vec::new();
            if may_be_half(link) {
                marks.extend(guid(link).map(str::to_owned));
                marks.extend(by_serial.then(|| Vpd::read(host, own).ok()?.field("SN")).flatten());
            }
            let keys = marks.into_iter().map(|mark| (link[0].device, mark));
            let first = keys.map(|key| *known.entry(key).or_insert(own)).min().unwrap_or(own);
            for function in link {
                cards.first.insert(function.address, first);
                cards.members.entry(first).or_default().push(function.address);
            }
        }
        cards
    }
}

/// The driver pairs them by the VPD keyword `VU`.
fn pair_data_direct(host: &Host, tree: &PciTree) -> BTreeMap<PciAddress, PciAddress> {
    let mark = |function: &Function| Vpd::read(host, function.address).ok()?.field("VU");
    let engines: BTreeMap<_, _> =
        tree.of_kind(Kind::DataDirect).filter_map(|engine| Some((mark(engine)?, engine.address))).collect();
    let nics = tree.of_kind(Kind::Nic).filter(|nic| nic.vendor == MELLANOX && !engines.is_empty());
    nics.filter_map(|nic| Some((nic.address, *engines.get(&mark(nic)?)?))).collect()
}

impl Node {
    /// The first physical function of the card that a function belongs to, across Socket Direct halves.
    pub fn card_of(&self, address: PciAddress) -> PciAddress {
        let physical = self.pci.get(address).and_then(|function| function.physical).unwrap_or(address);
        self.cards.first.get(&physical).copied().unwrap_or_else(|| {
            let first = self.pci.functions.range(PciAddress { function: 0, ..physical }..=physical).next();
            first.map_or(physical, |(&address, _)| address)
        })
    }

    /// Every physical function of the card that a function belongs to.
    pub fn card_functions(&self, address: PciAddress) -> &[PciAddress] {
        self.cards.members.get(&self.card_of(address)).map_or(&[], Vec::as_slice)
    }

    /// The first function behind each PCIe link of the card. Socket Direct has two.
    pub fn halves(&self, address: PciAddress) -> Vec<PciAddress> {
        self.card_functions(address).chunk_by(|a, b| a.same_device(*b)).map(|link| link[0]).collect()
    }

    /// The function of the other Socket Direct half that serves the same physical port.
    pub fn twin(&self, address: PciAddress) -> Option<PciAddress> {
        // A hypervisor gives each function of a plain dual-port card a bus of its own.
        let functions = if self.is_virtual_machine() { &[] } else { self.card_functions(address) };
        let place = |function: PciAddress| {
            functions.iter().filter(|other| other.same_device(function)).position(|other| *other == function)
        };
        let own = place(address)?;
        functions.iter().copied().find(|other| !other.same_device(address) && place(*other) == Some(own))
    }

    /// One name for a physical port, whichever half it is reached through.
    pub fn wire_of(&self, address: PciAddress) -> PciAddress {
        self.twin(address).map_or(address, |twin| twin.min(address))
    }

    pub fn data_direct(&self, nic: PciAddress) -> Option<&Function> {
        self.pci.get(*self.cards.data_direct.get(&nic)?)
    }
}
