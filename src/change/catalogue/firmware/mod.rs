use crate::{
    change::{setting::Setting, target::Place},
    model::reading::Reading,
};

/// The parameters that we have our own help for.
pub fn settings() -> Vec<Setting> {
    Vec::new()
}

/// Any other `fw.NAME`. The error says why a name is refused, and what is true instead.
pub fn other(name: &str) -> anyhow::Result<Setting> {
    anyhow::bail!("there is no firmware parameter `{name}`")
}

/// The key of every parameter that the card reports.
pub fn reported(_at: &Place) -> Reading<Vec<String>> {
    Ok(Vec::new())
}
