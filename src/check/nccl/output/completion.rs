//! What the status of a failed RDMA request means.

/// The connection had already failed: the echo of an earlier error.
pub const FLUSHED: u32 = 5;

/// The cause, and the next step.
pub fn explain(status: u32) -> (&'static str, &'static str) {
    match status {
        1 => ("a message was larger than its buffer", "Check that both ends use the same sizes and release."),
        4 => (
            "the NIC could not reach the local buffer",
            "With GPU memory, check ACS, the IOMMU and the GPU's BAR: `rdmatune check`.",
        ),
        FLUSHED => (
            "the connection had already failed",
            "Look for the first error in the output of the other end; this one is its echo.",
        ),
        9 => ("the peer refused the request", "Check that both ends use the same options, MTU and release."),
        10 => (
            "the peer refused access to its memory",
            "Check that both ends use the same sizes, and that the peer had not freed its buffer.",
        ),
        11 => (
            "the peer's NIC could not reach its buffer",
            "On the peer, check ACS, the IOMMU and the GPU's BAR: `rdmatune check`.",
        ),
        12 => (
            "the peer did not answer after all retries",
            "At the start, check the GID, route, VLAN and MTU. Later on, look for a peer that died, a link \
             flap or loss. `rdmatune mesh` tells a node from a link.",
        ),
        13 => ("the peer had no receive posted", "Check whether the peer's process had stalled."),
        _ => ("the request failed", "Read `dmesg` on both ends."),
    }
}
