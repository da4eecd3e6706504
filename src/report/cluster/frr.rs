//! A leaf switch's FRR configuration for unnumbered BGP.

use crate::model::text::join;

/// The first private 32-bit AS number (RFC 6996).
const PRIVATE_AS: u32 = 4_200_000_000;

/// For the first leaf, whose ports up to `down` face nodes and whose next `up` face spines.
pub fn leaf(down: u32, up: u32) -> String {
    let neighbours =
        (down + 1..=down + up).map(|port| format!(" neighbor swp{port} interface peer-group spines"));
    format!(
        "! Leaf 1. Give each leaf its own AS number and router id, and name the ports as the switch does.
frr defaults datacenter
router bgp {}
 bgp router-id 10.255.0.1
 bgp bestpath as-path multipath-relax
 neighbor spines peer-group
 neighbor spines remote-as external
 neighbor spines capability extended-nexthop
{}
 address-family ipv4 unicast
  redistribute connected
  maximum-paths 64
 exit-address-family
exit",
        PRIVATE_AS + 1,
        join(neighbours, "\n")
    )
}
