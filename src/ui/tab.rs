//! The tabs. Each keeps its number for good, so that habits and runbooks do too.

use super::action::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tab {
    Overview,
    Topology,
    Firmware,
    Qos,
    Live,
    Bench,
    BurnIn,
    Plan,
    Wizard,
    Mesh,
}

impl Tab {
    pub const ALL: [Self; 10] = [
        Self::Overview,
        Self::Topology,
        Self::Firmware,
        Self::Qos,
        Self::Live,
        Self::Bench,
        Self::BurnIn,
        Self::Plan,
        Self::Wizard,
        Self::Mesh,
    ];

    /// Those in the tab line. The others are jobs of their own, with a letter for a key.
    pub const NUMBERED: usize = 8;

    /// The action that opens it, whose label is its name.
    pub fn action(self) -> Action {
        match self {
            Self::Overview => Action::Overview,
            Self::Topology => Action::Topology,
            Self::Firmware => Action::Firmware,
            Self::Qos => Action::Qos,
            Self::Live => Action::Live,
            Self::BurnIn => Action::BurnIn,
            Self::Bench => Action::Bench,
            Self::Plan => Action::Plan,
            Self::Wizard => Action::Wizard,
            Self::Mesh => Action::Mesh,
        }
    }

    pub fn opened_by(action: Action) -> Option<Self> {
        Self::ALL.into_iter().find(|tab| tab.action() == action)
    }

    pub fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::NUMBERED]
    }

    pub fn previous(self) -> Self {
        Self::ALL[(self as usize + Self::NUMBERED - 1) % Self::NUMBERED]
    }
}
