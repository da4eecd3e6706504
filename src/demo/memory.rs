//! What has been changed on a simulated node.

use std::{collections::BTreeMap, io};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::host::store::Store;

const FILE: &str = "machine.json";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lifetime {
    /// Lost at a reboot.
    Boot,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    version: u32,
    values: BTreeMap<Lifetime, BTreeMap<String, serde_json::Value>>,
}

pub struct Memory {
    store: Store,
}

impl Memory {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub fn get<T: DeserializeOwned>(&self, lifetime: Lifetime, key: &str) -> io::Result<Option<T>> {
        let value = self.load()?.values.get_mut(&lifetime).and_then(|values| values.remove(key));
        Ok(value.map(serde_json::from_value).transpose()?)
    }

    pub fn set(&self, lifetime: Lifetime, key: &str, value: &impl Serialize) -> io::Result<()> {
        let guard = self.store.append("machine.lock")?;
        guard.lock()?;
        let mut saved = Saved { version: VERSION, ..self.load()? };
        saved.values.entry(lifetime).or_default().insert(key.to_owned(), serde_json::to_value(value)?);
        self.store.replace(FILE, &serde_json::to_vec(&saved)?)
    }

    fn load(&self) -> io::Result<Saved> {
        let Some(bytes) = self.store.read(FILE)? else { return Ok(Saved::default()) };
        serde_json::from_slice(&bytes)
            .map_err(|_| io::Error::other("the demo is damaged; run `rdmatune demo reset`"))
    }
}
