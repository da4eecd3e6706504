//! The real binary, on simulated nodes and on trees of our own.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a test's helpers may panic too")]

mod changing;
mod looking;
mod measuring;
mod support;
