//! The console. `App::update` and `view` do no I/O; this loop does it for them.

mod action;
mod app;
mod chrome;
mod dialog;
mod keymap;
mod look;
mod panes;
mod state;
mod tab;
mod terminal;
mod widgets;

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use app::{App, Msg};
use crossterm::event::{Event as Input, EventStream, KeyEventKind};
use futures_util::StreamExt;
pub use keymap::Keymap;
pub use look::Look;
use state::{Effect, State};
use terminal::Screen;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    demo,
    host::Origin,
    worker::{
        Job, Worker,
        workspace::{Setup, Workspace},
    },
};

pub struct Preferences {
    pub look: Look,
    pub keymap: Keymap,
    pub interval: Duration,
    /// A job to start with, such as opening a recording.
    pub opening: Option<Job>,
}

enum Ending {
    Quit,
    OpenDemo,
}

pub fn run(setup: &Setup, preferences: &Preferences) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let mut workspace = Workspace::open(setup.clone())?;
        let mut screen = Screen::enter()?;
        while let Ending::OpenDemo = drive(&mut screen, workspace, preferences).await? {
            let origin = Origin::Demo(demo::NODES[0].0.into());
            workspace = Workspace::open(Setup { origin, exclude: String::new(), ..setup.clone() })?;
        }
        Ok(())
    });
    // A read that hangs in a driver must not keep us from exiting.
    runtime.shutdown_background();
    result
}

async fn drive(
    screen: &mut Screen,
    workspace: Workspace,
    preferences: &Preferences,
) -> anyhow::Result<Ending> {
    let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let (mut interrupt, mut quit) = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
    let state = State::new(&workspace, preferences.interval, jiff::tz::TimeZone::system());
    let (mut app, mut effects) = App::start(state, preferences.keymap.clone());
    effects.extend(preferences.opening.clone().map(Effect::Run));
    let (mut worker, mut events) = Worker::start(workspace, preferences.interval);
    let (mut input, started) = (EventStream::new(), Instant::now());
    loop {
        for effect in effects.drain(..) {
            match effect {
                Effect::Run(job) => worker.submit(job),
                Effect::Cancel(area) => worker.cancel(area),
                Effect::Sampler(command) => worker.tell_sampler(command),
                Effect::Redraw => screen.repaint()?,
                Effect::Suspend => screen.suspend()?,
                Effect::OpenDemo => return Ok(Ending::OpenDemo),
                Effect::Quit => return Ok(Ending::Quit),
            }
        }
        screen.draw(|frame| chrome::view(&app, &preferences.look, frame))?;
        let message = tokio::select! {
            biased;
            _ = terminate.recv() => return Ok(Ending::Quit),
            _ = hang_up.recv() => return Ok(Ending::Quit),
            _ = interrupt.recv() => return Ok(Ending::Quit),
            _ = quit.recv() => return Ok(Ending::Quit),
            input = input.next() => match input.transpose()? {
                Some(Input::Key(key)) if key.kind != KeyEventKind::Release => Msg::Key(key),
                Some(Input::Paste(text)) => Msg::Paste(text),
                Some(_) => continue,
                None => return Ok(Ending::Quit),
            },
            Some(event) = events.recv() => Msg::Worker(event),
        };
        effects = app.update(message, started.elapsed());
        // One frame serves everything that has piled up.
        while let Ok(event) = events.try_recv() {
            effects.extend(app.update(Msg::Worker(event), started.elapsed()));
        }
    }
}
