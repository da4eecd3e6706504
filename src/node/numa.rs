//! NUMA nodes and their processors.

use crate::{host::Host, model::reading::Reading};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct NumaId(pub u16);

impl std::fmt::Display for NumaId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NumaNode {
    pub id: NumaId,
    /// In the kernel's list form: `0-47,96-143`.
    pub cpus: Reading<String>,
}

pub fn read(host: &Host) -> Vec<NumaNode> {
    const NODES: &str = "/sys/devices/system/node";
    let mut nodes: Vec<_> = host
        .list(NODES)
        .unwrap_or_default()
        .iter()
        .filter_map(|name| {
            let id = NumaId(name.strip_prefix("node")?.parse().ok()?);
            Some(NumaNode { id, cpus: host.text(&format!("{NODES}/{name}/cpulist")) })
        })
        .collect();
    nodes.sort_by_key(|node| node.id);
    nodes
}

/// The processor package that a node is part of. One package can be split into several nodes.
pub fn socket(host: &Host, nodes: &[NumaNode], id: NumaId) -> Option<u32> {
    let cpus = nodes.iter().find(|node| node.id == id)?.cpus.as_ref().ok()?;
    let first: u32 = cpus.split(['-', ',']).next()?.parse().ok()?;
    host.parse(&format!("/sys/devices/system/cpu/cpu{first}/topology/physical_package_id")).ok()
}
