//! An ssh connection that stays open for a whole run, so that later sessions need no agent.

use std::{
    fs::DirBuilder,
    io::{Read, Write},
    os::unix::{fs::DirBuilderExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use anyhow::{Context, bail};

use crate::model::text::printable;

pub struct Tunnel {
    /// The far end runs `cat`. When we die, its input closes, and the connection ends.
    ssh: Child,
    dir: PathBuf,
}

impl Tunnel {
    /// `host` must have passed `Spec::validate`.
    pub fn open(host: &str) -> anyhow::Result<Self> {
        static OPENED: AtomicU32 = AtomicU32::new(0);
        let unique = (
            std::process::id(),
            OPENED.fetch_add(1, Ordering::Relaxed),
            jiff::Timestamp::now().subsec_nanosecond(),
        );
        // Not the login's own temporary folder, which goes with the login.
        let dir = PathBuf::from(format!("/tmp/rdmatune-ssh-{}-{}-{}", unique.0, unique.1, unique.2));
        DirBuilder::new()
            .mode(0o700)
            .create(&dir)
            .with_context(|| format!("cannot make {}", dir.display()))?;
        let options = ["BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=30", "ControlPersist=no"];
        let ssh = Command::new("ssh")
            .args(["-T", "-M", "-S"])
            .arg(dir.join("socket"))
            .args(options.into_iter().flat_map(|option| ["-o", option]))
            .args(["--", host, "cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C is for us: the load must end before its connection does.
            .process_group(0)
            .spawn()
            .inspect_err(|_| drop(std::fs::remove_dir(&dir)))
            .context("cannot start ssh. Install OpenSSH's client, or use --connect")?;
        let mut tunnel = Self { ssh, dir };
        let sent = tunnel.ssh.stdin.as_mut().is_some_and(|input| input.write_all(b"\n").is_ok());
        if !(sent && tunnel.ssh.stdout.as_mut().is_some_and(|output| output.read_exact(&mut [0]).is_ok())) {
            let mut words = String::new();
            tunnel.ssh.stderr.as_mut().map(|errors| errors.take(4096).read_to_string(&mut words));
            let last =
                printable(words.trim().lines().last().unwrap_or("it said nothing").trim_end_matches('.'));
            bail!("cannot log in to {host}: {last}. Check that `ssh {host}` works without a password.");
        }
        // Nobody reads what it says from here on, and a full pipe would stop it.
        if let Some(mut errors) = tunnel.ssh.stderr.take() {
            std::thread::spawn(move || std::io::copy(&mut errors, &mut std::io::sink()));
        }
        Ok(tunnel)
    }

    pub fn socket(&self) -> PathBuf {
        self.dir.join("socket")
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.ssh.kill().and_then(|()| self.ssh.wait()).ok();
        std::fs::remove_file(self.socket()).ok();
        std::fs::remove_dir(&self.dir).ok();
    }
}
