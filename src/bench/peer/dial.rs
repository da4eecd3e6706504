//! Reaching the other end: a thread of this process, the user's ssh, or a listener.

use std::{
    io::{self, BufRead, BufReader, Read},
    net::{TcpStream, ToSocketAddrs},
    os::unix::net::UnixStream,
    process::{Command, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail};

use super::{
    channel::{Channel, SILENCE, Stream, TICK},
    protocol::{Lost, Message},
    server::{Client, Server},
};
use crate::{
    bench::spec::{Peer, Spec, Token},
    host::Host,
    model::{
        reading::describe,
        text::{printable, shell_word},
    },
};

/// Names rdmatune on the peer, where it is not on the `PATH` of an ssh login.
pub const PROGRAM_VARIABLE: &str = "RDMATUNE_PEER_PROGRAM";
/// A login may go through a jump host and a directory service.
const LOGIN_TIME: Duration = Duration::from_secs(45);
/// Registering gigabytes, or starting CUDA, takes a while.
pub const SETUP_TIME: Duration = Duration::from_mins(2);

pub struct Link {
    pub channel: Channel,
    peer: Peer,
    /// The last line that ssh printed as an error.
    complaint: Arc<Mutex<String>>,
}

impl Link {
    /// Dials the peer, unless a stream to it is `given`. `None` if it was stopped first.
    pub fn open(
        host: &Host,
        spec: &Spec,
        given: Option<Stream>,
        is_stopped: &dyn Fn() -> bool,
    ) -> anyhow::Result<Option<Self>> {
        let complaint = Arc::default();
        let (stream, token) = match (given, &spec.peer) {
            (Some(stream), _) => (stream, Token::default()),
            (None, Peer::Loopback | Peer::Port(_)) => (in_process(host)?, Token::default()),
            (None, Peer::Ssh(name)) => (over_ssh(name, spec, Arc::clone(&complaint))?, Token::default()),
            (None, Peer::Listener { address, token }) => match connect(address, is_stopped)? {
                Some(socket) => (socket.try_into()?, token.clone()),
                None => return Ok(None),
            },
        };
        let mut link = Self { channel: Channel::open(stream), peer: spec.peer.clone(), complaint };
        link.channel.send(&Message::Hello(token));
        match link.channel.next(LOGIN_TIME, is_stopped) {
            Ok(None) => Ok(None),
            Ok(Some(Message::Welcome)) => Ok(Some(link)),
            Ok(Some(other)) => bail!(link.account(Ok(other))),
            Err(lost) => bail!(link.explain_refusal(&lost)),
        }
    }

    fn explain_refusal(&self, lost: &Lost) -> String {
        let peer = &self.peer;
        match (lost, peer) {
            (Lost::Closed, Peer::Ssh(_)) => {
                // ssh's last words come through another pipe.
                thread::sleep(Duration::from_millis(200));
                let complaint = self.complaint.lock().map(|line| line.clone()).unwrap_or_default();
                format!(
                    "ssh could not start rdmatune on {peer}: {}. `ssh {peer} rdmatune --version` must work \
                     without a password; set {PROGRAM_VARIABLE} if it lies elsewhere there.",
                    if complaint.is_empty() {
                        "it ended without a word"
                    } else {
                        complaint.trim_end_matches('.')
                    }
                )
            }
            (Lost::Version(_), _) => {
                format!("{peer} {lost}. Run the same release of rdmatune on both nodes.")
            }
            (Lost::Silent, _) => {
                format!("{peer} does not answer. Check that `rdmatune serve` can run there.")
            }
            _ => format!("{peer} {lost}. Check that it is `rdmatune serve` that answers there."),
        }
    }

    /// What to tell the user of a message that was not the expected one, or of a loss.
    pub fn account(&self, heard: Result<Message, Lost>) -> String {
        let peer = &self.peer;
        match heard {
            Ok(Message::Problem(problem)) if peer.is_remote() => format!("on {peer}: {problem}"),
            Ok(Message::Problem(problem)) => problem,
            Err(Lost::Closed) => format!(
                "the peer {peer} closed the connection: its process was killed, or has crashed. Start it again."
            ),
            Err(Lost::Silent) => format!(
                "the peer {peer} has gone silent: its node, its process or the network to it is down."
            ),
            Ok(_) | Err(_) => {
                format!("the peer {peer} {}. Run the same release on both nodes.", Lost::Garbage)
            }
        }
    }
}

fn in_process(host: &Host) -> io::Result<Stream> {
    let (ours, theirs) = UnixStream::pair()?;
    let (server, theirs) = (Server::new(host.clone(), None), Stream::try_from(theirs)?);
    let serving = thread::spawn(move || drop(server.serve(theirs, &Client::Own, &|| false)));
    let stream = Stream::try_from(ours)?;
    let hang_up = Box::new(move || {
        (stream.hang_up)();
        serving.join().ok();
    });
    Ok(Stream { hang_up, ..stream })
}

fn over_ssh(name: &str, spec: &Spec, complaint: Arc<Mutex<String>>) -> anyhow::Result<Stream> {
    let program = std::env::var(PROGRAM_VARIABLE).ok().filter(|path| !path.is_empty());
    let mut ssh = Command::new("ssh");
    // There is no terminal to ask for a password on.
    ssh.args(["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ClearAllForwardings=yes"]);
    if let Some(socket) = &spec.ssh_control {
        ssh.arg("-S").arg(socket);
    }
    ssh.args(["--", name, &shell_word(program.as_deref().unwrap_or("rdmatune")), "serve", "--stdio"]);
    let spawned = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| {
        anyhow!("cannot run ssh: {}. Install it, or use `serve --listen` and --connect.", describe(&error))
    })?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((output, input), errors) = pipes.context("ssh has no pipes")?;
    thread::spawn(move || {
        for line in BufReader::new(errors.take(1 << 20)).split(b'\n').map_while(Result::ok) {
            let line = printable(String::from_utf8_lossy(&line).trim());
            if let (false, Ok(mut last)) = (line.is_empty(), complaint.lock()) {
                *last = line.chars().take(300).collect();
            }
        }
    });
    // Its input is closed by now, so that it ends by itself unless the network is gone.
    let hang_up = Box::new(move || {
        let deadline = Instant::now() + Duration::from_secs(1);
        while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(TICK);
        }
        child.kill().and_then(|()| child.wait()).ok();
    });
    Ok(Stream {
        input: Box::new(input),
        output: Box::new(output),
        hang_up,
        chatter: 500,
        patience: LOGIN_TIME,
    })
}

/// In a thread, since neither a name's lookup nor a connection can be interrupted.
fn connect(address: &str, is_stopped: &dyn Fn() -> bool) -> anyhow::Result<Option<TcpStream>> {
    let (sender, connected) = mpsc::channel();
    let name = address.to_owned();
    thread::spawn(move || {
        let attempt = || {
            let failed = Err(io::ErrorKind::AddrNotAvailable.into());
            let next = |last: io::Result<_>, address| {
                last.or_else(|_| TcpStream::connect_timeout(&address, SILENCE))
            };
            name.to_socket_addrs()?
                .fold(failed, next)
                .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
        };
        sender.send(attempt()).ok();
    });
    while !is_stopped() {
        if let Ok(result) = connected.recv_timeout(TICK) {
            return result.map(Some).map_err(|error| {
                let cause = describe(&error);
                anyhow!("cannot connect to {address}: {cause}. Start `rdmatune serve --listen` there first.")
            });
        }
    }
    Ok(None)
}
