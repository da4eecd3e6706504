//! What a port is for. Only ports that matter to jobs raise alarms.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{
    Node, netdev,
    port::{LinkLayer, Port, PortState},
    topology::PathClass,
};
use crate::{host::Host, model::gid::Reach};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum PortRole {
    Compute,
    Storage,
    Management,
    HandsOff,
}

impl PortRole {
    pub const ALL: [Self; 4] = [Self::Compute, Self::Storage, Self::Management, Self::HandsOff];

    pub fn carries_rdma(self) -> bool {
        matches!(self, Self::Compute | Self::Storage)
    }
}

impl fmt::Display for PortRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Compute => "compute",
            Self::Storage => "storage",
            Self::Management => "management",
            Self::HandsOff => "hands-off",
        })
    }
}

impl Port {
    /// Why it has its role.
    pub fn role_basis(&self) -> String {
        let (guess, why) = self.guess;
        if self.role == guess { why.to_owned() } else { format!("chosen; the guess was {guess}") }
    }
}

/// A role, and what suggests it.
pub type Guess = (PortRole, &'static str);

/// Ports of one model on one kind of fabric. The kind with the most bandwidth does the computing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Model<'a> {
    infiniband: bool,
    device: Option<u16>,
    board: Option<&'a str>,
}

/// Below this, a port beside faster ones is taken for management and not for storage.
const STORAGE_GBPS: f64 = 50.0;

pub(super) fn guess_all(host: &Host, node: &mut Node) {
    let own: Vec<_> = node.ports.iter().filter(|port| !node.is_guest_port(port)).collect();
    let mut bandwidth = BTreeMap::<Model, f64>::new();
    for port in &own {
        // A port without an address may well be cabled, but it is the weaker witness.
        let weight = if is_addressed(port) || port.layer == Ok(LinkLayer::InfiniBand) { 1.0 } else { 0.9 };
        *bandwidth.entry(model(node, port)).or_default() += gbps(port) * weight;
    }
    let main = bandwidth.into_iter().filter(|(_, sum)| *sum > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
    let main = main.map(|(model, _)| model);
    let of_main = own.iter().filter(|port| Some(model(node, port)) == main);
    let fastest = of_main.map(|port| gbps(port)).fold(0.0, f64::max);
    let evidence = Evidence {
        host,
        node,
        own,
        main,
        fastest,
        gateways: netdev::default_routes(host).unwrap_or_default(),
    };
    let guesses: Vec<_> = node.ports.iter().map(|port| evidence.guess(port)).collect();
    for (port, guess) in node.ports.iter_mut().zip(guesses) {
        (port.role, port.guess) = (guess.0, guess);
    }
}

struct Evidence<'a> {
    host: &'a Host,
    node: &'a Node,
    own: Vec<&'a Port>,
    main: Option<Model<'a>>,
    fastest: f64,
    gateways: Vec<String>,
}

impl Evidence<'_> {
    fn guess(&self, port: &Port) -> Guess {
        if port.off_limits.is_some() {
            return (PortRole::HandsOff, "it manages an NVSwitch");
        }
        if self.node.is_guest_port(port) {
            return (PortRole::HandsOff, "it is a virtual function or its representor");
        }
        let own = model(self.node, port);
        // A spare part may be another model, but it joins the same fabric at the same rate.
        let is_main = self.main.is_none_or(|main| {
            main == own || (main.infiniband == own.infiniband && gbps(port) >= self.fastest)
        });
        if port.state == Ok(PortState::Down) {
            return match self.sign_of_use(port) {
                Some(sign) => (if is_main { PortRole::Compute } else { PortRole::Storage }, sign),
                None => (PortRole::HandsOff, "it is down, and nothing suggests that it is used"),
            };
        }
        let is_gateway = port.netdev.as_ref().is_ok_and(|name| self.gateways.contains(name));
        let is_slower = gbps(port) < self.fastest;
        if is_gateway && (is_slower || !is_main) {
            (PortRole::Management, "it carries the default route, and is unlike the rails")
        } else if is_main || port.state.is_err() {
            (PortRole::Compute, "it is of the kind that has most of the node's bandwidth")
        } else if port.layer == Ok(LinkLayer::Ethernet) && !is_addressed(port) {
            (PortRole::HandsOff, "it is unlike the rails, and has no address")
        } else if is_slower && gbps(port) < STORAGE_GBPS {
            (PortRole::Management, "it is much slower than the rails")
        } else {
            (PortRole::Storage, "it is fast, but unlike the rails")
        }
    }

    /// What tells a rail that has failed from a port that was never cabled.
    fn sign_of_use(&self, port: &Port) -> Option<&'static str> {
        let place = |port: &Port| (port.id.pci.map(|pci| pci.function), port.id.port);
        let is_peer =
            |other: &Port| model(self.node, other) == model(self.node, port) && place(other) == place(port);
        let is_up = |port: &&&Port| port.state != Ok(PortState::Down);
        let peers: Vec<_> = self.own.iter().filter(|other| is_peer(other)).collect();
        let was_up = |name: &String| {
            self.host.parse::<u64>(&format!("{}/carrier_up_count", netdev::dir(name))).is_ok_and(|n| n > 0)
        };
        if is_addressed(port) {
            Some("it has an address")
        } else if port.netdev.as_ref().is_ok_and(was_up) {
            Some("it has been up since boot")
        } else if peers.iter().copied().filter(is_up).count() * 2 >= peers.len() {
            Some("the same port of its fellow cards is up")
        } else if !self.own.iter().any(|port| is_up(&port)) {
            Some("no port is up")
        } else {
            self.is_a_gpus_only_port(port).then_some("it is the only port beside a GPU")
        }
    }

    fn is_a_gpus_only_port(&self, port: &Port) -> bool {
        self.node.gpus().any(|gpu| {
            let beside = |port: &Port| {
                self.node.function_of(port).is_some_and(|nic| self.node.distance(gpu, nic) <= PathClass::Pxb)
            };
            beside(port) && self.own.iter().filter(|other| beside(other)).count() == 1
        })
    }
}

fn model<'a>(node: &Node, port: &'a Port) -> Model<'a> {
    Model {
        infiniband: port.layer == Ok(LinkLayer::InfiniBand),
        device: node.function_of(port).map(|function| function.device),
        board: port.board.as_deref(),
    }
}

fn gbps(port: &Port) -> f64 {
    port.line_rate().map_or(0.0, crate::model::units::BitRate::gbps)
}

fn is_addressed(port: &Port) -> bool {
    port.gid.as_ref().is_ok_and(|gid| gid.reach() > Reach::LinkLocal)
}
