//! A machine that passes every question on, and writes the answers down.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;

use super::{Answer, Answers, FORMAT, Header, Question, Snapshot, VERSION, answer::Bytes};
use crate::host::{
    Edit, Host, Machine, Origin, ethtool, netlink,
    probe::Probe,
    tools::{Call, Finished, Tool},
};

pub struct Recorder {
    machine: Arc<dyn Machine>,
    /// Whether vendor tools may run.
    tools: bool,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    answers: BTreeMap<Question, Answers>,
    /// Set by the first pause, which is the check's wait.
    wait: Option<Duration>,
    asked_again: BTreeSet<Question>,
}

impl Recorder {
    /// The recorder, and a door that leads through it. That door remembers no tool's answer.
    pub fn around(host: &Host, tools: bool) -> (Arc<Self>, Host) {
        let recorder = Arc::new(Self { machine: host.machine.clone(), tools, notes: Mutex::default() });
        (recorder.clone(), Host::new(recorder, host.read_only))
    }

    pub fn finish(&self) -> Snapshot {
        let notes = std::mem::take(&mut *self.notes());
        let header = Header {
            format: FORMAT.into(),
            version: VERSION,
            taken: self.now(),
            simulated: self.is_simulated(),
            redacted: false,
            privileged: self.is_privileged(),
            wait: notes.wait.unwrap_or_default(),
        };
        Snapshot { header, answers: notes.answers }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the last answer before the wait, and the first after it.
    fn note<T>(
        &self,
        question: Question,
        result: io::Result<T>,
        keep: impl Fn(&T) -> Answer,
    ) -> io::Result<T> {
        let answer = result.as_ref().map_or_else(Answer::of_error, keep);
        let Notes { answers, wait, asked_again } = &mut *self.notes();
        if wait.is_none() || asked_again.insert(question.clone()) {
            match answers.get_mut(&question).filter(|_| wait.is_some()) {
                Some(known) => known.later = (known.first != answer).then_some(answer),
                None => drop(answers.insert(question, Answers { first: answer, later: None })),
            }
        }
        result
    }
}

/// A process's environment can hold passwords, and its map the names of its owner's files.
fn fit_to_keep(path: &str, content: &[u8]) -> Vec<u8> {
    match path.strip_prefix("/proc/").and_then(|rest| rest.split_once('/')) {
        Some((_, "environ" | "cmdline")) => Vec::new(),
        Some((_, "maps")) => {
            let text = String::from_utf8_lossy(content);
            text.lines().find(|line| line.contains("/uverbs")).unwrap_or_default().into()
        }
        _ => content.to_vec(),
    }
}

fn data(bytes: &[u8]) -> Answer {
    Answer::Data(Bytes(bytes.to_vec()))
}

impl Machine for Recorder {
    fn origin(&self) -> Origin {
        self.machine.origin()
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.note(Question::Read(path.into()), self.machine.read(path), |bytes| {
            data(&fit_to_keep(path, bytes))
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.note(Question::List(path.into()), self.machine.list(path), |names| Answer::Names(names.clone()))
    }

    fn resolve(&self, path: &str) -> io::Result<String> {
        self.note(Question::Resolve(path.into()), self.machine.resolve(path), |target| {
            data(target.as_bytes())
        })
    }

    fn edit(&self, path: &str, edit: Edit) -> io::Result<()> {
        self.machine.edit(path, edit)
    }

    fn netlink(&self, request: &netlink::Request) -> io::Result<Vec<Vec<u8>>> {
        self.note(Question::Netlink(request.clone()), self.machine.netlink(request), |replies| {
            Answer::Messages(replies.iter().cloned().map(Bytes).collect())
        })
    }

    fn ethtool(&self, request: &ethtool::Request) -> io::Result<Vec<u8>> {
        self.note(Question::Ethtool(request.clone()), self.machine.ethtool(request), |bytes| data(bytes))
    }

    fn probe(&self, probe: &Probe) -> io::Result<Vec<u8>> {
        self.note(Question::Probe(probe.clone()), self.machine.probe(probe), |bytes| data(bytes))
    }

    fn tool_name(&self, tool: Tool) -> Option<String> {
        let name = self.machine.tool_name(tool).ok_or(io::ErrorKind::NotFound.into());
        self.note(Question::ToolName(tool), name, |name| data(name.as_bytes())).ok()
    }

    fn run_tool(&self, call: &Call) -> io::Result<Finished> {
        let question = Question::Run(call.tool, call.args.clone());
        let skipped =
            || Err(io::Error::new(io::ErrorKind::Unsupported, "the snapshot was taken with --no-tools"));
        let result =
            if self.tools || !call.tool.is_vendors() { self.machine.run_tool(call) } else { skipped() };
        self.note(question, result, |finished| Answer::Finished(finished.clone()))
    }

    fn is_simulated(&self) -> bool {
        self.machine.is_simulated()
    }

    fn pause(&self, time: Duration) {
        self.machine.pause(time);
        self.notes().wait.get_or_insert(time);
    }

    fn is_privileged(&self) -> bool {
        self.machine.is_privileged()
    }

    fn now(&self) -> Timestamp {
        self.machine.now()
    }

    fn monotonic(&self) -> Duration {
        self.machine.monotonic()
    }
}
