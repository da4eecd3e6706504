//! Jobs made of everything above.

pub mod burnin;
pub mod trial;
