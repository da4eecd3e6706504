//! What the wizard hands on: network configuration to install, and the report.

pub mod network;
pub mod summary;
