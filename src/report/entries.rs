//! The table of journal entries.

use jiff::tz::TimeZone;

use crate::change::ledger::Entry;

pub const HEADINGS: [&str; 5] = ["id", "time", "user", "state", "change"];
pub const STATE_COLUMN: usize = 3;

pub fn row(entry: &Entry, zone: &TimeZone) -> [String; 5] {
    let header = &entry.header;
    let purpose = header.plan.undoes.map(|id| format!("undo {id}: ")).unwrap_or_default();
    [
        entry.id.to_string(),
        header.time.to_zoned(zone.clone()).strftime("%F %R").to_string(),
        header.user.clone(),
        entry.state.to_string(),
        purpose + &header.plan.summary(),
    ]
}
