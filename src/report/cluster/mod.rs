//! What concerns more than one node: NCCL, the output of cluster tools, the fabric's size and the mesh.

mod frr;
pub mod inspect;
pub mod mesh;
pub mod nccl;
pub mod sizing;
