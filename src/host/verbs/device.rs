//! An open device and its protection domain.

use std::{ffi::CStr, io};

use ibverbs_sys::{ibv_context, ibv_mtu, ibv_pd, ibv_port_attr};

use super::{Error, Library, done, made};
use crate::model::gid::GidEntry;

pub struct Device {
    pub(super) library: &'static Library,
    pub(super) context: *mut ibv_context,
    pub(super) domain: *mut ibv_pd,
}

/// How packets reach a port.
#[derive(Clone, Debug)]
pub struct Path {
    pub(super) port: u8,
    pub(super) lid: u16,
    pub(super) mtu: ibv_mtu,
    pub(super) gid: Option<GidEntry>,
}

impl Path {
    pub fn mtu_bytes(&self) -> u32 {
        128 << self.mtu
    }
}

impl Device {
    pub fn open(library: &'static Library, name: &str) -> Result<Self, Error> {
        // SAFETY: the list has `count` entries, and they and their names live until it is freed.
        // An opened context outlives the list.
        let context = unsafe {
            let mut count = 0;
            let list = made("list the verbs devices", (library.ibv_get_device_list)(&raw mut count))?;
            let found = (0..count as usize).map(|index| *list.add(index)).find(|&device| {
                CStr::from_ptr((library.ibv_get_device_name)(device)).to_bytes() == name.as_bytes()
            });
            let context = match found {
                Some(device) => made("open the device", (library.ibv_open_device)(device)),
                None => Err(Error { attempt: "find the device", cause: io::ErrorKind::NotFound.into() }),
            };
            (library.ibv_free_device_list)(list);
            context?
        };
        // SAFETY: the context is open, and is closed here only if nothing was made from it.
        unsafe {
            let domain =
                made("make a protection domain", (library.ibv_alloc_pd)(context)).inspect_err(|_| {
                    (library.ibv_close_device)(context);
                })?;
            Ok(Self { library, context, domain })
        }
    }

    /// RoCE needs a GID; InfiniBand is addressed by its LID alone.
    pub fn path(&self, port: u8, gid: Option<GidEntry>) -> Result<Path, Error> {
        let mut attributes = ibv_port_attr::default();
        // SAFETY: the library fills at most the structure that it is given.
        done("query the port", unsafe {
            (self.library.ibv_query_port)(self.context, port, &raw mut attributes)
        })?;
        Ok(Path { port, lid: attributes.lid, mtu: attributes.active_mtu, gid })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: all that borrowed the device is gone. After a reset these fail, harmlessly.
        unsafe {
            (self.library.ibv_dealloc_pd)(self.domain);
            (self.library.ibv_close_device)(self.context);
        }
    }
}
