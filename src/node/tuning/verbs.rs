//! What a program needs to open an RDMA device: a kernel interface, a device file and two libraries.

use std::collections::BTreeMap;

use super::{modules, optional};
use crate::{
    host::{Host, Origin},
    model::reading::{Reading, Reason},
    node::netdev,
};

const CLASS: &str = "/sys/class/infiniband_verbs";
const LIBRARY_FOLDERS: [&str; 7] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib/powerpc64le-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib",
    "/lib64",
];

/// The `uverbsN` of each RDMA device that has one.
pub fn interfaces(host: &Host) -> Reading<BTreeMap<String, String>> {
    let Some(names) = optional(host.list(CLASS))? else {
        // A saved tree can lack the folder although the node had it.
        let unloaded = modules::is_loaded(host, "ib_core")? && !modules::is_loaded(host, "ib_uverbs")?;
        return if unloaded || host.origin() == Origin::Live {
            Ok(BTreeMap::new())
        } else {
            Err(Reason::unsupported(format!("{CLASS} was not saved")))
        };
    };
    let interfaces = names.into_iter().filter(|name| name.starts_with("uverbs"));
    let device = |text: &str| (text.is_ascii() && netdev::is_name(text)).then(|| text.to_owned());
    interfaces.map(|name| Ok((host.decode(&format!("{CLASS}/{name}/ibdev"), device)?, name))).collect()
}

/// The names in `/dev/infiniband`.
pub fn device_files(host: &Host) -> Reading<Vec<String>> {
    match optional(host.list("/dev/infiniband"))? {
        Some(names) => Ok(names),
        None if host.resolve("/dev/null").is_ok() => Ok(Vec::new()),
        None => Err(Reason::unsupported("/dev was not saved")),
    }
}

/// Whether libibverbs is installed. Unknown where not even the C library is, as in a sos report.
pub fn has_library(host: &Host) -> Reading<bool> {
    let has = |name| LIBRARY_FOLDERS.iter().any(|folder| host.resolve(&format!("{folder}/{name}")).is_ok());
    match has("libibverbs.so.1") {
        false if !has("libc.so.6") => Err(Reason::unsupported("the system's libraries were not found")),
        found => Ok(found),
    }
}

/// Whether libibverbs is told to load a provider, such as `mlx5`.
pub fn has_provider(host: &Host, provider: &str) -> bool {
    let listed = |etc| host.resolve(&format!("{etc}/libibverbs.d/{provider}.driver")).is_ok();
    listed("/etc") || listed("/usr/local/etc")
}
