//! The user's time zone.

use jiff::tz::TimeZone;

/// jiff's own search first lists every zone that is installed, which delays the first frame.
pub fn local() -> TimeZone {
    let file = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime").ok()).flatten();
    file.and_then(|rules| TimeZone::tzif("Local", &rules).ok()).unwrap_or_else(TimeZone::system)
}
