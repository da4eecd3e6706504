//! The other end of a test, and the protocol that steers it.

pub mod channel;
pub mod dial;
pub mod listener;
pub mod pairing;
pub mod protocol;
pub mod server;
