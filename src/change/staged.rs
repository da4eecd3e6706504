//! The wishes that wait in the Plan tab. They are saved, so a lost terminal loses none.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::plan::Wish;
use crate::host::store::Store;

const FILE: &str = "staged.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    wishes: Vec<Wish>,
}

pub fn load(store: &Store) -> anyhow::Result<Vec<Wish>> {
    let Some(bytes) = store.read(FILE)? else { return Ok(Vec::new()) };
    let path = store.path().join(FILE);
    let saved: Saved = serde_json::from_slice(&bytes)
        .with_context(|| format!("{} is damaged. Move it away", path.display()))?;
    ensure!(saved.version <= VERSION, "{} was written by a later release. Upgrade rdmatune.", path.display());
    Ok(saved.wishes)
}

pub fn save(store: &Store, wishes: &[Wish]) -> anyhow::Result<()> {
    // What cannot be read is not ours to replace.
    if load(store)? != wishes {
        store.replace(FILE, &serde_json::to_vec(&Saved { version: VERSION, wishes: wishes.to_vec() })?)?;
    }
    Ok(())
}

/// A later wish for a setting replaces an earlier one.
pub fn merge(staged: &[Wish], added: &[Wish]) -> Vec<Wish> {
    let kept = staged.iter().filter(|wish| !added.iter().any(|new| new.same_setting(wish)));
    kept.chain(added).cloned().collect()
}
