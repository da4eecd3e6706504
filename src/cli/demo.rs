//! `demo`: the simulated nodes.

use serde_json::json;

use super::{output::Report, table};
use crate::{
    change::lock::WriterLock,
    demo::{Description, NODES},
    host::Origin,
    worker::workspace::Setup,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the nodes that --demo=NAME opens
    List,
    /// Forget every change made to the simulated nodes, or to the one that --demo names
    Reset,
}

pub fn run(setup: Setup, command: &Command) -> anyhow::Result<Report> {
    let names = match &setup.origin {
        Origin::Demo(name) if matches!(command, Command::Reset) => vec![name.clone()],
        _ => NODES.iter().map(|(name, _)| (*name).to_owned()).collect(),
    };
    let nodes = names.iter().map(|name| Ok([name.clone(), Description::named(name)?.about]));
    let nodes: Vec<_> = nodes.collect::<anyhow::Result<_>>()?;
    if let Command::List = command {
        let objects: Vec<_> =
            nodes.iter().map(|[name, about]| json!({ "name": name, "about": about })).collect();
        return Ok(Report::new(table::render(&["name", "node"], nodes), json!({ "nodes": objects })));
    }
    let mut setup = setup;
    for name in &names {
        setup.origin = Origin::Demo(name.clone());
        let store = setup.store()?;
        let _no_timer_runs = WriterLock::acquire(&store, "demo reset")?;
        std::fs::remove_dir_all(store.path())?;
    }
    Ok(Report::new(format!("Reset: {}.", names.join(", ")), json!({ "reset": names })))
}
