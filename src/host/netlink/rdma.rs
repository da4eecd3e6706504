//! Who holds queue pairs, from the RDMA netlink family. Numbers are from `rdma/rdma_netlink.h`.

use super::{Attributes, Encoder, Family, Intent, Request};
use crate::{
    host::Host,
    model::reading::{Reading, Reason},
};

const NLDEV: u16 = 5 << 10;
pub const GET_DEVICES: u16 = NLDEV + 1;
pub const GET_QUEUE_PAIRS: u16 = NLDEV + 10;
pub const DEV_INDEX: u16 = 1;
pub const DEV_NAME: u16 = 2;
const PORT_INDEX: u16 = 3;
pub const RES_QP: u16 = 19;
pub const RES_QP_ENTRY: u16 = 20;
pub const RES_PID: u16 = 28;
const RES_KERN_NAME: u16 = 29;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Process(u32),
    /// The name of a kernel module.
    Kernel(String),
}

/// The owner of each queue pair on a port.
pub fn queue_pair_owners(host: &Host, device: &str, port: u8) -> Reading<Vec<Owner>> {
    let dump = |kind, payload| {
        host.netlink("RDMA netlink", &Request { family: Family::Rdma, kind, intent: Intent::Dump, payload })
    };
    let index = dump(GET_DEVICES, Vec::new())?
        .iter()
        .map(|reply| Attributes(reply))
        .find(|reply| reply.text(DEV_NAME).as_deref() == Some(device))
        .and_then(|reply| reply.u32(DEV_INDEX))
        .ok_or_else(|| Reason::unsupported(format!("RDMA netlink does not list {device}")))?;
    let replies = dump(GET_QUEUE_PAIRS, Encoder::default().u32(DEV_INDEX, index).finish())?;
    Ok(replies
        .iter()
        .filter_map(|reply| Attributes(reply).nested(RES_QP))
        .flat_map(Attributes::iter)
        .filter(|(kind, _)| *kind == RES_QP_ENTRY)
        .map(|(_, entry)| Attributes(entry))
        // A queue pair that is not connected yet has no port.
        .filter(|entry| entry.u32(PORT_INDEX).is_none_or(|found| found == u32::from(port)))
        .filter_map(|entry| match entry.text(RES_KERN_NAME) {
            Some(module) => Some(Owner::Kernel(module)),
            None => entry.u32(RES_PID).map(Owner::Process),
        })
        .collect())
}
