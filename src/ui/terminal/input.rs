//! Reads the terminal on a thread of its own, in batches of what arrived together.

use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// Nobody types this many different characters between two reads.
const PASTE_LENGTH: usize = 8;

/// The channel closes when the terminal is gone.
pub fn listen() -> UnboundedReceiver<Vec<Event>> {
    let (sender, receiver) = unbounded_channel();
    std::thread::spawn(move || {
        while let Ok(first) = event::read() {
            let waiting = std::iter::from_fn(|| event::poll(Duration::ZERO).ok()?.then(event::read)?.ok());
            let batch = std::iter::once(first).chain(waiting).filter_map(normalise).collect();
            if sender.send(batch).is_err() {
                return;
            }
        }
    });
    receiver
}

fn normalise(event: Event) -> Option<Event> {
    match event {
        Event::Key(key) if key.kind == KeyEventKind::Release => None,
        // The Backspace of many serial terminals.
        Event::Key(KeyEvent { code: KeyCode::Char('h'), modifiers: KeyModifiers::CONTROL, .. }) => {
            Some(Event::Key(KeyCode::Backspace.into()))
        }
        other => Some(other),
    }
}

/// Whether these events start with a paste that the terminal did not bracket. A held key is none.
pub fn starts_with_paste(events: &[Event]) -> bool {
    let character = |event: &Event| match event {
        Event::Key(KeyEvent {
            code: KeyCode::Char(c),
            modifiers: KeyModifiers::NONE | KeyModifiers::SHIFT,
            ..
        }) => Some(*c),
        _ => None,
    };
    let mut run: Vec<char> = events.iter().map_while(character).take(256).collect();
    run.dedup();
    run.len() >= PASTE_LENGTH
}
