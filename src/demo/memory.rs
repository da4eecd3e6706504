//! What has been changed on a simulated node.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex, PoisonError},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::host::store::Store;

const FILE: &str = "machine.json";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lifetime {
    /// Lost at a reboot.
    Boot,
    Flash,
}

type Values = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Saved {
    version: u32,
    values: BTreeMap<Lifetime, Values>,
}

pub struct Memory {
    store: Store,
    last: Mutex<(Vec<u8>, Arc<Saved>)>,
}

impl Memory {
    pub fn new(store: Store) -> Self {
        Self { store, last: Mutex::default() }
    }

    pub fn get<T: DeserializeOwned>(&self, lifetime: Lifetime, key: &str) -> io::Result<Option<T>> {
        let saved = self.load()?;
        Ok(saved.values.get(&lifetime).and_then(|values| values.get(key)).map(T::deserialize).transpose()?)
    }

    pub fn set(&self, lifetime: Lifetime, key: &str, value: &impl Serialize) -> io::Result<()> {
        let value = serde_json::to_value(value)?;
        self.change(lifetime, |values| drop(values.insert(key.to_owned(), value)))
    }

    pub fn forget(&self, lifetime: Lifetime, key_matches: impl Fn(&str) -> bool) -> io::Result<()> {
        self.change(lifetime, |values| values.retain(|key, _| !key_matches(key)))
    }

    fn change(&self, lifetime: Lifetime, change: impl FnOnce(&mut Values)) -> io::Result<()> {
        let guard = self.store.append("machine.lock")?;
        guard.lock()?;
        let mut saved = Saved { version: VERSION, ..Saved::clone(&*self.load()?) };
        change(saved.values.entry(lifetime).or_default());
        self.store.replace(FILE, &serde_json::to_vec(&saved)?)
    }

    /// Another process may have written, so the file is read each time, and parsed when it differs.
    fn load(&self) -> io::Result<Arc<Saved>> {
        let Some(bytes) = self.store.read(FILE)? else { return Ok(Arc::default()) };
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0 != bytes {
            let saved = serde_json::from_slice(&bytes);
            *last = (
                bytes,
                saved.map_err(|_| io::Error::other("the demo is damaged; run `rdmatune demo reset`"))?,
            );
        }
        Ok(last.1.clone())
    }
}
