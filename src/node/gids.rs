//! A port's GID table, and the entry to use.

use crate::{
    host::Host,
    model::{
        gid::{Gid, GidEntry, GidKind, Reach},
        reading::{Reading, Reason},
    },
};

/// The entries in use, in order and read lazily. The table has holes, and up to 1024 slots.
pub fn table<'a>(host: &'a Host, port_dir: &'a str) -> Reading<impl Iterator<Item = GidEntry> + 'a> {
    let mut slots: Vec<u16> =
        host.list(&format!("{port_dir}/gids"))?.iter().flat_map(|name| name.parse()).collect();
    slots.sort_unstable();
    Ok(entries(host, port_dir, slots))
}

/// The first few slots. Whole tables of a thousand virtual functions would take seconds.
pub fn head<'a>(host: &'a Host, port_dir: &'a str) -> impl Iterator<Item = GidEntry> + 'a {
    entries(host, port_dir, (0..8).collect())
}

fn entries<'a>(host: &'a Host, port_dir: &'a str, slots: Vec<u16>) -> impl Iterator<Item = GidEntry> + 'a {
    slots.into_iter().filter_map(move |index| {
        let gid =
            host.parse(&format!("{port_dir}/gids/{index}")).map(Gid).ok().filter(|gid| !gid.is_empty())?;
        let attribute = |name| host.text(&format!("{port_dir}/gid_attrs/{name}/{index}")).ok();
        let is_v2 = attribute("types").is_some_and(|kind| kind.eq_ignore_ascii_case("RoCE v2"));
        let kind = if is_v2 { GidKind::RoceV2 } else { GidKind::IbOrRoceV1 };
        Some(GidEntry { index, gid, kind, netdev: attribute("ndevs") })
    })
}

/// The RoCE v2 entry whose address reaches furthest; among equals, one on the port's own
/// netdev before one on a VLAN. Its index differs between hosts, so it is never assumed.
pub fn choose(entries: impl Iterator<Item = GidEntry>, netdev: Option<&str>) -> Reading<GidEntry> {
    let rank = |entry: &GidEntry| (entry.reach(), netdev.is_none() || entry.netdev.as_deref() == netdev);
    let mut best: Option<GidEntry> = None;
    for entry in entries.filter(|entry| entry.kind == GidKind::RoceV2) {
        if rank(&entry) == (Reach::Ipv4, true) {
            return Ok(entry);
        }
        if best.as_ref().is_none_or(|best| rank(&entry) > rank(best)) {
            best = Some(entry);
        }
    }
    best.ok_or_else(|| Reason::unsupported("the port has no RoCE v2 GID"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(index: u16, address: &str, kind: GidKind, netdev: &str) -> GidEntry {
        GidEntry { index, gid: Gid(address.parse().unwrap()), kind, netdev: Some(netdev.into()) }
    }

    #[test]
    fn the_choice_is_by_type_and_address_not_by_index() {
        let mut entries = vec![
            entry(0, "fe80::1", GidKind::IbOrRoceV1, "eth0"),
            entry(1, "fe80::1", GidKind::RoceV2, "eth0"),
            entry(3, "2001:db8::1", GidKind::RoceV2, "eth0"),
            entry(4, "::ffff:192.0.2.1", GidKind::IbOrRoceV1, "eth0"),
            entry(5, "::ffff:192.0.2.9", GidKind::RoceV2, "eth0.7"),
            entry(9, "::ffff:192.0.2.1", GidKind::RoceV2, "eth0"),
        ];
        for expected in [Some(9), Some(5), Some(3), Some(3), Some(1), None] {
            assert_eq!(choose(entries.iter().cloned(), Some("eth0")).ok().map(|entry| entry.index), expected);
            entries.pop();
        }
    }
}
