//! `get` and `settings`: values, and the catalogue that they come from.

use anyhow::ensure;
use serde_json::json;

use super::{output::Report, table};
use crate::{
    change::{catalogue, plan::Settings, target::Target},
    model::text::join,
    worker::workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Args {
    target: String,
    /// By default, all that the target has
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
}

pub fn run(workspace: &Workspace, args: &Args) -> anyhow::Result<Report> {
    let node = workspace.node();
    let targets = Target::parse(&node, &args.target)?;
    let named: Vec<_> = args.keys.iter().map(|key| catalogue::find(key)).collect::<Result<_, _>>()?;
    let wanted = if named.is_empty() { catalogue::all() } else { &named };
    let settings = Settings { host: &workspace.host, node: &node };
    let mut values = Vec::new();
    for target in &targets {
        for setting in wanted {
            let holder = target.holder_of(&node, setting);
            ensure!(
                holder.is_some() || named.is_empty(),
                "{target} has no {}. Name a port, or `all`.",
                setting.key
            );
            values.extend(holder.map(|holder| (settings.get(&holder, &setting.key), holder, &setting.key)));
        }
    }
    let rows = values.iter().map(|(value, target, key)| {
        let value =
            value.as_ref().map_or_else(|reason| format!("{} ({reason})", reason.word()), ToString::to_string);
        [target.to_string(), (*key).clone(), value]
    });
    let objects = values.iter().map(|(value, target, key)| {
        json!({ "target": target.to_string(), "pci": target.pci(), "key": key, "value": value.as_ref().ok(), "unknown": value.as_ref().err() })
    });
    Ok(Report::new(
        table::render(&["target", "key", "value"], rows),
        json!({ "settings": objects.collect::<Vec<_>>() }),
    ))
}

pub fn catalogue() -> Report {
    let paragraphs = catalogue::all().iter().map(|s| {
        format!("{}  ({}; takes effect: {}; {} risk)\n    {}", s.key, s.values, s.activation, s.risk, s.help)
    });
    let objects = catalogue::all().iter().map(|s| {
        json!({ "key": s.key, "scope": s.scope, "values": s.values.to_string(), "activation": s.activation, "risk": s.risk, "help": s.help })
    });
    Report::new(join(paragraphs, "\n"), json!({ "catalogue": objects.collect::<Vec<_>>() }))
}
