//! The two routes by which a NIC reaches an NVIDIA GPU's memory. Either is enough.

use super::{modules, optional};
use crate::{
    host::Host,
    model::reading::{Reading, Reason},
};

pub const PEERMEM: &str = "nvidia_peermem";
/// What it was called before it came with the driver.
pub const OLD_PEERMEM: &str = "nv_peer_mem";
/// RDMA devices can import a DMA-BUF from this release on.
const FIRST_KERNEL: (u32, u32) = (5, 12);

/// The peer-memory module that is loaded, if any.
pub fn peer_memory(host: &Host) -> Reading<Option<&'static str>> {
    let loaded = modules::is_loaded(host, PEERMEM);
    if loaded == Ok(true) {
        return Ok(Some(PEERMEM));
    }
    let registered = |name| host.bytes(&format!("/sys/kernel/mm/memory_peers/{name}/version")).is_ok();
    if registered("nv_mem") || registered("nv_mem_nc") || modules::is_loaded(host, OLD_PEERMEM) == Ok(true) {
        return Ok(Some(OLD_PEERMEM));
    }
    loaded.map(|_| None)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DmaBuf {
    Works,
    ClosedDriver,
    NoDriver,
}

/// Judged by what it needs: NVIDIA's open kernel driver, and a kernel that is new enough.
pub fn dma_buf(host: &Host) -> Reading<DmaBuf> {
    let open = match optional(host.text("/proc/driver/nvidia/version"))? {
        Some(version) if version.contains("Kernel Module") => version.contains("Open Kernel Module"),
        Some(_) => return Err(Reason::failed("/proc/driver/nvidia/version names no kernel module")),
        None if modules::is_loaded(host, "nvidia")? => !modules::taint(host, "nvidia")?.contains('P'),
        None => return Ok(DmaBuf::NoDriver),
    };
    if !open {
        return Ok(DmaBuf::ClosedDriver);
    }
    let (major, minor) = host.decode("/proc/sys/kernel/osrelease", release).or_else(|reason| {
        host.decode("/proc/version", |text| release(text.split_whitespace().nth(2)?)).or(Err(reason))
    })?;
    if (major, minor) < FIRST_KERNEL {
        return Err(Reason::unsupported(format!(
            "Linux {major}.{minor} has DMA-BUF for RDMA only if its vendor added it"
        )));
    }
    Ok(DmaBuf::Works)
}

fn release(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

/// Whether the RDMA stack is known to have the interface that peermem needs. Plain Linux has not.
pub fn takes_peer_memory(host: &Host) -> bool {
    modules::is_ofed(host) || host.list("/sys/kernel/mm/memory_peers").is_ok()
}
