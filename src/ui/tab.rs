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
}

impl Tab {
    pub const ALL: [Self; 8] = [
        Self::Overview,
        Self::Topology,
        Self::Firmware,
        Self::Qos,
        Self::Live,
        Self::Bench,
        Self::BurnIn,
        Self::Plan,
    ];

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
        }
    }

    pub fn opened_by(action: Action) -> Option<Self> {
        Self::ALL.into_iter().find(|tab| tab.action() == action)
    }

    pub fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }

    pub fn previous(self) -> Self {
        Self::ALL[(self as usize + Self::ALL.len() - 1) % Self::ALL.len()]
    }
}
