use std::io;

use super::{Demo, Description, File, Nic};
use crate::host::{
    memory_tree::MemoryTree,
    tools::{Call, Finished},
};

pub fn install(_tree: &mut MemoryTree<File>, _name: &str, _description: &Description, _nics: &[Nic]) {}

pub fn modprobe(_demo: &Demo, _call: &Call) -> io::Result<Finished> {
    Err(io::ErrorKind::NotFound.into())
}
