//! Jobs made of everything above.

pub mod burnin;
pub mod mesh;
pub mod trial;
pub mod wizard;
