//! Network devices, and how they stack: VLANs on ports, bonds on their members.

use super::pci;
use crate::{
    host::Host,
    model::{pci::PciAddress, reading::Reading, units::Mtu},
};

pub fn dir(netdev: &str) -> String {
    format!("/sys/class/net/{netdev}")
}

/// Whether the kernel could have given a device this name. Others must not become paths.
pub fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(|c: char| c == '/' || c.is_whitespace())
}

pub fn mtu(host: &Host, netdev: &str) -> Reading<Mtu> {
    host.parse(&format!("{}/mtu", dir(netdev))).map(Mtu)
}

pub fn by_index(host: &Host, index: u32) -> Option<String> {
    let has_index = |name: &String| host.parse(&format!("{}/ifindex", dir(name))) == Ok(index);
    host.list("/sys/class/net").ok()?.into_iter().find(has_index)
}

/// Every device stacked on this one, at any height.
pub fn above(host: &Host, netdev: &str) -> Vec<String> {
    stack(host, netdev, "upper_")
}

/// Every device that this one stands on, at any depth.
pub fn below(host: &Host, netdev: &str) -> Vec<String> {
    stack(host, netdev, "lower_")
}

fn stack(host: &Host, netdev: &str, prefix: &str) -> Vec<String> {
    let mut found = vec![netdev.to_owned()];
    let mut visited = 0;
    while let Some(name) = found.get(visited) {
        for entry in host.list(&dir(name)).unwrap_or_default() {
            let next = entry.strip_prefix(prefix).filter(|next| !found.iter().any(|known| known == next));
            found.extend(next.map(str::to_owned));
        }
        visited += 1;
    }
    found.split_off(1)
}

/// The PCI function of a device, or of the first one below it that has one.
pub fn function(host: &Host, netdev: &str) -> Reading<PciAddress> {
    let own = |name: &str| {
        pci::owner(host, &format!("{}/device", dir(name))).or_else(|_| pci::owner(host, &dir(name)))
    };
    own(netdev).or_else(|reason| below(host, netdev).iter().find_map(|name| own(name).ok()).ok_or(reason))
}

/// The functions of a bond's members. Anything but a bond has none.
pub fn bond_members(host: &Host, netdev: &str) -> Vec<PciAddress> {
    let members = host.text(&format!("{}/bonding/slaves", dir(netdev))).unwrap_or_default();
    members.split_whitespace().filter(|name| is_name(name)).flat_map(|name| function(host, name)).collect()
}

/// The devices of the main table's IPv4 default route with the best metric, and those below them.
pub fn default_routes(host: &Host) -> Reading<Vec<String>> {
    let table = host.text("/proc/net/route")?;
    let defaults: Vec<(u32, &str)> = table
        .lines()
        .filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "00000000", _, _, _, _, metric, "00000000", ..] if is_name(name) => {
                Some((metric.parse().ok()?, name))
            }
            _ => None,
        })
        .collect();
    let best = defaults.iter().map(|(metric, _)| *metric).min();
    let names = defaults.into_iter().filter(|(metric, _)| Some(*metric) == best);
    Ok(names.flat_map(|(_, name)| [vec![name.to_owned()], below(host, name)].concat()).collect())
}
