//! How other processes find a run, stop it and leave notes on it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::recording;
use crate::{host::store::Store, model::reading::describe};

const LATEST: &str = "burnin.json";
const INBOX: &str = "inbox";
pub const LONGEST_NOTE: usize = 500;

#[derive(Serialize, Deserialize)]
struct Latest {
    version: u32,
    dir: PathBuf,
}

pub fn announce(store: &Store, dir: &Path) -> io::Result<()> {
    store.replace(LATEST, &serde_json::to_vec(&Latest { version: 1, dir: dir.to_owned() })?)
}

/// The folder of the burn-in that was started last on this node.
pub fn latest(store: &Store) -> anyhow::Result<Option<PathBuf>> {
    let Some(bytes) = store.read(LATEST)? else { return Ok(None) };
    let latest = serde_json::from_slice::<Latest>(&bytes).ok().filter(|latest| latest.version == 1);
    let unreadable =
        || format!("{} cannot be read. Name the recording's folder.", store.path().join(LATEST).display());
    latest.map(|latest| Some(latest.dir)).with_context(unreadable)
}

/// One JSON line of the inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Message {
    Stop { user: String },
    Note { text: String },
}

pub fn send(dir: &Path, message: &Message) -> anyhow::Result<()> {
    ensure!(
        recording::is_being_recorded(dir),
        "no burn-in is running in {}. `rdmatune burnin status` shows how it ended.",
        dir.display()
    );
    let line = serde_json::to_string(message)? + "\n";
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let sent = File::options().append(true).custom_flags(flags).open(dir.join(INBOX));
    sent.and_then(|mut file| file.write_all(line.as_bytes())).map_err(|error| {
        anyhow!(
            "cannot reach the burn-in in {}: {}. Run as the user who started it.",
            dir.display(),
            describe(&error)
        )
    })
}

pub struct Inbox {
    file: BufReader<File>,
    line: Vec<u8>,
}

impl Inbox {
    pub fn create(dir: &Path) -> anyhow::Result<Self> {
        let path = dir.join(INBOX);
        let file = File::options().read(true).append(true).create_new(true).mode(0o600).open(&path);
        let file = file.map_err(|e| {
            anyhow!("cannot make {}: {}. Give --out a new folder.", path.display(), describe(&e))
        })?;
        Ok(Self { file: BufReader::new(file), line: Vec::new() })
    }

    /// The next message, if a whole one has come.
    pub fn take(&mut self) -> Option<Message> {
        const LONGEST_LINE: u64 = 8192;
        (&mut self.file).take(LONGEST_LINE).read_until(b'\n', &mut self.line).ok()?;
        let is_whole = self.line.ends_with(b"\n") || self.line.len() as u64 >= LONGEST_LINE;
        serde_json::from_slice(&is_whole.then(|| std::mem::take(&mut self.line))?).ok()
    }
}
