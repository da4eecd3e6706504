//! The table of ports.

use crate::{model::reading::cell, node::port::Port};

pub const HEADINGS: [&str; 8] = ["port", "netdev", "PCI", "NUMA", "state", "rate", "MTU", "RoCE v2 GID"];
pub const STATE_COLUMN: usize = 4;
pub const MTU_COLUMN: usize = 6;

pub fn row(port: &Port) -> [String; 8] {
    [
        port.id.to_string(),
        cell(&port.netdev),
        port.id.pci.map_or("n/a".into(), |address| address.to_string()),
        cell(&port.numa),
        cell(&port.state),
        cell(&port.rate),
        cell(&port.mtu),
        cell(&port.gid),
    ]
}
