//! Completion queues, reliable queue pairs, and requests built once and posted many times.

use std::{io, marker::PhantomData, ptr};

use ibverbs_sys::{
    ibv_ah_attr, ibv_cq, ibv_qp, ibv_qp_attr, ibv_qp_attr_mask as Mask, ibv_qp_cap, ibv_qp_init_attr,
    ibv_qp_state, ibv_qp_type, ibv_send_flags, ibv_send_wr, ibv_sge, ibv_wc, ibv_wr_opcode,
};

use super::{Device, Error, Path, Region, done, made};

pub struct CompletionQueue<'d> {
    device: &'d Device,
    handle: *mut ibv_cq,
}

#[derive(Debug)]
pub enum CompletionError {
    Poll,
    /// An `ibv_wc_status`, and the vendor's own code.
    Status(u32, u32),
}

impl<'d> CompletionQueue<'d> {
    pub fn new(device: &'d Device, entries: u32) -> Result<Self, Error> {
        // SAFETY: the context is open; no channel is asked for.
        let handle = unsafe {
            (device.library.ibv_create_cq)(
                device.context,
                entries.cast_signed(),
                ptr::null_mut(),
                ptr::null_mut(),
                0,
            )
        };
        Ok(Self { device, handle: made("make a completion queue", handle)? })
    }

    /// Gives `each` the id of every request that has completed, up to the first that failed.
    #[inline]
    pub fn poll(&self, mut each: impl FnMut(u64)) -> Result<(), CompletionError> {
        const BATCH: usize = 16;
        let mut completions = [std::mem::MaybeUninit::<ibv_wc>::uninit(); BATCH];
        // SAFETY: this is what the header's inline `ibv_poll_cq` does.
        let found = unsafe {
            let poll = (*self.device.context).ops.poll_cq.ok_or(CompletionError::Poll)?;
            poll(self.handle, 16, completions.as_mut_ptr().cast())
        };
        for completion in &completions[..usize::try_from(found).map_err(|_| CompletionError::Poll)?] {
            // SAFETY: the provider filled the first `found` entries.
            let completion = unsafe { completion.assume_init_ref() };
            match completion.error() {
                None => each(completion.wr_id()),
                Some((status, vendor)) => return Err(CompletionError::Status(status, vendor)),
            }
        }
        Ok(())
    }
}

impl Drop for CompletionQueue<'_> {
    fn drop(&mut self) {
        // SAFETY: the queue pairs that borrowed it are gone.
        unsafe { (self.device.library.ibv_destroy_cq)(self.handle) };
    }
}

pub struct QueuePair<'q> {
    device: &'q Device,
    handle: *mut ibv_qp,
}

impl<'q> QueuePair<'q> {
    pub fn new(completions: &'q CompletionQueue, depth: u32, inline: u32) -> Result<Self, Error> {
        let device = completions.device;
        let mut attributes = ibv_qp_init_attr {
            send_cq: completions.handle,
            recv_cq: completions.handle,
            cap: ibv_qp_cap {
                max_send_wr: depth,
                max_recv_wr: 1,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: inline,
            },
            qp_type: ibv_qp_type::IBV_QPT_RC,
            ..Default::default()
        };
        // SAFETY: the domain and the completion queue outlive the queue pair.
        let handle = unsafe { (device.library.ibv_create_qp)(device.domain, &raw mut attributes) };
        Ok(Self { device, handle: made("make a queue pair", handle)? })
    }

    /// Joins two queue pairs of one port, with perftest's timers.
    pub fn join(&self, other: &Self, path: &Path) -> Result<(), Error> {
        self.connect(other, path).and_then(|()| other.connect(self, path))
    }

