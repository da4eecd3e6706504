//! How busy the host's processors and memory are.

use std::sync::{Mutex, PoisonError};

use sysinfo::{MemoryRefreshKind, System};

use crate::model::{
    reading::{Reading, Reason},
    units::ByteSize,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    /// Since the previous reading, so the first has none.
    pub cpu_percent: Option<f32>,
    pub memory_used: ByteSize,
    pub memory_total: ByteSize,
}

#[derive(Default)]
pub struct Meter(Mutex<Option<System>>);

impl Meter {
    pub fn read(&self) -> Reading<Load> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let primed = slot.is_some();
        let system = match &mut *slot {
            Some(system) => system,
            None => slot.insert(System::new().map_err(|error| Reason::failed(error.to_string()))?),
        };
        system.refresh_cpu_usage();
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        Ok(Load {
            cpu_percent: primed.then(|| system.global_cpu_usage()),
            memory_used: ByteSize(system.used_memory()),
            memory_total: ByteSize(system.total_memory()),
        })
    }
}
