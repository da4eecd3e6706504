//! Facts about PCIe and the host that decide how fast RDMA can go.

pub mod aer;
pub mod config_space;
pub mod links;
