//! Views ask for a role, never a colour. The theme and the terminal decide the rest.

mod theme;

use std::{borrow::Cow, env, path::Path};

use ratatui::{
    buffer::Buffer,
    style::{Color, Modifier, Style},
    text::Span,
};
pub use theme::Role;
use theme::Theme;

use crate::model::ascii;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    None,
    Indexed,
    True,
}

impl Depth {
    fn detect() -> Self {
        if env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            Self::None
        } else if matches!(env::var("COLORTERM").as_deref(), Ok("truecolor" | "24bit")) {
            Self::True
        } else {
            Self::Indexed
        }
    }

    fn fit(self, style: Style) -> Style {
        match self {
            Self::True => style,
            Self::Indexed => Style { fg: style.fg.map(indexed), bg: style.bg.map(indexed), ..style },
            Self::None if style.bg.is_some() => {
                Style { fg: None, bg: None, ..style }.add_modifier(Modifier::REVERSED)
            }
            Self::None => Style { fg: None, ..style },
        }
    }
}

/// The nearest of xterm's colour cube and grey ramp.
fn indexed(color: Color) -> Color {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let Color::Rgb(red, green, blue) = color else { return color };
    let shade = |index: u8| match usize::from(index - 16) {
        cube @ ..216 => [LEVELS[cube / 36], LEVELS[cube / 6 % 6], LEVELS[cube % 6]],
        _ => [8 + (index - 232) * 10; 3],
    };
    let distance = |index: &u8| -> u32 {
        shade(*index).iter().zip([red, green, blue]).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    Color::Indexed((16..=255).min_by_key(distance).unwrap_or_default())
}

pub struct Look {
    styles: Vec<Style>,
    ascii: bool,
}

impl Look {
    pub fn load(theme: Option<&Path>, ascii: bool) -> anyhow::Result<Self> {
        Self::with_depth(theme, ascii, Depth::detect())
    }

    pub fn with_depth(theme: Option<&Path>, ascii: bool, depth: Depth) -> anyhow::Result<Self> {
        Ok(Self {
            styles: Theme::load(theme)?.styles()?.into_iter().map(|style| depth.fit(style)).collect(),
            ascii,
        })
    }

    pub fn style(&self, role: Role) -> Style {
        self.styles[role as usize]
    }

    pub fn span<'a>(&self, role: Role, text: impl Into<Cow<'a, str>>) -> Span<'a> {
        Span::styled(text, self.style(role))
    }

    /// The last step of every frame: only what this terminal can show may reach it.
    pub fn finish(&self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            let symbol = cell.symbol();
            if symbol.contains(char::is_control) || (self.ascii && !symbol.is_ascii()) {
                let first = symbol.chars().next().filter(|first| !first.is_control());
                cell.set_char(first.map_or('?', ascii::stand_in));
            }
        }
    }
}