    fn connect(&self, peer: &Self, path: &Path) -> Result<(), Error> {
        let mut route = ibv_ah_attr { dlid: path.lid, port_num: path.port, ..Default::default() };
        if let Some(entry) = &path.gid {
            route.is_global = 1;
            route.grh.dgid.raw = entry.gid.0.octets();
            route.grh.sgid_index = entry.index as u8;
            route.grh.hop_limit = 255;
        }
        let mut attributes = ibv_qp_attr {
            port_num: path.port,
            qp_access_flags: ibverbs_sys::ibv_access_flags::IBV_ACCESS_REMOTE_WRITE.0,
            path_mtu: path.mtu,
            // SAFETY: the peer's handle lives as long as the borrow.
            dest_qp_num: unsafe { (*peer.handle).qp_num },
            ah_attr: route,
            max_dest_rd_atomic: 1,
            max_rd_atomic: 1,
            min_rnr_timer: 12,
            timeout: 14,
            retry_cnt: 7,
            rnr_retry: 7,
            ..Default::default()
        };
        let init = Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_PORT | Mask::IBV_QP_ACCESS_FLAGS;
        let receive = Mask::IBV_QP_AV | Mask::IBV_QP_PATH_MTU | Mask::IBV_QP_DEST_QPN | Mask::IBV_QP_RQ_PSN;
        let receive = receive | Mask::IBV_QP_MAX_DEST_RD_ATOMIC | Mask::IBV_QP_MIN_RNR_TIMER;
        let send =
            Mask::IBV_QP_TIMEOUT | Mask::IBV_QP_RETRY_CNT | Mask::IBV_QP_RNR_RETRY | Mask::IBV_QP_SQ_PSN;
        let send = send | Mask::IBV_QP_MAX_QP_RD_ATOMIC;
        for (state, mask) in [
            (ibv_qp_state::IBV_QPS_INIT, init),
            (ibv_qp_state::IBV_QPS_RTR, receive),
            (ibv_qp_state::IBV_QPS_RTS, send),
        ] {
            attributes.qp_state = state;
            let mask = (mask | Mask::IBV_QP_STATE).0.cast_signed();
            // SAFETY: the library only reads the attributes that the mask names.
            let code = unsafe { (self.device.library.ibv_modify_qp)(self.handle, &raw mut attributes, mask) };
            done("connect a queue pair", code)?;
        }
        Ok(())
    }

    /// Posts every write of the batch. With a `signal`, the last one completes with that id.
    #[inline]
    pub fn post(&self, batch: &mut WriteBatch, signal: Option<u64>) -> Result<(), Error> {
        const ATTEMPT: &str = "post a request";
        let first = batch.requests.as_mut_ptr();
        let mut rejected = ptr::null_mut();
        // SAFETY: the batch is a non-empty chain within its own allocation, whose memory it borrows.
        // The call is what the header's inline `ibv_post_send` does.
        let code = unsafe {
            let last = first.add(batch.requests.len() - 1);
            (*last).wr_id = signal.unwrap_or_default();
            (*last).send_flags = batch.flags | signal.map_or(0, |_| ibv_send_flags::IBV_SEND_SIGNALED.0);
            let Some(post) = (*self.device.context).ops.post_send else {
                return Err(Error { attempt: ATTEMPT, cause: io::ErrorKind::Unsupported.into() });
            };
            post(self.handle, first, &raw mut rejected)
        };
        done(ATTEMPT, code)
    }
}

impl Drop for QueuePair<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is freed once, before its completion queue.
        unsafe { (self.device.library.ibv_destroy_qp)(self.handle) };
    }
}

/// A chain of equal RDMA writes within one region.
pub struct WriteBatch<'r> {
    requests: Vec<ibv_send_wr>,
    _source: Vec<ibv_sge>,
    flags: u32,
    region: PhantomData<&'r Region<'r>>,
}

impl<'r> WriteBatch<'r> {
    pub fn new(region: &'r Region, (from, to): (usize, usize), size: u32, count: u32, inline: bool) -> Self {
        let (lkey, rkey) = region.keys();
        let address = |offset| region.span(offset, size as usize) as u64;
        let mut source = vec![ibv_sge { addr: address(from), length: size, lkey }];
        let flags = if inline { ibv_send_flags::IBV_SEND_INLINE.0 } else { 0 };
        let mut request = ibv_send_wr {
            sg_list: source.as_mut_ptr(),
            num_sge: 1,
            opcode: ibv_wr_opcode::IBV_WR_RDMA_WRITE,
            send_flags: flags,
            ..Default::default()
        };
        request.wr.rdma.remote_addr = address(to);
        request.wr.rdma.rkey = rkey;
        let mut requests = vec![request; count.max(1) as usize];
        let first = requests.as_mut_ptr();
        for index in 1..requests.len() {
            // SAFETY: both are within the vector, which never grows.
            unsafe { (*first.add(index - 1)).next = first.add(index) };
        }
        Self { requests, _source: source, flags, region: PhantomData }
    }
}
