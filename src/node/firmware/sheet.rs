//! All the parameters of one card, and those of them that wait for a reset.

use std::sync::Arc;

use serde::Serialize;

use super::{Card, Parameter, Table, cards, config, flint, in_parallel};
use crate::{
    host::Host,
    model::{
        pci::PciAddress,
        reading::{Reading, Reason},
    },
    node::Node,
};

/// The parameters that mstflint's database keeps per physical function, by name or by how they start.
const PER_FUNCTION: [&str; 24] = [
    "PCI_WR_ORDERING",
    "ROCE_CONTROL",
    "PF_NUM_OF_VF",
    "PF_NUM_PF_MSIX",
    "PF_NUM_VF_MSIX",
    "PF_SD_GROUP",
    "PF_TOTAL_SF",
    "PF_SF_BAR_SIZE",
    "MULTI_PORT_VHCA_EN",
    "ECPF_ESWITCH_MANAGER",
    "ECPF_PAGE_SUPPLIER",
    "PORT_OWNER",
    "ALLOW_RD_COUNTERS",
    "RENEG_ON_CHANGE",
    "TRACER_ENABLE",
    "WOL_MAGIC_EN",
    "IP_VER",
    "LEGACY_BOOT_PROTOCOL",
    "UEFI_HII_EN",
    "UEFI_LOGS",
    "BOOT_UNDI_NETWORK_WAIT",
    "BOOT_RETRY_CNT",
    "BOOT_INTERRUPT_DIS",
    "BOOT_LACP_DIS",
];
const PER_FUNCTION_FAMILIES: [&str; 5] =
    ["BOOT_DBG_LOG", "BOOT_VLAN", "BOOT_PKEY", "UEFI_DEBUG_LOG_", "UEFI_LOG_"];

pub fn is_per_function(name: &str) -> bool {
    let has_port = name.ends_with("_P1") || name.ends_with("_P2");
    PER_FUNCTION.contains(&name)
        || (!has_port && PER_FUNCTION_FAMILIES.iter().any(|start| name.starts_with(start)))
}

/// A value that the next reset or reboot puts in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Pending {
    /// A parameter's name, or [`Pending::VERSION`].
    pub name: String,
    pub function: PciAddress,
    pub running: String,
    pub next: String,
}

impl Pending {
    /// The name under which an image that is burned and not yet running is listed.
    pub const VERSION: &str = "firmware version";

    pub fn of(function: PciAddress, parameter: &Parameter) -> Option<Self> {
        let (running, next) = (parameter.running.as_ref()?.to_string(), parameter.next.as_ref()?.to_string());
        parameter.is_pending().then(|| Self { name: parameter.name.clone(), function, running, next })
    }
}

impl std::fmt::Display for Pending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} → {}", self.name, self.running, self.next)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sheet {
    pub card: PciAddress,
    /// What the first function reports.
    pub table: Arc<Table>,
    /// The per-function parameters of the other functions.
    pub siblings: Vec<(PciAddress, Arc<Table>)>,
}

impl Sheet {
    pub fn read(host: &Host, card: &Card) -> Reading<Self> {
        let table = config::table(host, card, card.address, &[])?;
        let names = table.parameters.iter().map(|parameter| parameter.name.clone());
        let names: Vec<_> = names.filter(|name| is_per_function(name)).collect();
        let others = card.functions.iter().filter(|&&function| function != card.address && !names.is_empty());
        // One name that a sibling lacks fails the short query.
        let sibling = |&function| {
            let short = config::table(host, card, function, &names);
            Ok((function, short.or_else(|_| config::table(host, card, function, &[]))?))
        };
        Ok(Self { card: card.address, siblings: others.map(sibling).collect::<Reading<_>>()?, table })
    }

    pub fn parameter(&self, function: PciAddress, name: &str) -> Option<&Parameter> {
        let sibling = self.siblings.iter().find(|(other, _)| *other == function && is_per_function(name));
        sibling.map_or(&self.table, |(_, table)| table).get(name)
    }

    /// The first function's table, then its siblings'.
    pub fn tables(&self) -> impl Iterator<Item = (PciAddress, &Table)> {
        [(self.card, &*self.table)]
            .into_iter()
            .chain(self.siblings.iter().map(|(function, table)| (*function, &**table)))
    }

    /// Card-wide parameters once, and per-function ones for each function.
    pub fn parameters(&self) -> impl Iterator<Item = (PciAddress, &Parameter)> {
        let own = self.siblings.iter().flat_map(|(function, table)| {
            let parameters = table.parameters.iter().filter(|parameter| is_per_function(&parameter.name));
            parameters.map(|parameter| (*function, parameter))
        });
        self.table.parameters.iter().map(|parameter| (self.card, parameter)).chain(own)
    }

    /// Only a table that is whole and shows running values can say that nothing is pending.
    pub fn pending(&self) -> Reading<Vec<Pending>> {
        if !self.table.shows_running() {
            return Err(Reason::unsupported(format!(
                "the firmware of {} does not report its running values. Update it to see what is pending.",
                self.card
            )));
        }
        let pending: Vec<_> =
            self.parameters().filter_map(|(function, row)| Pending::of(function, row)).collect();
        match &self.table.complaint {
            Some(complaint) if pending.is_empty() => {
                Err(Reason::failed(format!("the query of {} is incomplete: {complaint}", self.card)))
            }
            _ => Ok(pending),
        }
    }
}

/// The settings, and the burned image, that wait on the card of a function.
pub fn pending(host: &Host, node: &Node, card: PciAddress) -> Reading<Vec<Pending>> {
    let card = Card::of(node, card)?;
    let mut pending = Sheet::read(host, &card)?.pending()?;
    pending.extend(flint::on_card(host, &card).ok().and_then(|image| image.pending(card.address)));
    Ok(pending)
}

/// Asks all cards at once.
pub fn pending_everywhere(host: &Host, node: &Node) -> Vec<(Card, Reading<Vec<Pending>>)> {
    in_parallel(&cards(node), |card| (card.clone(), pending(host, node, card.address)))
}
