//! The pools of huge pages, one for each page size and NUMA node.

use super::optional;
use crate::{
    host::Host,
    model::{
        reading::{Reading, Reason},
        units::ByteSize,
    },
    node::{Node, numa::NumaId},
};

pub const SMALL: ByteSize = ByteSize(2 << 20);
pub const LARGE: ByteSize = ByteSize(1 << 30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub numa: NumaId,
    /// A node without processors holds a GPU's or an expander's memory.
    pub has_cpus: bool,
    /// The file that sets `pages`.
    pub path: String,
    /// Without the surplus, which goes back as soon as it is unmapped.
    pub pages: u64,
}

pub fn read(host: &Host, node: &Node, page: ByteSize) -> Reading<Vec<Pool>> {
    let pool = |numa, has_cpus, parent: &str| -> Reading<Option<Pool>> {
        let dir = format!("{parent}/hugepages/hugepages-{}kB", page.0 >> 10);
        let path = format!("{dir}/nr_hugepages");
        let Some(all) = optional(host.parse::<u32>(&path))? else { return Ok(None) };
        let surplus = optional(host.parse(&format!("{dir}/surplus_hugepages")))?.unwrap_or(0);
        Ok(Some(Pool { numa, has_cpus, path, pages: all.saturating_sub(surplus).into() }))
    };
    let mut pools = Vec::new();
    for numa in &node.numa {
        let has_cpus = numa.cpus.as_deref() != Ok("");
        pools.extend(pool(numa.id, has_cpus, &format!("/sys/devices/system/node/node{}", numa.id))?);
    }
    if pools.is_empty() && node.numa.len() <= 1 {
        pools.extend(pool(NumaId(0), true, "/sys/kernel/mm")?);
    }
    if pools.is_empty() {
        return Err(Reason::unsupported(format!("the kernel shows no pool of {page} pages")));
    }
    Ok(pools)
}

/// Whether ordinary memory can get huge pages without a pool.
pub fn transparent(host: &Host) -> Reading<bool> {
    host.decode("/sys/kernel/mm/transparent_hugepage/enabled", |text| {
        Some(text.split_once('[')?.1.split_once(']')?.0 != "never")
    })
}

/// What can be taken without swapping.
pub fn available_memory(host: &Host) -> Reading<ByteSize> {
    host.decode("/proc/meminfo", |text| {
        let rest = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
        rest.parse().ok()
    })
}
