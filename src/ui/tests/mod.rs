//! The console on a simulated node, driven by keys.

mod changes;
mod rig;
mod screens;
mod svg;
