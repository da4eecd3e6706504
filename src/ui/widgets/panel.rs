//! A box with a title.

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Rect},
    text::{Line, Span},
    widgets::{Block, BorderType, Widget},
};

use crate::ui::look::{Look, Role};

pub struct Panel<'a> {
    look: &'a Look,
    block: Block<'a>,
    title_width: usize,
    aside: Line<'a>,
}

fn padded(line: Line) -> Line {
    if line.width() == 0 {
        line
    } else {
        [Span::raw(" ")].into_iter().chain(line.spans).chain([Span::raw(" ")]).collect()
    }
}

impl<'a> Panel<'a> {
    pub fn new(look: &'a Look, title: &str) -> Self {
        let title = padded(look.span(Role::Title, title.to_owned()).into());
        let title_width = title.width();
        let block = Block::bordered().border_type(BorderType::Rounded).title(title.style(plain(look)));
        Self { look, block, title_width, aside: Line::default() }.border(Role::Border)
    }

    pub fn border(self, role: Role) -> Self {
        Self { block: self.block.border_style(self.look.style(role)), ..self }
    }

    /// Text at the top right, which is left out where it would run into the title.
    pub fn aside(self, text: impl Into<Line<'a>>) -> Self {
        Self { aside: padded(text.into()), ..self }
    }

    /// Text at the bottom right.
    pub fn footnote(self, text: impl Into<Line<'a>>) -> Self {
        Self {
            block: self.block.title_bottom(padded(text.into()).style(plain(self.look)).right_aligned()),
            ..self
        }
    }

    /// Where the content goes: inside the border, and a column clear of it.
    pub fn inside(area: Rect) -> Rect {
        area.inner(Margin::new(2, 1))
    }

    pub fn draw(self, area: Rect, buffer: &mut Buffer) -> Rect {
        let fits = self.title_width + self.aside.width() + 2 <= area.width.into();
        let aside = if fits { self.aside.style(plain(self.look)) } else { Line::default() };
        self.block.title(aside.right_aligned()).render(area, buffer);
        Self::inside(area)
    }
}

/// Titles would otherwise take the border's colour.
fn plain(look: &Look) -> ratatui::style::Style {
    ratatui::style::Style::new().fg(ratatui::style::Color::Reset).patch(look.style(Role::Text))
}
