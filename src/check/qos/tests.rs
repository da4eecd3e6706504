//! The rules, on simulated nodes.
