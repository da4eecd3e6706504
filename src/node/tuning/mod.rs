//! Facts about PCIe and the host that decide how fast RDMA can go.

pub mod aer;
pub mod arp;
pub mod config_space;
pub mod cpus;
pub mod governor;
pub mod gpudirect;
pub mod hugepages;
pub mod irq;
pub mod links;
pub mod memlock;
pub mod modules;
pub mod paths;
pub mod verbs;

use crate::{
    host::Host,
    model::{
        reading::{Reading, ReasonKind},
        text,
    },
};

/// `None` for a file that is not there. One that cannot be read stays a failure.
pub fn optional<T>(reading: Reading<T>) -> Reading<Option<T>> {
    match reading {
        Err(reason) if reason.kind == ReasonKind::Unsupported => Ok(None),
        other => other.map(Some),
    }
}

/// The lines of a file that people edit, without comments and blanks.
fn configuration(host: &Host, path: &str) -> Reading<Vec<String>> {
    let content = text::printable(&text::decode(&host.bytes(path)?));
    let lines = content.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

/// The paths of a folder's `.conf` files, in the order in which they take effect.
fn drop_ins(host: &Host, folder: &str) -> Reading<Vec<String>> {
    let names = optional(host.list(folder))?.unwrap_or_default();
    let counts =
        |name: &&String| !name.starts_with('.') && name.rsplit_once('.').is_some_and(|n| n.1 == "conf");
    Ok(names.iter().filter(counts).map(|name| format!("{folder}/{name}")).collect())
}

/// The words that the kernel was booted with; none if they are unknown.
pub fn boot_options(host: &Host) -> Vec<String> {
    host.text("/proc/cmdline").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}
