//! A small safe wrapper around libibverbs.
//!
//! The types come from `ibverbs-sys`. The `ibverbs` crate's own safe layer has no one-sided
//! operations, is fixed to port 1 and hides its handles, so it cannot serve a benchmark.
//!
//! # Safety contract
//! Every raw handle is non-null, has one owner, and is freed once, in that owner's `Drop`.
//! Each owner borrows what its handle was made from, so handles die before their parents.
//! Memory that a device may write is never lent out as a reference.
#![expect(unsafe_code, reason = "calls into libibverbs, under the contract above")]

mod device;
mod library;
mod memory;
mod queue;

use std::io;

pub use device::{Device, Path};
pub use library::Library;
pub use memory::Region;
pub use queue::{CompletionError, CompletionQueue, QueuePair, WriteBatch};

/// A verbs call that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {attempt}: {}", crate::model::reading::describe(cause))]
pub struct Error {
    pub attempt: &'static str,
    pub cause: io::Error,
}

/// For calls that return null and set `errno`.
fn made<T>(attempt: &'static str, handle: *mut T) -> Result<*mut T, Error> {
    if handle.is_null() { Err(Error { attempt, cause: io::Error::last_os_error() }) } else { Ok(handle) }
}

/// For calls that return an error number.
fn done(attempt: &'static str, code: i32) -> Result<(), Error> {
    if code == 0 { Ok(()) } else { Err(Error { attempt, cause: io::Error::from_raw_os_error(code.abs()) }) }
}
