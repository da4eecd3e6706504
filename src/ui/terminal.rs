//! Takes the terminal over, and gives it back on exit, error, panic and signal alike.

use std::io::{self, BufWriter, IsTerminal, Stdout};

use anyhow::ensure;
use crossterm::{
    cursor,
    event::{DisableBracketedPaste, EnableBracketedPaste},
    execute,
    terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen},
};
use ratatui::{Frame, Terminal, TerminalOptions, Viewport, backend::CrosstermBackend, layout::Rect};

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    area: Rect,
}

impl Screen {
    pub fn enter() -> anyhow::Result<Self> {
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
        let area = size();
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let terminal = Terminal::with_options(backend, TerminalOptions { viewport: Viewport::Fixed(area) })?;
        let screen = Self { terminal, area };
        take()?;
        Ok(screen)
    }

    pub fn draw(&mut self, view: impl FnOnce(&mut Frame)) -> io::Result<()> {
        if self.area != size() {
            self.repaint()?;
        }
        self.terminal.draw(view).map(drop)
    }

    /// `Terminal::clear` would ask for the cursor's position, which a serial line may never give.
    pub fn repaint(&mut self) -> io::Result<()> {
        self.area = size();
        self.terminal.resize(self.area)
    }

    /// Returns when the shell brings us back.
    pub fn suspend(&mut self) -> io::Result<()> {
        release();
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        take()?;
        self.repaint()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        release();
    }
}

/// A serial line often reports 0x0.
fn size() -> Rect {
    match rustix::termios::tcgetwinsize(io::stdout()) {
        Ok(size) if size.ws_col > 0 && size.ws_row > 0 => Rect::new(0, 0, size.ws_col, size.ws_row),
        _ => Rect::new(0, 0, 80, 24),
    }
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

/// After a hang-up there is no terminal left to restore, so errors are dropped.
fn release() {
    execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show).ok();
    terminal::disable_raw_mode().ok();
}
