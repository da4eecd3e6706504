//! Registered memory.

use std::ptr;

use ibverbs_sys::{ibv_access_flags, ibv_mr};
use rustix::mm::{MapFlags, ProtFlags};

use super::{Device, Error, made};

pub struct Region<'d> {
    device: &'d Device,
    handle: *mut ibv_mr,
    pages: Pages,
}

struct Pages {
    start: *mut u8,
    length: usize,
}

impl<'d> Region<'d> {
    /// Zeroed, page-aligned memory that a peer may write.
    pub fn register(device: &'d Device, length: usize) -> Result<Self, Error> {
        // SAFETY: a fresh anonymous mapping aliases nothing.
        let start = unsafe {
            rustix::mm::mmap_anonymous(
                ptr::null_mut(),
                length,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::PRIVATE,
            )
        }
        .map_err(|errno| Error { attempt: "allocate memory", cause: errno.into() })?;
        let pages = Pages { start: start.cast(), length };
        let access = ibv_access_flags::IBV_ACCESS_LOCAL_WRITE | ibv_access_flags::IBV_ACCESS_REMOTE_WRITE;
        // SAFETY: the pages stay mapped until after the region is deregistered.
        let handle =
            unsafe { (device.library.ibv_reg_mr)(device.domain, start, length, access.0.cast_signed()) };
        Ok(Self { device, handle: made("register memory", handle)?, pages })
    }

    /// The local and remote keys.
    pub(super) fn keys(&self) -> (u32, u32) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { ((*self.handle).lkey, (*self.handle).rkey) }
    }

    pub(super) fn span(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(length <= self.pages.length && offset <= self.pages.length - length, "outside the region");
        self.pages.start.wrapping_add(offset)
    }

    pub fn load(&self, offset: usize) -> u8 {
        // SAFETY: `span` checks the bounds; the read is volatile because the device writes here.
        unsafe { self.span(offset, 1).read_volatile() }
    }

    pub fn store(&self, offset: usize, value: u8) {
        // SAFETY: as in `load`.
        unsafe { self.span(offset, 1).write_volatile(value) }
    }
}

impl Drop for Region<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is freed once, before its pages.
        unsafe { (self.device.library.ibv_dereg_mr)(self.handle) };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no reference into it exists.
        unsafe { rustix::mm::munmap(self.start.cast(), self.length) }.ok();
    }
}
