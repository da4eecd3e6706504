//! Global identifiers: the addresses of RDMA ports.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gid(pub Ipv6Addr);

impl Gid {
    /// An unused slot reads as zeros, or as the link-local prefix alone.
    pub fn is_empty(self) -> bool {
        matches!(self.0.segments(), [0 | 0xfe80, 0, 0, 0, 0, 0, 0, 0])
    }

    pub fn address(self) -> IpAddr {
        self.0.to_canonical()
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GidKind {
    /// InfiniBand, or RoCE v1 on Ethernet: the kernel has one name for both.
    IbOrRoceV1,
    RoceV2,
}

/// One slot of a port's GID table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GidEntry {
    pub index: u16,
    pub gid: Gid,
    pub kind: GidKind,
    pub netdev: Option<String>,
}

/// How far a GID's address can be routed. Later is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    LinkLocal,
    Ipv6,
    Ipv4,
}

impl GidEntry {
    pub fn reach(&self) -> Reach {
        match self.gid.address() {
            IpAddr::V4(address) if address.is_link_local() => Reach::LinkLocal,
            IpAddr::V4(_) => Reach::Ipv4,
            IpAddr::V6(address) if address.is_unicast_link_local() => Reach::LinkLocal,
            IpAddr::V6(_) => Reach::Ipv6,
        }
    }
}

impl fmt::Display for GidEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("[{}] {}", self.index, self.gid))
    }
}
