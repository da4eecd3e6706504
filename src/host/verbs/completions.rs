//! Completion queues.

use std::{mem::MaybeUninit, ptr, sync::Arc};

use ibverbs_sys::{ibv_cq, ibv_wc};

use super::{Attempt, Device, Error, made};

pub struct CompletionQueue {
    pub(super) device: Arc<Device>,
    pub(super) handle: *mut ibv_cq,
}

// SAFETY: see the module's contract.
unsafe impl Send for CompletionQueue {}
// SAFETY: see the module's contract.
unsafe impl Sync for CompletionQueue {}

#[derive(Clone, Copy, Debug)]
pub enum CompletionError {
    Poll,
    /// An `ibv_wc_status`, and the vendor's own code.
    Status(u32, u32),
}

impl CompletionQueue {
    pub fn new(device: &Arc<Device>, entries: u32) -> Result<Arc<Self>, Error> {
        let create = device.library.ibv_create_cq;
        // SAFETY: the context is open; no channel is asked for.
        let handle =
            unsafe { create(device.context, entries.cast_signed(), ptr::null_mut(), ptr::null_mut(), 0) };
        Ok(Arc::new(Self { device: device.clone(), handle: made(Attempt::MakeQueue, handle)? }))
    }

    /// Gives `each` the id of every request that has completed, up to the first that failed.
    #[inline]
    pub fn poll<E: From<CompletionError>>(
        &self,
        mut each: impl FnMut(u64) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut completions = [MaybeUninit::<ibv_wc>::uninit(); 16];
        // SAFETY: this is what the header's inline `ibv_poll_cq` does.
        let found = unsafe {
            let poll = (*(*self.handle).context).ops.poll_cq.ok_or(CompletionError::Poll)?;
            poll(self.handle, 16, completions.as_mut_ptr().cast())
        };
        for completion in completions.get(..found as usize).ok_or(CompletionError::Poll)? {
            // SAFETY: the provider filled the first `found` entries.
            let completion = unsafe { completion.assume_init_ref() };
            match completion.error() {
                None => each(completion.wr_id())?,
                Some((status, vendor)) => return Err(CompletionError::Status(status, vendor).into()),
            }
        }
        Ok(())
    }

    /// Whether anything has completed.
    #[inline]
    pub fn any(&self) -> Result<bool, CompletionError> {
        let mut any = false;
        self.poll(|_| {
            any = true;
            Ok(())
        })?;
        Ok(any)
    }
}

impl Drop for CompletionQueue {
    fn drop(&mut self) {
        // SAFETY: the queue pairs that kept it are gone.
        unsafe { (self.device.library.ibv_destroy_cq)(self.handle) };
    }
}
