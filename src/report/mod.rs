//! Ways of showing facts that the console and the command line share.

pub mod entries;
pub mod graph;
pub mod ports;
