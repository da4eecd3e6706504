use std::io;

use super::Demo;
use crate::host::tools::{Call, Finished};

/// mlxconfig, mlxfwreset and flint.
pub fn tool(_demo: &Demo, _call: &Call) -> io::Result<Finished> {
    Err(io::ErrorKind::NotFound.into())
}

/// What a warm reboot does to every card.
pub fn boot(_demo: &Demo) -> io::Result<()> {
    Ok(())
}
