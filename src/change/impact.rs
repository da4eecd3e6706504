//! Whom a plan disturbs, in sentences for the preview.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    plan::{Plan, Settings},
    setting::{Activation, Undo},
};
use crate::{
    model::text::{count, fold_names, join},
    node::{login, netdev, port::Port, users},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Danger,
    Warning,
    Info,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    pub level: Level,
    pub text: String,
}

fn note(level: Level, text: impl Into<String>) -> Note {
    Note { level, text: text.into() }
}

/// The gravest first.
pub fn assess(settings: Settings, plan: &Plan) -> Vec<Note> {
    if plan.steps.is_empty() {
        return Vec::new();
    }
    let flapping = plan.steps.iter().filter(|step| step.activation >= Activation::LinkFlap);
    let mut hit: Vec<&Port> = Vec::new();
    for port in flapping.filter_map(|step| settings.at(&step.target).port().ok()) {
        if !hit.contains(&port) {
            hit.push(port);
        }
    }
    let mut notes = Vec::new();
    if !hit.is_empty() {
        notes.push(note(Level::Warning, format!("Traffic on {} may stop for a few seconds.", names(&hit))));
        notes.extend(holders(settings, &hit));
        notes.extend(neighbours(settings, &hit));
        notes.extend(own_login(settings, &hit));
    }
    for step in &plan.steps {
        if let Undo::Partial(loss) | Undo::Impossible(loss) = &step.undo {
            notes
                .push(note(Level::Warning, format!("Undoing {} is {}: {loss}.", step.key, step.undo.word())));
        }
        notes.extend(step.notes.iter().map(|text| note(Level::Info, text)));
    }
    if plan.undoes.is_none() {
        notes.push(note(Level::Info, "A reboot loses these values."));
    }
    let mut seen = BTreeSet::new();
    notes.retain(|note| seen.insert(note.text.clone()));
    notes.sort_by_key(|note| note.level);
    notes
}

fn names(ports: &[&Port]) -> String {
    fold_names(&ports.iter().map(|port| port.id.to_string()).collect::<Vec<_>>())
}

/// The processes and kernel modules with queue pairs on these ports.
fn holders(settings: Settings, ports: &[&Port]) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut ports_by_user = BTreeMap::<String, Vec<&Port>>::new();
    for &port in ports {
        match users::read(settings.host, &port.id) {
            Ok(users) => {
                for user in users {
                    ports_by_user.entry(user.to_string()).or_default().push(port);
                }
            }
            Err(reason) => {
                notes.push(note(Level::Warning, format!("Who holds queue pairs is unknown ({reason}).")))
            }
        }
    }
    for (user, ports) in &ports_by_user {
        notes.push(note(
            Level::Warning,
            format!("It hits {user}, which holds queue pairs on {}.", names(ports)),
        ));
    }
    if notes.is_empty() {
        notes.push(note(Level::Info, "Nothing holds queue pairs there now."));
    }
    notes
}

/// What shares these ports' wires: stacked netdevs and virtual functions.
fn neighbours(settings: Settings, ports: &[&Port]) -> Option<Note> {
    let netdevs = ports.iter().filter_map(|port| port.netdev.as_deref().ok());
    let stacked =
        netdevs.flat_map(|name| [netdev::above(settings.host, name), netdev::below(settings.host, name)]);
    let mut others: Vec<String> = stacked.flatten().collect::<BTreeSet<_>>().into_iter().collect();
    let parents = settings.node.pci.functions.values().filter_map(|function| function.physical);
    let virtual_functions =
        parents.filter(|&parent| ports.iter().any(|port| port.id.pci == Some(parent))).count();
    others.extend((virtual_functions > 0).then(|| count(virtual_functions, "virtual function")));
    (!others.is_empty()).then(|| note(Level::Warning, format!("It also hits {}.", join(others, ", "))))
}

fn own_login(settings: Settings, ports: &[&Port]) -> Vec<Note> {
    let is_hit = |name: &String| ports.iter().any(|port| port.netdev.as_ref() == Ok(name));
    let judge = |route: login::Route| {
        let through = join(&route.netdevs, " on ");
        if route.netdevs.iter().any(is_hit) {
            note(
                Level::Danger,
                format!("Your login from {} runs through {through}, and may be cut off.", route.client),
            )
        } else {
            note(Level::Info, format!("Your login, through {through}, is not affected."))
        }
    };
    match login::routes(settings.host) {
        Ok(routes) if routes.is_empty() => vec![note(Level::Info, "This terminal is not on an ssh login.")],
        Ok(routes) => routes.into_iter().map(judge).collect(),
        Err(_) => vec![note(Level::Warning, "Whether your own login runs through there is unknown.")],
    }
}
