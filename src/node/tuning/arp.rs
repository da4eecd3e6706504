//! Which netdevs share an IPv4 subnet, and how they answer ARP there.

use std::{fmt, net::Ipv4Addr};

use crate::{
    host::Host,
    model::reading::{Reading, Reason},
};

const ROUTES: &str = "/proc/net/route";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subnet {
    network: u32,
    mask: u32,
}

impl Subnet {
    pub fn contains(self, address: Ipv4Addr) -> bool {
        address.to_bits() & self.mask == self.network
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", Ipv4Addr::from_bits(self.network), self.mask.count_ones())
    }
}

/// Each netdev with a subnet that it reaches without a router, from the main routing table.
pub fn subnets(host: &Host) -> Reading<Vec<(String, Subnet)>> {
    parse_routes(&host.text(ROUTES)?)
        .ok_or_else(|| Reason::failed(format!("{ROUTES} is not a routing table")))
}

fn parse_routes(text: &str) -> Option<Vec<(String, Subnet)>> {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.next()?.starts_with("Iface").then_some(())?;
    let mut subnets = Vec::new();
    for line in lines {
        let fields: Vec<_> = line.split_whitespace().collect();
        // The kernel prints addresses in network order as if they were numbers of its own.
        let address = |index: usize| u32::from_str_radix(fields.get(index)?, 16).ok().map(u32::from_be);
        let (network, gateway, mask) = (address(1)?, address(2)?, address(7)?);
        // Some distributions route the link-local range to every netdev.
        if gateway == 0 && mask != 0 && !Ipv4Addr::from_bits(network).is_link_local() {
            subnets.push((fields[0].to_owned(), Subnet { network, mask }));
        }
    }
    Some(subnets)
}

pub fn sysctl(netdev: &str, name: &str) -> String {
    format!("/proc/sys/net/ipv4/conf/{netdev}/{name}")
}

/// The values in force on one netdev.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub ignore: u8,
    pub announce: u8,
    pub filter: u8,
    pub reverse_path: u8,
}

impl Behaviour {
    pub fn read(host: &Host, netdev: &str) -> Reading<Self> {
        // The kernel takes the larger of the netdev's value and the one for all.
        let value = |name| {
            let all: u8 = host.parse(&sysctl("all", name))?;
            Ok(super::optional(host.parse(&sysctl(netdev, name)))?.map_or(all, |own| all.max(own)))
        };
        Ok(Self {
            ignore: value("arp_ignore")?,
            announce: value("arp_announce")?,
            filter: super::optional(value("arp_filter"))?.unwrap_or(0),
            reverse_path: super::optional(value("rp_filter"))?.unwrap_or(0),
        })
    }

    pub fn answers_for_others(self) -> bool {
        !matches!(self.ignore, 1 | 2 | 8) && self.filter == 0
    }

    pub fn asks_as_others(self) -> bool {
        self.announce != 2
    }

    pub fn is_strict(self) -> bool {
        self.reverse_path == 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_routes_without_a_router_are_subnets() {
        let table = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\r\n\
                     eno1\t00000000\t010200C0\t0003\t0\t0\t0\t00000000\r\n\
                     eth0\t0000FEA9\t00000000\t0001\t0\t0\t0\t0000FFFF\r\n\
                     eth0\t000112C6\t00000000\t0001\t0\t0\t0\t00FFFFFF\r\n";
        let found = parse_routes(table).unwrap();
        assert_eq!((found.len(), found[0].1.to_string()), (1, "198.18.1.0/24".into()));
        assert_eq!([parse_routes(""), parse_routes("Iface\neth0 000112C6")], [None, None]);
    }

    proptest! {
        #![proptest_config(seeded(128))]
        #[test]
        fn any_table_yields_at_most_a_subnet_a_line(rows in "([0-9A-Fz]{0,9}[ \t\n]){0,20}") {
            let found = parse_routes(&format!("Iface\n{rows}")).unwrap_or_default();
            prop_assert!(found.len() <= rows.lines().count());
        }
    }
}
