//! Views ask for a role, never a colour. The theme and the terminal decide the rest.

mod colors;
mod glyphs;
mod theme;

use std::borrow::Cow;

pub use colors::{BASIC_COLORS, Depth};
pub use glyphs::Glyphs;
use ratatui::{
    buffer::Buffer,
    style::{Color, Modifier, Style},
    symbols::Marker,
    text::Span,
};
pub use theme::{Role, THEMES};

#[derive(Clone)]
pub struct Look {
    styles: Vec<Style>,
    pub depth: Depth,
    pub glyphs: Glyphs,
}

impl Look {
    /// `theme` is a name or a path.
    pub fn load(theme: &str, depth: Depth, glyphs: Glyphs) -> anyhow::Result<Self> {
        Ok(Self {
            styles: theme::styles(theme)?.into_iter().map(|style| depth.fit(style)).collect(),
            depth,
            glyphs,
        })
    }

    pub fn style(&self, role: Role) -> Style {
        self.styles[role as usize]
    }

    pub fn span<'a>(&self, role: Role, text: impl Into<Cow<'a, str>>) -> Span<'a> {
        Span::styled(text, self.style(role))
    }

    /// How to plot the `index`th series of a chart, and its mark in the legend. Without
    /// colours to tell series apart, each after the first gets a character of its own.
    pub fn series_mark(&self, index: usize) -> (Marker, char) {
        match ['o', 'x', '+', '#']
            .get(index.wrapping_sub(1))
            .filter(|_| self.style(Role::Sent).fg == self.style(Role::Received).fg)
        {
            Some(&mark) => (Marker::Custom(mark), mark),
            None => (Marker::Braille, '━'),
        }
    }

    /// The last step of every frame: only what this terminal can show may reach it.
    pub fn finish(&self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            match cell.symbol().as_bytes() {
                [b' '..=b'~'] => {}
                _ if cell.symbol().contains(char::is_control) => _ = cell.set_char('?'),
                _ if self.glyphs == Glyphs::Braille => {}
                _ => _ = cell.set_char(self.glyphs.fit(cell.symbol().chars().next().unwrap_or(' '))),
            }
            // A reversed row is one bar, not a patchwork of its cells' colours.
            if cell.modifier.contains(Modifier::REVERSED) && cell.bg == Color::Reset {
                cell.fg = Color::Reset;
            }
        }
    }
}
