use std::io;

use rustix::io::Errno;

use super::{Demo, Description, File, Nic};
use crate::host::{
    ethtool,
    memory_tree::MemoryTree,
    netlink,
    tools::{Call, Finished},
};

pub fn install(_tree: &mut MemoryTree<File>, _name: &str, _description: &Description, _nics: &[Nic]) {}

/// `None` for a request that is not about QoS or the link.
pub fn netlink(_demo: &Demo, _request: &netlink::Request) -> Option<io::Result<Vec<Vec<u8>>>> {
    None
}

pub fn ethtool(_demo: &Demo, _request: &ethtool::Request) -> io::Result<Vec<u8>> {
    Err(Errno::OPNOTSUPP.into())
}

pub fn mlxlink(_demo: &Demo, _call: &Call) -> io::Result<Finished> {
    Err(io::ErrorKind::NotFound.into())
}
