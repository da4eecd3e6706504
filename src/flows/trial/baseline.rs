//! The first half of a trial whose change needs a reset or a reboot.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::Design;
use crate::{
    bench::boot_id,
    change::{catalogue, journal::EntryId, plan::Settings, setting::Activation},
    host::store::Store,
};

const FILE: &str = "trial.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    pub design: Design,
    pub old: Vec<f64>,
    /// The change; `None` until it is written.
    pub entry: Option<EntryId>,
    boot: Option<String>,
}

impl Baseline {
    pub fn new(mut design: Design, old: Vec<f64>, boot: Option<String>) -> Self {
        design.spec.peer = design.spec.peer.without_secret();
        Self { version: VERSION, design, old, entry: None, boot }
    }

    pub fn save(&self, store: &Store) -> anyhow::Result<()> {
        Ok(store.replace(FILE, &serde_json::to_vec(self)?)?)
    }

    pub fn load(store: &Store) -> anyhow::Result<Option<Self>> {
        let Some(bytes) = store.read(FILE)? else { return Ok(None) };
        let path = store.path().join(FILE);
        let damaged = || format!("{} is damaged. Move it away", path.display());
        let value: serde_json::Value = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(
            value["version"].as_u64() <= Some(VERSION.into()),
            "{} was written by a later release. Upgrade rdmatune.",
            path.display()
        );
        serde_json::from_value(value).with_context(damaged)
    }

    pub fn forget(store: &Store) -> anyhow::Result<()> {
        Ok(store.remove(FILE)?)
    }

    /// Measuring the old value twice would pass for "no difference".
    pub fn ensure_in_force(&self, settings: Settings) -> anyhow::Result<()> {
        let is_same_boot = self.boot.is_some() && self.boot == boot_id(settings.host);
        for step in &self.design.plan.steps {
            let (target, subject) = (step.target.clone(), step.subject());
            let now =
                settings.get(&target, &step.key).with_context(|| format!("{subject} cannot be read"))?;
            ensure!(
                now == step.to,
                "{subject} is {now}, not the {} on trial. Set it, or finish the change with `rdmatune resume`.",
                step.to
            );
            let stored = catalogue::find(&step.key)?.driver.stored(&settings.at(&target));
            let is_running = match stored.and_then(|stored| stored.running) {
                Some(running) => running == step.to,
                None => step.activation < Activation::FwReset || !is_same_boot,
            };
            ensure!(
                is_running,
                "{subject} is not running yet: it takes a {}. Resume the trial after that.",
                step.activation
            );
        }
        Ok(())
    }
}
