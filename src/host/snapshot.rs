//! A saved node: every answer that the door gave, replayed.

use std::{path::Path, sync::Arc};

use super::Machine;

pub fn open(path: &Path) -> anyhow::Result<Arc<dyn Machine>> {
    anyhow::bail!("{} cannot be opened: this build reads no snapshots", path.display())
}
