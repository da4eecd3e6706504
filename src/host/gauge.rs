//! A number in a file that is read again and again.

use std::{fs::File, os::unix::fs::FileExt};

use super::Host;
use crate::model::reading::Reading;

/// Keeps its file open where the machine allows it, which saves the path walk on every read.
pub struct Gauge {
    path: String,
    file: Option<File>,
}

impl Gauge {
    pub fn new(path: String) -> Self {
        Self { path, file: None }
    }

    pub fn read(&mut self, host: &Host) -> Reading<u64> {
        let kept = self.file.take().or_else(|| host.machine.keep_open(&self.path));
        let mut buffer = [0; 32];
        let length = kept.as_ref().and_then(|file| file.read_at(&mut buffer, 0).ok());
        match length.and_then(|length| std::str::from_utf8(&buffer[..length]).ok()?.trim().parse().ok()) {
            Some(value) => {
                self.file = kept;
                Ok(value)
            }
            // A device that came back has a new file, and a failure needs its reason.
            None => host.parse(&self.path),
        }
    }
}
