//! Takes the terminal over, and gives it back on exit, error, panic and signal alike.

pub mod input;
mod painter;
#[cfg(test)]
mod tests;

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::ensure;
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use painter::Painter;
use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
};

/// The alternate screen, bracketed paste, and no wrap, so that the last cell does not scroll.
const TAKE: &str = "\x1b[?1049h\x1b[?2004h\x1b[?7l";
/// Presses and the wheel, without motion.
const MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
/// It clears first, for terminals that have no alternate screen.
const RELEASE: &str = "\x1b[m\x1b[2J\x1b[H\x1b[?1006l\x1b[?1000l\x1b[?7h\x1b[?2004l\x1b[?1049l\x1b[?25h";
/// A little under the 960 bytes a second of 9600 baud.
const SLOW_BYTES_PER_SECOND: f64 = 900.0;
/// Short, so that a key's answer never queues behind much.
pub const SLOW_SLICE: Duration = Duration::from_millis(100);

static TAKEN: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub mouse: bool,
    pub slow: bool,
    /// Columns and rows, in place of what the terminal reports.
    pub size: Option<(u16, u16)>,
}

pub struct Screen {
    line: Line,
    painter: Painter,
    /// On a slow line: when what has been written will have left.
    busy_until: Instant,
}

impl Screen {
    pub fn enter(line: Line) -> anyhow::Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "the console needs a terminal. Use `ssh -t`, or give a command such as `rdmatune show`."
        );
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            release();
            report(panic);
            // A worker thread's panic would otherwise leave the console drawing over the shell.
            std::process::exit(101);
        }));
        let screen = Self { line, painter: Painter::default(), busy_until: Instant::now() };
        screen.take()?;
        Ok(screen)
    }

    /// A serial line often reports 0x0.
    pub fn area(&self) -> Rect {
        let reported =
            || rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| (size.ws_col, size.ws_row));
        let (width, height) = self
            .line
            .size
            .or_else(reported)
            .filter(|(width, height)| *width > 0 && *height > 0)
            .unwrap_or((80, 24));
        Rect::new(0, 0, width.min(1000), height.min(500))
    }

    /// Sends what differs, and says whether all of it went. A slow line takes it in slices.
    pub fn show(&mut self, frame: &Buffer, cursor: Option<Position>) -> io::Result<bool> {
        let now = Instant::now();
        if self.line.slow && now < self.busy_until {
            return Ok(false);
        }
        let slice = (SLOW_BYTES_PER_SECOND * SLOW_SLICE.as_secs_f64()) as usize;
        let (bytes, whole) =
            self.painter.paint(frame, cursor, if self.line.slow { slice } else { usize::MAX });
        self.busy_until = now + Duration::from_secs_f64(bytes.len() as f64 / SLOW_BYTES_PER_SECOND);
        if !bytes.is_empty() {
            send(&bytes)?;
        }
        Ok(whole)
    }

    pub fn repaint(&mut self) {
        self.painter = Painter::default();
    }

    /// Returns when the shell brings us back.
    pub fn suspend(&mut self) -> io::Result<()> {
        release();
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        self.repaint();
        self.take()
    }

    fn take(&self) -> io::Result<()> {
        TAKEN.store(true, Ordering::Relaxed);
        enable_raw_mode()?;
        send(&[TAKE, if self.line.mouse { MOUSE } else { "" }].concat())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        release();
    }
}

fn send(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}

/// After a hang-up there is no terminal left to restore, so errors are dropped.
fn release() {
    if TAKEN.swap(false, Ordering::Relaxed) {
        send(RELEASE).ok();
        disable_raw_mode().ok();
    }
}
