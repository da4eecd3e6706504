//! The one table of actions. Key dispatch, the key bar and help all read it.

use super::tab::Tab;

pub struct About {
    /// As keymap files spell it.
    pub name: &'static str,
    /// Where its keys are listened for; everywhere if empty.
    pub tabs: &'static [Tab],
    pub label: &'static str,
    pub in_key_bar: bool,
    pub help: &'static str,
}

macro_rules! actions {
    ($($action:ident $name:literal [$($tab:ident),*] $label:literal $bar:literal $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Action { $($action),* }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$action),*];

            pub fn about(self) -> About {
                match self {
                    $(Self::$action => {
                        About { name: $name, tabs: &[$(Tab::$tab),*], label: $label, in_key_bar: $bar, help: $help }
                    })*
                }
            }
        }
    };
}

// In the order of the key bar, which drops entries from the end when it is full.
actions! {
    // action    name            tabs     label       key bar, then help
    Confirm      "confirm"       []       "confirm"   true  "Keep the change whose rollback timer is running";
    RollBack     "roll-back"     [Plan]   "roll back" true  "Preview the undo of the selected entry";
    Apply        "apply"         [Plan]   "apply"     true  "Apply the plan, after asking";
    Cancel       "cancel"        []       "cancel"    true  "Stop the running benchmark";
    Demo         "demo"          []       "demo"      true  "Open a simulated node";
    Up           "up"            []       "move"      true  "Move up";
    Down         "down"          []       "move"      true  "Move down";
    Open         "open"          []       "edit"      true  "Edit or open what is selected";
    Unstage      "unstage"       [Plan]   "drop"      true  "Take the selected change out of the plan";
    Timer        "timer"         [Plan]   "timer"     true  "Set the rollback timer";
    EditMtu      "edit-mtu"      []       "MTU"       true  "Stage an MTU for the selected port, or for all";
    Benchmark    "benchmark"     []       "benchmark" true  "Run the benchmark on the selected port";
    PreviousPort "previous-port" []       "port"      true  "Select the previous port";
    NextPort     "next-port"     []       "port"      true  "Select the next port";
    PageUp       "page-up"       []       "page"      false "Move up a page";
    PageDown     "page-down"     []       "page"      false "Move down a page";
    Overview     "overview"      []       "Overview"  false "Go to the Overview tab";
    Topology     "topology"      []       "Topology"  false "Go to the Topology tab";
    Live         "live"          []       "Live"      false "Go to the Live tab";
    Bench        "bench"         []       "Bench"     false "Go to the Bench tab";
    Plan         "plan"          []       "Plan"      false "Go to the Plan tab";
    NextTab      "next-tab"      []       "tab"       false "Go to the next tab";
    PreviousTab  "previous-tab"  []       "tab"       false "Go to the previous tab";
    Redraw       "redraw"        []       "redraw"    false "Draw the screen afresh";
    Suspend      "suspend"       []       "suspend"   false "Go to the shell; `fg` comes back";
    Help         "help"          []       "help"      false "List the keys";
    Quit         "quit"          []       "quit"      false "Leave; a rollback timer runs on";
}

impl Action {
    pub fn is_heard_on(self, tab: Tab) -> bool {
        let tabs = self.about().tabs;
        tabs.is_empty() || tabs.contains(&tab)
    }

    /// How far it moves a cursor in a list.
    pub fn movement(self) -> Option<isize> {
        match self {
            Self::Up => Some(-1),
            Self::Down => Some(1),
            Self::PageUp => Some(-10),
            Self::PageDown => Some(10),
            _ => None,
        }
    }
}

/// A cursor moved within a list of `length` items.
pub fn moved(cursor: usize, by: isize, length: usize) -> usize {
    let last = length.saturating_sub(1);
    cursor.min(last).saturating_add_signed(by).min(last)
}
