//! DCQCN, the congestion control of RoCE: its parameters, a fluid model, and buffer arithmetic.

pub mod fluid;
pub mod headroom;
pub mod network;
pub mod parameters;
