//! The processes and kernel modules that hold queue pairs on a port.

use std::{collections::BTreeMap, fmt};

use super::port::PortId;
use crate::{
    host::{
        Host,
        netlink::rdma::{self, Owner},
    },
    model::reading::Reading,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct User {
    pub name: String,
    /// `None` for a kernel module.
    pub pid: Option<u32>,
    pub queue_pairs: usize,
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "{} (pid {pid})", self.name),
            None => write!(f, "{} (kernel)", self.name),
        }
    }
}

pub fn read(host: &Host, port: &PortId) -> Reading<Vec<User>> {
    if host.hides_processes() {
        return Err(crate::model::reading::Reason::denied(
            "this container hides the node's processes; give it hostPID",
        ));
    }
    let mut counts = BTreeMap::new();
    for owner in rdma::queue_pair_owners(host, &port.device, port.port)? {
        *counts.entry(owner).or_default() += 1;
    }
    let user = |(owner, queue_pairs)| match owner {
        Owner::Process(pid) => {
            let name = host.text(&format!("/proc/{pid}/comm")).unwrap_or_else(|_| "a hidden process".into());
            Some(User { name, pid: Some(pid), queue_pairs })
        }
        Owner::Kernel(module) => {
            let name = match module.as_str() {
                // Every port has these, for its own management.
                "ib_core" | "mlx5_ib" | "mlx4_ib" => return None,
                "rpcrdma" => "NFS",
                "ko2iblnd" => "Lustre",
                "nvme_rdma" | "nvmet_rdma" => "NVMe-oF",
                "ib_ipoib" => "IPoIB",
                other => other,
            };
            Some(User { name: name.to_owned(), pid: None, queue_pairs })
        }
    };
    Ok(counts.into_iter().filter_map(user).collect())
}
