//! Typed facts about a node, read through the door. Parsers live beside their facts.

pub mod absence;
pub mod firmware;
pub mod gids;
pub mod link;
pub mod login;
pub mod netdev;
pub mod numa;
pub mod pci;
pub mod port;
pub mod qos;
pub mod roles;
pub mod topology;
pub mod tuning;
pub mod users;
mod vpd;

use crate::{host::Host, model::reading::Reading};

/// What a node is made of. Facts that are costly or rarely needed are read on demand.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub numa: Vec<numa::NumaNode>,
    pub pci: pci::PciTree,
    pub ports: Vec<port::Port>,
    /// Why `ports` is empty, when it is.
    pub absence: Option<absence::Absence>,
}

impl Node {
    pub fn discover(host: &Host) -> Self {
        let pci = pci::PciTree::read(host);
        let ports = port::discover(host, &pci);
        let absence = ports.is_empty().then(|| absence::explain(host, &pci));
        Self {
            name: hostname(host).unwrap_or_else(|_| "unnamed".into()),
            numa: numa::read(host),
            pci,
            ports,
            absence,
        }
    }

    /// The first physical function of the card that a function belongs to.
    pub fn card_of(&self, address: crate::model::pci::PciAddress) -> crate::model::pci::PciAddress {
        let physical = self.pci.get(address).and_then(|function| function.physical).unwrap_or(address);
        self.pci.functions.keys().copied().find(|other| other.same_device(physical)).unwrap_or(physical)
    }

    /// What could not be seen, to be said before anything else.
    pub fn blind_spots(&self) -> Vec<String> {
        let ports = self.ports.iter().filter_map(port::Port::blind_spot);
        self.pci
            .unreadable
            .iter()
            .map(|reason| format!("the PCI tree is unknown: {reason}"))
            .chain(ports)
            .collect()
    }
}

pub fn hostname(host: &Host) -> Reading<String> {
    let first_word = |text: &str| text.split_whitespace().next().map(str::to_owned);
    host.decode("/proc/sys/kernel/hostname", first_word).or_else(|_| host.decode("/etc/hostname", first_word))
}
