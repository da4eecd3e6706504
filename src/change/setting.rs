//! What a catalogue entry is made of.

use std::{fmt, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

use super::{plan::Step, target::Place};
use crate::model::reading::Reading;

/// A setting's value in its one canonical spelling, so that equal means equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Number(u64),
    Text(String),
}

impl Value {
    pub fn number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// The values that a setting can take on any device. Its driver may narrow them.
#[derive(Clone, Debug)]
pub enum Values {
    Range(RangeInclusive<u64>),
}

impl Values {
    fn parse(&self, text: &str) -> Result<Value, String> {
        match self {
            Self::Range(range) => {
                let number = text.parse().ok().filter(|number| range.contains(number));
                number.map(Value::Number).ok_or_else(|| format!("Give a whole number from {self}."))
            }
        }
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) => write!(f, "{} to {}", range.start(), range.end()),
        }
    }
}

/// What one value of a setting belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Port,
}

/// What it takes for a written value to be in force. Lightest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    Live,
    LinkFlap,
    DriverReload,
    FwReset,
    Reboot,
    PowerCycle,
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Live => "now",
            Self::LinkFlap => "link flap",
            Self::DriverReload => "driver reload",
            Self::FwReset => "firmware reset",
            Self::Reboot => "reboot",
            Self::PowerCycle => "power cycle",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Low,
    Medium,
    High,
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How well writing the old value back restores the machine. The text says what stays lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Undo {
    Exact,
    Partial(String),
    Impossible(String),
}

impl Undo {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Partial(_) => "partial",
            Self::Impossible(_) => "impossible",
        }
    }
}

/// How a setting is read and written.
pub trait Driver: Send + Sync {
    fn read(&self, at: &Place) -> Reading<Value>;

    fn write(&self, at: &Place, value: &Value) -> Reading<()>;

    /// Fits a step to its device: adds warnings, corrects its activation or undo, or refuses
    /// it with the reason and the next step.
    fn review(&self, _at: &Place, _step: &mut Step) -> Result<(), String> {
        Ok(())
    }
}

pub struct Setting {
    pub key: String,
    pub scope: Scope,
    pub values: Values,
    pub activation: Activation,
    pub risk: Risk,
    pub help: String,
    pub driver: Box<dyn Driver>,
}

impl Setting {
    pub fn parse(&self, text: &str) -> anyhow::Result<Value> {
        let text = text.trim();
        self.values
            .parse(text)
            .map_err(|advice| anyhow::anyhow!("{} cannot be `{text:.40}`. {advice}", self.key))
    }
}
