//! Every setting. Panes, `get`, `set`, the journal and the docs all derive from these entries.

mod net;

use std::sync::{Arc, LazyLock};

use anyhow::Context;

use super::setting::Setting;
use crate::model::text::suggestion;

static SETTINGS: LazyLock<Vec<Arc<Setting>>> =
    LazyLock::new(|| net::settings().into_iter().map(Arc::new).collect());

pub fn all() -> &'static [Arc<Setting>] {
    &SETTINGS
}

pub fn find(key: &str) -> anyhow::Result<Arc<Setting>> {
    all().iter().find(|setting| setting.key.eq_ignore_ascii_case(key)).cloned().with_context(|| {
        let near = suggestion(key, all().iter().map(|setting| setting.key.as_str()));
        format!("there is no setting `{key}`.{near} `rdmatune settings` lists them all.")
    })
}
