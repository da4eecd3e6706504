//! A reading is a value or a reason. Unknown is never zero.

use std::{fmt::Display, io};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

pub type Reading<T> = Result<T, Reason>;

/// Why something could not be read or written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Reason {
    pub kind: ReasonKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReasonKind {
    Unsupported,
    Denied,
    ToolMissing,
    Failed,
    Stale,
    /// Deliberately not read.
    Skipped,
}

impl Reason {
    pub fn new(kind: ReasonKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into() }
    }

    pub fn unsupported(detail: impl Into<String>) -> Self {
        Self::new(ReasonKind::Unsupported, detail)
    }

    pub fn denied(detail: impl Into<String>) -> Self {
        Self::new(ReasonKind::Denied, detail)
    }

    pub fn failed(detail: impl Into<String>) -> Self {
        Self::new(ReasonKind::Failed, detail)
    }

    pub fn from_io(subject: impl Display, error: &io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::Unsupported => ReasonKind::Unsupported,
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => ReasonKind::Denied,
            _ if Errno::from_io_error(error) == Some(Errno::PROTONOSUPPORT) => ReasonKind::Unsupported,
            _ => ReasonKind::Failed,
        };
        Self::new(kind, format!("{subject}: {}", describe(error)))
    }

    /// One word for a table cell.
    pub fn word(&self) -> &'static str {
        match self.kind {
            ReasonKind::Unsupported => "n/a",
            ReasonKind::Denied => "denied",
            ReasonKind::ToolMissing => "no tool",
            ReasonKind::Failed => "unknown",
            ReasonKind::Stale => "stale",
            ReasonKind::Skipped => "skipped",
        }
    }
}

/// The system's words for an error, without its number.
pub fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_lowercase()
}

/// A reading as a table cell: its value, or one word for its reason.
pub fn cell<T: Display>(reading: &Reading<T>) -> String {
    reading.as_ref().map_or_else(|reason| reason.word().to_owned(), ToString::to_string)
}
