//! "Lossless RoCE on priority N" as the settings that it takes.

use anyhow::bail;

use super::text;
use crate::{
    change::{plan::Wish, setting::Value, target::Target},
    host::Host,
    model::dcqcn::parameters::Point,
    node::{
        port::Port,
        qos::{DscpMap, GlobalPause, Priorities, Qos, congestion, dcb::Field, marking},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lossless {
    pub priority: u8,
    pub dscp: u8,
}

/// What it takes on a node, and the ports that cannot have it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recipe {
    pub wishes: Vec<Wish>,
    pub left_out: Vec<String>,
}

impl Lossless {
    /// With the DSCP that the default map sends there: 26 for priority 3.
    pub fn on(priority: u8) -> Self {
        Self { priority, dscp: priority * 8 + 2 }
    }

    /// Other lossless priorities and DSCP entries stay as they are, since storage may rely on them.
    pub fn wishes(self, qos: &Qos) -> Vec<Wish> {
        let wish = |key: &str, to| Wish::new(Target::Port(qos.port.clone()), key, to);
        let now = qos.dscp_map().unwrap_or(DscpMap::NONE);
        let mut map = DscpMap(std::array::from_fn(|dscp| now.0[dscp].or(Some(dscp as u8 >> 3))));
        map.0[usize::from(self.dscp & 63)] = Some(self.priority);
        let mut wishes = Vec::new();
        if qos.setting(Field::Dcbx.key()).is_ok_and(|owner| owner == "firmware") {
            wishes.push(wish(Field::Dcbx.key(), text("host")));
        }
        wishes.push(wish(Field::Trust.key(), text("dscp")));
        if map != if now.is_empty() { DscpMap::standard() } else { now } {
            wishes.push(wish(Field::DscpMap.key(), text(map)));
        }
        wishes.extend(qos.pause.is_ok().then(|| wish(GlobalPause::KEY, text("off"))));
        wishes.push(wish(Field::Pfc.key(), text(qos.pfc().unwrap_or_default().with(self.priority))));
        // The ECN bits of a ToS make no difference, so one with the right DSCP is left alone.
        let tos = |now: Option<u8>| {
            Value::Number(
                now.filter(|tos| tos >> 2 == self.dscp).unwrap_or(marking::tos_of(self.dscp)).into(),
            )
        };
        wishes.extend(qos.default_tos.iter().map(|&now| wish(marking::TOS_KEY, tos(Some(now)))));
        wishes.extend(qos.forced_tos.iter().map(|&now| wish(marking::FORCED_KEY, tos(now))));
        wishes.extend(ecn_on(qos, self.priority));
        wishes
    }

    pub fn for_ports(self, host: &Host, ports: &[&Port]) -> anyhow::Result<Recipe> {
        let mut recipe = Recipe::default();
        for port in ports {
            let cables = Qos::read(host, port).and_then(|cables| {
                let lossless = cables.iter().try_fold(0, |all, cable| Ok(all | cable.pfc()?.0))?;
                Ok((cables, Priorities(lossless)))
            });
            let (cables, lossless) = match cables {
                Ok(found) => found,
                Err(reason) => {
                    recipe.left_out.push(format!("{} is left out: {reason}", port.id));
                    continue;
                }
            };
            if let Err(reason) = cables[0].tos() {
                recipe.left_out.push(format!("The ToS of {} is left out: {reason}", port.id));
            }
            // A bond's members all get what any of them needs.
            let mut wishes: Vec<Wish> = Vec::new();
            for mut wish in cables.iter().flat_map(|cable| self.wishes(cable)) {
                if wish.key == Field::Pfc.key() {
                    wish.to = text(lossless.with(self.priority));
                }
                if !wishes.iter().any(|known| known.same_setting(&wish)) {
                    wishes.push(wish);
                }
            }
            recipe.wishes.extend(wishes);
        }
        if recipe.wishes.is_empty() {
            let why =
                recipe.left_out.first().map_or("No port has the role compute or storage", String::as_str);
            bail!("there is no port to make lossless. {}.", why.trim_end_matches('.'));
        }
        Ok(recipe)
    }
}

/// Switches ECN on for one priority, at each end where it is known to be off.
pub fn ecn_on(qos: &Qos, priority: u8) -> Vec<Wish> {
    let ends = [Point::Reaction, Point::Notification].into_iter().zip(&qos.ecn);
    let off = ends.filter_map(|(point, on)| Some((point, *on.as_ref().ok().filter(|on| !on.has(priority))?)));
    off.map(|(point, on)| {
        Wish::new(Target::Port(qos.port.clone()), congestion::ecn_key(point), text(on.with(priority)))
    })
    .collect()
}
