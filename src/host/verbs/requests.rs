//! Requests that are built once and posted many times.

use std::{ptr, sync::Arc};

use ibverbs_sys::{ibv_recv_wr, ibv_send_flags, ibv_send_wr, ibv_sge, ibv_wr_opcode};
use serde::{Deserialize, Serialize};

use super::{Attempt, Error, QueuePair, Region, done};

/// A place in a peer's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

impl Remote {
    pub fn plus(self, offset: usize) -> Self {
        Self { address: self.address.wrapping_add(offset as u64), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Write,
    Read,
    Send,
    AddOne,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub operation: Operation,
    /// The offset in the local region.
    pub local: usize,
    pub remote: Remote,
    pub size: u32,
    pub inline: bool,
}

fn piece(region: &Region, offset: usize, length: u32) -> ibv_sge {
    ibv_sge { addr: region.buffer.span(offset, length as usize) as u64, length, lkey: region.local_key() }
}

/// A ring of equally long chains. Each post takes the next chain.
pub struct Requests {
    ring: Vec<ibv_send_wr>,
    chain: usize,
    next: usize,
    _pieces: Vec<ibv_sge>,
    _region: Arc<Region>,
}

// SAFETY: the pointers lead only into its own vectors and its region.
unsafe impl Send for Requests {}

impl Requests {
    /// Request `n` of the ring is `transfer(n)`.
    pub fn new(
        region: &Arc<Region>,
        chains: usize,
        chain: usize,
        transfer: impl Fn(usize) -> Transfer,
    ) -> Self {
        let chain = chain.max(1);
        let transfers: Vec<_> = (0..chains.max(1) * chain).map(transfer).collect();
        let mut pieces: Vec<_> = transfers.iter().map(|each| piece(region, each.local, each.size)).collect();
        let mut ring: Vec<_> = transfers.iter().map(request).collect();
        let (first, first_piece) = (ring.as_mut_ptr(), pieces.as_mut_ptr());
        for index in 0..ring.len() {
            // SAFETY: every index is within both vectors, which never grow; a chain's end gets no link.
            unsafe {
                (*first.add(index)).sg_list = first_piece.add(index);
                if !(index + 1).is_multiple_of(chain) {
                    (*first.add(index)).next = first.add(index + 1);
                }
            }
        }
        Self { ring, chain, next: 0, _pieces: pieces, _region: region.clone() }
    }

    /// Posts so many chains. With a `signal`, the very last request completes with that id.
    #[inline]
    pub fn post(&mut self, queue: &QueuePair, chains: u32, signal: Option<u64>) -> Result<(), Error> {
        const SIGNALLED: u32 = ibv_send_flags::IBV_SEND_SIGNALED.0;
        let (post, handle, mut rejected) = (queue.post_send, queue.handle, ptr::null_mut());
        let (ring, length, chain, mut next) =
            (self.ring.as_mut_ptr(), self.ring.len(), self.chain, self.next);
        let after = |next: usize| if next + chain == length { 0 } else { next + chain };
        // SAFETY: `next` is always the start of a whole chain within the ring, whose memory is
        // registered. The provider copies the requests before it returns.
        unsafe {
            for _ in u32::from(signal.is_some())..chains {
                done(Attempt::Post, post(handle, ring.add(next), &raw mut rejected))?;
                next = after(next);
            }
            if let Some(id) = signal {
                let last = ring.add(next + chain - 1);
                (*last).wr_id = id;
                (*last).send_flags |= SIGNALLED;
                let code = post(handle, ring.add(next), &raw mut rejected);
                (*last).send_flags &= !SIGNALLED;
                done(Attempt::Post, code)?;
                next = after(next);
            }
        }
        self.next = next;
        Ok(())
    }
}

fn request(transfer: &Transfer) -> ibv_send_wr {
    let mut request = ibv_send_wr {
        num_sge: 1,
        opcode: match transfer.operation {
            Operation::Write => ibv_wr_opcode::IBV_WR_RDMA_WRITE,
            Operation::Read => ibv_wr_opcode::IBV_WR_RDMA_READ,
            Operation::Send => ibv_wr_opcode::IBV_WR_SEND,
            Operation::AddOne => ibv_wr_opcode::IBV_WR_ATOMIC_FETCH_AND_ADD,
        },
        send_flags: if transfer.inline { ibv_send_flags::IBV_SEND_INLINE.0 } else { 0 },
        ..Default::default()
    };
    if transfer.operation == Operation::AddOne {
        request.wr.atomic.remote_addr = transfer.remote.address;
        request.wr.atomic.rkey = transfer.remote.key;
        request.wr.atomic.compare_add = 1;
    } else {
        request.wr.rdma.remote_addr = transfer.remote.address;
        request.wr.rdma.rkey = transfer.remote.key;
    }
    request
}

/// Places to receive in, used in turn.
pub struct Receives {
    pieces: Vec<ibv_sge>,
    next: usize,
    id: u64,
    _region: Arc<Region>,
}

impl Receives {
    /// Every receive completes with `id`.
    pub fn new(region: &Arc<Region>, offsets: impl Iterator<Item = usize>, size: u32, id: u64) -> Self {
        let pieces = offsets.map(|offset| piece(region, offset, size)).collect();
        Self { pieces, next: 0, id, _region: region.clone() }
    }

    #[inline]
    pub fn post(&mut self, queue: &QueuePair) -> Result<(), Error> {
        let sg_list = &raw mut self.pieces[self.next];
        self.next = if self.next + 1 == self.pieces.len() { 0 } else { self.next + 1 };
        let mut request = ibv_recv_wr { wr_id: self.id, next: ptr::null_mut(), sg_list, num_sge: 1 };
        let mut rejected = ptr::null_mut();
        // SAFETY: the piece is registered, and the provider copies the request before it returns.
        done(Attempt::Post, unsafe { (queue.post_recv)(queue.handle, &raw mut request, &raw mut rejected) })
    }
}
