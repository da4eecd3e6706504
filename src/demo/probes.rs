use std::io;

use super::Demo;
use crate::host::probe::Probe;

pub fn answer(_demo: &Demo, probe: &Probe) -> io::Result<Vec<u8>> {
    match *probe {}
}
