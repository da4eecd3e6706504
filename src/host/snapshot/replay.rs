//! A machine that answers from a snapshot. Its clock stands still, but for the one wait that was recorded.

use std::{
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use jiff::Timestamp;

use super::{Answer, Question, Snapshot};
use crate::host::{
    Edit, Machine, Origin, ethtool, netlink,
    probe::Probe,
    tools::{Call, Finished, Tool},
};

pub struct Replay {
    snapshot: Snapshot,
    path: PathBuf,
    has_waited: AtomicBool,
}

impl Replay {
    pub fn new(snapshot: Snapshot, path: &Path) -> Self {
        Self { snapshot, path: path.into(), has_waited: false.into() }
    }

    fn answer(&self, question: &Question) -> io::Result<&Answer> {
        let missing = || io::Error::new(io::ErrorKind::NotFound, "not in the snapshot");
        let answers = self.snapshot.answers.get(question).ok_or_else(missing)?;
        Ok(answers
            .later
            .as_ref()
            .filter(|_| self.has_waited.load(Ordering::Relaxed))
            .unwrap_or(&answers.first))
    }

    fn data(&self, question: &Question) -> io::Result<Vec<u8>> {
        match self.answer(question)? {
            Answer::Data(bytes) => Ok(bytes.0.clone()),
            other => Err(other.to_error()),
        }
    }

    fn text(&self, question: &Question) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.data(question)?).into_owned())
    }
}

impl Machine for Replay {
    fn origin(&self) -> Origin {
        Origin::Snapshot(self.path.clone())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.data(&Question::Read(path.into()))
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        match self.answer(&Question::List(path.into()))? {
            Answer::Names(names) => Ok(names.clone()),
            other => Err(other.to_error()),
        }
    }

    fn resolve(&self, path: &str) -> io::Result<String> {
        self.text(&Question::Resolve(path.into()))
    }

    fn edit(&self, _: &str, _: Edit) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn netlink(&self, request: &netlink::Request) -> io::Result<Vec<Vec<u8>>> {
        match self.answer(&Question::Netlink(request.clone()))? {
            Answer::Messages(replies) => Ok(replies.iter().map(|reply| reply.0.clone()).collect()),
            other => Err(other.to_error()),
        }
    }

    fn ethtool(&self, request: &ethtool::Request) -> io::Result<Vec<u8>> {
        // Callers rely on the kernel's promise of a whole structure.
        let reply = self.data(&Question::Ethtool(request.clone()))?;
        if reply.len() == request.size { Ok(reply) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn probe(&self, probe: &Probe) -> io::Result<Vec<u8>> {
        self.data(&Question::Probe(probe.clone()))
    }

    fn tool_name(&self, tool: Tool) -> Option<String> {
        self.text(&Question::ToolName(tool)).ok()
    }

    fn run_tool(&self, call: &Call) -> io::Result<Finished> {
        match self.answer(&Question::Run(call.tool, call.args.clone()))? {
            Answer::Finished(finished) => Ok(finished.clone()),
            other => Err(other.to_error()),
        }
    }

    fn is_simulated(&self) -> bool {
        self.snapshot.header.simulated
    }

    fn pause(&self, _: Duration) {
        self.has_waited.store(true, Ordering::Relaxed);
    }

    fn is_privileged(&self) -> bool {
        self.snapshot.header.privileged
    }

    fn now(&self) -> Timestamp {
        self.snapshot.header.taken
    }

    fn monotonic(&self) -> Duration {
        if self.has_waited.load(Ordering::Relaxed) { self.snapshot.header.wait } else { Duration::ZERO }
    }
}
