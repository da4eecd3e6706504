//! The user's own command in a burn-in. It runs under a child process, which ends it when the
//! recorder dies: nothing would watch the temperatures then.

use std::{
    fs::File,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use serde::{Deserialize, Serialize};

use crate::{
    bench::spec::Token,
    flows::burnin::record::LegResult,
    worker::{isolated::Task, workspace::Workspace},
};

const OUTPUT: &str = "command.log";
/// Sampling waits for this, and it must not make a gap.
const GRACE: Duration = Duration::from_secs(3);
const GLANCE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct UserCommand {
    pub words: Vec<String>,
    /// The recording's folder, which takes its output.
    pub dir: PathBuf,
}

impl UserCommand {
    fn start(&self) -> anyhow::Result<Child> {
        let (program, arguments) = self.words.split_first().context("no command is given")?;
        let log = self.dir.join(OUTPUT);
        let output = File::create_new(&log).with_context(|| format!("cannot make {}", log.display()))?;
        Command::new(program)
            .args(arguments)
            .env_remove(Token::VARIABLE)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            // A group of its own, so that what it has started can be ended too.
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {program}"))
    }
}

impl Task for UserCommand {
    const NAME: &str = "command";
    const DETACHED: bool = false;
    type Event = LegResult;

    fn run(self, _: &Workspace, stop: &AtomicBool, emit: &mut dyn FnMut(LegResult)) -> anyhow::Result<()> {
        let mut child = self.start()?;
        let result = loop {
            match child.try_wait()? {
                Some(status) if status.success() => break LegResult::Done,
                Some(status) => {
                    break LegResult::Failed(format!("{} ended with {status}; see {OUTPUT}", self.words[0]));
                }
                None if stop.load(Ordering::Relaxed) => {
                    break LegResult::NotRun("it was cancelled from outside".into());
                }
                None => thread::sleep(GLANCE),
            }
        };
        end_group(&mut child);
        emit(result);
        Ok(())
    }
}

/// A launcher may end before its ranks do, so the whole group is waited for.
fn end_group(leader: &mut Child) {
    let (group, asked) = (Pid::from_child(leader), Instant::now());
    kill_process_group(group, Signal::TERM).ok();
    while leader.try_wait().is_ok() && test_kill_process_group(group).is_ok() {
        if asked.elapsed() > GRACE {
            kill_process_group(group, Signal::KILL).ok();
            return;
        }
        thread::sleep(GLANCE);
    }
}
