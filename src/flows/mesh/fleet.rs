//! The hosts, each behind a child process of ours.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, BufReader, Read, Write},
    os::unix::process::CommandExt,
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};

use super::{
    Request,
    protocol::{self, Order, Reply},
};
use crate::model::{
    reading::describe,
    text::{join, printable},
};

/// How long a child gets to end by itself, and then to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(3);
const KEPT_OF_ERRORS: usize = 1024;

/// A host's number, and its reply or the reason why there will be no more.
pub type Heard = (usize, Result<Reply, String>);

pub trait Fleet {
    fn connect(&mut self, host: usize);
    fn send(&mut self, host: usize, order: &Order);
    fn receive(&mut self, wait: Duration) -> Option<Heard>;
    fn dismiss(&mut self, host: usize);
}

pub struct Processes {
    request: Request,
    read_only: bool,
    /// Closing one ends its host's side.
    inputs: BTreeMap<usize, ChildStdin>,
    children: Vec<Child>,
    failed: VecDeque<Heard>,
    sender: SyncSender<Heard>,
    receiver: Receiver<Heard>,
}

impl Processes {
    pub fn new(request: &Request, read_only: bool) -> Self {
        // Three pipes for each host.
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let needed = Some(3 * request.hosts.len() as u64 + 256);
        if current.is_some() && current < needed {
            setrlimit(Resource::Nofile, Rlimit { current: needed.min(maximum.or(needed)), maximum }).ok();
        }
        let (sender, receiver) = mpsc::sync_channel(256);
        let (inputs, children, failed) = Default::default();
        Self { request: request.clone(), read_only, inputs, children, failed, sender, receiver }
    }

    fn start(&mut self, host: usize) -> io::Result<()> {
        let words =
            self.request.via.command(&self.request.hosts[host], &self.request.program, self.read_only);
        let mut command = Command::new(&words[0]);
        // In a group of its own, Ctrl-C reaches only us, and we end the run in order.
        command
            .args(&words[1..])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        self.children.push(child);
        let (Some(input), Some(output), Some(errors)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        // A host that stops reading must not stop the others.
        rustix::io::ioctl_fionbio(&input, true)?;
        let (sender, (tell, told)) = (self.sender.clone(), mpsc::channel());
        thread::Builder::new().spawn(move || tell.send(last_words(errors)))?;
        thread::Builder::new().spawn(move || {
            protocol::messages(BufReader::new(output))
                .try_for_each(|reply| sender.send((host, Ok(reply))).ok())?;
            let words = told.recv_timeout(GRACE).ok().filter(|words| !words.is_empty());
            sender.send((host, Err(words.unwrap_or("the connection ended without a word".into())))).ok()
        })?;
        self.inputs.insert(host, input);
        Ok(())
    }
}

fn last_words(mut errors: impl Read) -> String {
    let (mut kept, mut bytes) = (Vec::new(), [0; 512]);
    while let Ok(length @ 1..) = errors.read(&mut bytes) {
        kept.extend(&bytes[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_OF_ERRORS));
    }
    let text = printable(&String::from_utf8_lossy(&kept));
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    join(&lines[lines.len().saturating_sub(3)..], " ")
}

impl Fleet for Processes {
    fn connect(&mut self, host: usize) {
        if let Err(error) = self.start(host) {
            let why = format!("cannot start {}: {}", self.request.via, describe(&error));
            self.failed.push_back((host, Err(why)));
        }
    }

    fn send(&mut self, host: usize, order: &Order) {
        let written = self.inputs.get_mut(&host).map(|input| input.write_all(&protocol::line(order)));
        // A closed pipe is reported by the reader, which knows why.
        if written
            .is_some_and(|written| written.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock))
        {
            self.dismiss(host);
            self.failed.push_back((host, Err("it has stopped reading".into())));
        }
    }

    fn receive(&mut self, wait: Duration) -> Option<Heard> {
        self.failed.pop_front().or_else(|| self.receiver.recv_timeout(wait).ok())
    }

    fn dismiss(&mut self, host: usize) {
        self.inputs.remove(&host);
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.inputs.clear();
        for signal in [Signal::TERM, Signal::KILL] {
            let deadline = Instant::now() + GRACE;
            while !self.children.is_empty() && Instant::now() < deadline {
                self.receiver.recv_timeout(Duration::from_millis(10)).ok();
                self.children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
            }
            for child in &mut self.children {
                // A template may run the host's side on this machine, and a vendor tool is never killed.
                if signal == Signal::KILL {
                    child.kill().ok()
                } else {
                    kill_process_group(Pid::from_child(child), signal).ok()
                };
            }
        }
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}
