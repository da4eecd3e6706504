//! The wishes that wait in the Plan tab. They are saved, so a lost terminal loses none.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::plan::Wish;
use crate::host::store::Store;

const FILE: &str = "staged.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Staged {
    pub wishes: Vec<Wish>,
    pub keep_at_boot: bool,
}

impl Staged {
    pub fn with(&self, added: &[Wish]) -> Self {
        Self { wishes: merge(&self.wishes, added), ..*self }
    }
}

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    #[serde(flatten)]
    staged: Staged,
}

pub fn load(store: &Store) -> anyhow::Result<Staged> {
    let Some(bytes) = store.read(FILE)? else { return Ok(Staged::default()) };
    let path = store.path().join(FILE);
    let saved: Saved = serde_json::from_slice(&bytes)
        .with_context(|| format!("{} is damaged. Move it away", path.display()))?;
    ensure!(saved.version <= VERSION, "{} was written by a later release. Upgrade rdmatune.", path.display());
    Ok(saved.staged)
}

pub fn save(store: &Store, staged: &Staged) -> anyhow::Result<()> {
    // What cannot be read is not ours to replace.
    if load(store)? != *staged {
        store.replace(FILE, &serde_json::to_vec(&Saved { version: VERSION, staged: staged.clone() })?)?;
    }
    Ok(())
}

/// A later wish for a setting replaces an earlier one.
pub fn merge(staged: &[Wish], added: &[Wish]) -> Vec<Wish> {
    let kept = staged.iter().filter(|wish| !added.iter().any(|new| new.same_setting(wish)));
    kept.chain(added).cloned().collect()
}
