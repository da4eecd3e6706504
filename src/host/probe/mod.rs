//! What only a running machine can say, and not through a file.

use std::io;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Probe {}

pub(super) fn answer(probe: &Probe) -> io::Result<Vec<u8>> {
    match *probe {}
}
