//! One request to the kernel, and its replies.

use std::{io, time::Duration};

use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, sockopt, sockopt::Timeout,
};

use super::{Family, Intent, Request};

const HEADER: usize = 16;
const NLMSG_ERROR: u16 = 2;
const NLMSG_DONE: u16 = 3;
const NLM_F_REQUEST: u16 = 1;
const NLM_F_ACK: u16 = 4;
const NLM_F_DUMP: u16 = 0x300;
/// The kernel fills at most 32 KiB per datagram of a dump.
const LARGEST_DATAGRAM: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub fn exchange(request: &Request) -> io::Result<Vec<Vec<u8>>> {
    let protocol = match request.family {
        Family::Route => None,
        Family::Rdma => Some(netlink::RDMA),
        Family::Generic => Some(netlink::GENERIC),
    };
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?;
    sockopt::set_socket_timeout(&socket, Timeout::Recv, Some(PATIENCE))?;
    let flags = NLM_F_REQUEST | if request.intent == Intent::Dump { NLM_F_DUMP } else { NLM_F_ACK };
    let length = (HEADER + request.payload.len()) as u32;
    let header =
        [&length.to_ne_bytes()[..], &request.kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]].concat();
    rustix::net::send(&socket, &[&header[..], &request.payload].concat(), SendFlags::empty())?;

    let mut replies = Vec::new();
    let mut buffer = vec![0; LARGEST_DATAGRAM];
    loop {
        let (received, _) =
            rustix::io::retry_on_intr(|| rustix::net::recv(&socket, &mut buffer[..], RecvFlags::empty()))?;
        if collect(&buffer[..received], &mut replies)? {
            return Ok(replies);
        }
    }
}

/// Adds a datagram's payloads to `replies`, and says whether it was the last.
fn collect(mut datagram: &[u8], replies: &mut Vec<Vec<u8>>) -> io::Result<bool> {
    while let Some(&[l0, l1, l2, l3, k0, k1]) = datagram.first_chunk() {
        let length = u32::from_ne_bytes([l0, l1, l2, l3]) as usize;
        let payload =
            datagram.get(HEADER..length).ok_or_else(|| io::Error::other("a reply was cut short"))?;
        if let NLMSG_ERROR | NLMSG_DONE = u16::from_ne_bytes([k0, k1]) {
            return match payload.first_chunk().map_or(0, |&code| i32::from_ne_bytes(code)) {
                0.. => Ok(true),
                code => Err(io::Error::from_raw_os_error(code.saturating_neg())),
            };
        }
        replies.push(payload.to_vec());
        datagram = datagram.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Ok(false)
}
