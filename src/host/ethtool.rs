//! The ethtool ioctl. Numbers and layouts are from `linux/ethtool.h`.
//!
//! # Safety contract
//! The kernel writes as much as the command in the buffer's first word calls for, and older
//! kernels ignore the count that the caller gave. So every buffer ends in `SLACK` spare bytes,
//! more than any driver's whole table of names.
#![expect(unsafe_code, reason = "one ioctl, under the contract above")]

use std::io;

use rustix::{
    ioctl::{Opcode, Updater, ioctl},
    net::{AddressFamily, SocketFlags, SocketType},
};
use serde::{Deserialize, Serialize};

use super::Host;
use crate::model::{
    reading::{Reading, Reason},
    text::printable,
};

const SIOCETHTOOL: Opcode = 0x8946;
/// Spare capacity, never filled: untouched pages cost nothing.
const SLACK: usize = 4 << 20;
pub const GSTRINGS: u32 = 0x1b;
pub const GSTATS: u32 = 0x1d;
pub const GSSET_INFO: u32 = 0x37;
const SS_STATS: u32 = 1;
pub const NAME_LENGTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    pub netdev: String,
    /// The start of the command's structure, whose first word is the command.
    pub words: Vec<u32>,
    /// The size of the whole structure, in bytes.
    pub size: usize,
    /// Whether it changes the machine, so that `--read-only` refuses it.
    pub changes: bool,
}

/// The `index`th 32-bit word of a reply.
pub fn word(reply: &[u8], index: usize) -> Option<u32> {
    reply.as_chunks().0.get(index).map(|&bytes| u32::from_ne_bytes(bytes))
}

pub(super) fn exchange(request: &Request) -> io::Result<Vec<u8>> {
    #[repr(C)]
    struct InterfaceRequest {
        name: [u8; 16],
        data: *mut u8,
        rest_of_union: [u8; 24],
    }
    let mut name = [0; 16];
    let room = name[..15].get_mut(..request.netdev.len()).ok_or(rustix::io::Errno::NODEV)?;
    room.copy_from_slice(request.netdev.as_bytes());
    let length = request.size.max(request.words.len() * 4);
    let mut buffer = Vec::with_capacity(length + SLACK);
    buffer.resize(length, 0);
    for (slot, word) in buffer.as_chunks_mut().0.iter_mut().zip(&request.words) {
        *slot = word.to_ne_bytes();
    }
    let socket =
        rustix::net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    let mut argument = InterfaceRequest { name, data: buffer.as_mut_ptr(), rest_of_union: [0; 24] };
    // SAFETY: the argument is a `struct ifreq`, and its buffer keeps the contract above.
    unsafe { ioctl(&socket, Updater::<SIOCETHTOOL, _>::new(&mut argument)) }?;
    Ok(buffer[..request.size].to_vec())
}

/// `ethtool -S`. The names are read each time, since they change with PFC and pause.
pub fn statistics(host: &Host, netdev: &str) -> Reading<Vec<(String, u64)>> {
    const MOST: u32 = 1 << 16;
    let ask = |words: &[u32], size| {
        host.ethtool(&Request { netdev: netdev.into(), words: words.into(), size, changes: false })
    };
    let info = ask(&[&[GSSET_INFO, 0][..], &u64_words(1 << SS_STATS)].concat(), 20)?;
    let count = word(&info, 4).filter(|count| (1..=MOST).contains(count));
    let count = count.ok_or_else(|| Reason::unsupported(format!("{netdev} has no driver statistics")))?;
    let names = ask(&[GSTRINGS, SS_STATS, count], 12 + count as usize * NAME_LENGTH)?;
    let values = ask(&[GSTATS, count], 8 + count as usize * 8)?;
    if (word(&names, 2), word(&values, 1)) != (Some(count), Some(count)) {
        return Err(Reason::failed(format!("the statistics of {netdev} changed while they were read")));
    }
    let name = |bytes: &[u8]| {
        printable(&String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()))
    };
    let values = values[8..].as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
    Ok(names[12..].chunks(NAME_LENGTH).map(name).zip(values).collect())
}

fn u64_words(value: u64) -> [u32; 2] {
    [0, 1].map(|index| word(&value.to_ne_bytes(), index).unwrap_or_default())
}
