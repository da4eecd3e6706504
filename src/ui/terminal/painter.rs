//! Turns the difference between two frames into escape sequences.
//!
//! crossterm sends even the basic colours in their 256-colour form, which a serial console
//! does not know, and ratatui's terminal cannot stop half way through a frame for a slow line.

use std::fmt::Write;

use ratatui::{
    buffer::{Buffer, Cell},
    layout::Position,
    style::{Color, Modifier},
};
use unicode_width::UnicodeWidthStr;

use crate::ui::look::BASIC_COLORS;

type Pen = (Color, Color, Modifier);

const VISIBLE_ON_BLANK: Modifier = Modifier::REVERSED.union(Modifier::UNDERLINED);

/// Knows what the terminal shows. A new one knows nothing, and starts by clearing.
#[derive(Default)]
pub struct Painter {
    shown: Buffer,
    pen: Pen,
    at: Option<Position>,
    cursor_visible: bool,
}

impl Painter {
    /// Stops once `budget` bytes are used, and then says `false`; the next call goes on.
    pub fn paint(&mut self, frame: &Buffer, cursor: Option<Position>, budget: usize) -> (String, bool) {
        let mut out = String::new();
        if self.shown.area != frame.area {
            *self = Self { shown: Buffer::empty(frame.area), ..Self::default() };
            out.push_str("\x1b[m\x1b[2J\x1b[?25l");
        }
        let width = usize::from(frame.area.width.max(1));
        let mut covered = 0;
        for (index, cell) in frame.content.iter().enumerate() {
            let hidden = index < covered;
            if !hidden && !cell.symbol().is_ascii() {
                covered = index + cell.symbol().width();
            }
            if hidden {
                // What a wide character covers must be drawn again once it is uncovered.
                self.shown.content[index].set_symbol("");
            } else if !looks_same(cell, &self.shown.content[index]) {
                if out.len() >= budget {
                    return (out, false);
                }
                let place = Position::new((index % width) as u16, (index / width) as u16);
                self.go_to(place, &mut out);
                self.take_pen(cell, &mut out);
                out.push_str(cell.symbol());
                let next = place.x + cell.symbol().width() as u16;
                self.at = (next < frame.area.width).then_some(Position { x: next, ..place });
                self.shown.content[index] = cell.clone();
            }
        }
        if let Some(place) = cursor {
            self.go_to(place, &mut out);
        }
        if cursor.is_some() != self.cursor_visible {
            self.cursor_visible = cursor.is_some();
            out.push_str(if self.cursor_visible { "\x1b[?25h" } else { "\x1b[?25l" });
        }
        (out, true)
    }

    fn go_to(&mut self, place: Position, out: &mut String) {
        match self.at.replace(place) {
            Some(at) if at == place => Ok(()),
            Some(at) if self.is_short_blank(at, place) => {
                write!(out, "{:1$}", "", usize::from(place.x - at.x))
            }
            Some(at) if at.y == place.y && at.x + 1 == place.x => write!(out, "\x1b[C"),
            Some(at) if at.y == place.y && at.x < place.x => write!(out, "\x1b[{}C", place.x - at.x),
            _ => write!(out, "\x1b[{};{}H", place.y + 1, place.x + 1),
        }
        .ok();
    }

    /// Between words, writing the spaces again takes fewer bytes than a move.
    fn is_short_blank(&self, from: Position, to: Position) -> bool {
        let fits_pen = |x| is_blank(&self.shown[(x, to.y)]) && self.shown[(x, to.y)].bg == self.pen.1;
        from.y == to.y
            && (from.x..=from.x + 3).contains(&to.x)
            && !self.pen.2.intersects(VISIBLE_ON_BLANK)
            && (from.x..to.x).all(fits_pen)
    }

    fn take_pen(&mut self, cell: &Cell, out: &mut String) {
        let wanted = (cell.fg, cell.bg, cell.modifier);
        if self.pen == wanted
            || (is_blank(cell) && self.pen.1 == cell.bg && !self.pen.2.intersects(VISIBLE_ON_BLANK))
        {
            return;
        }
        let mut codes = Vec::new();
        // A VT100 can switch an attribute off only by switching all off.
        if !wanted.2.contains(self.pen.2) || wanted == Pen::default() {
            self.pen = Pen::default();
            codes.push("0".to_owned());
        }
        let added = [(Modifier::BOLD, "1"), (Modifier::UNDERLINED, "4"), (Modifier::REVERSED, "7")];
        codes.extend(
            added
                .into_iter()
                .filter(|(flag, _)| (wanted.2 - self.pen.2).contains(*flag))
                .map(|(_, code)| code.into()),
        );
        codes.extend((wanted.0 != self.pen.0).then(|| color_code(wanted.0, 30)));
        codes.extend((wanted.1 != self.pen.1).then(|| color_code(wanted.1, 40)));
        if !codes.is_empty() {
            write!(out, "\x1b[{}m", codes.join(";")).ok();
        }
        self.pen = wanted;
    }
}

/// Only its background shows.
fn is_blank(cell: &Cell) -> bool {
    cell.symbol() == " " && !cell.modifier.intersects(VISIBLE_ON_BLANK)
}

fn looks_same(a: &Cell, b: &Cell) -> bool {
    a.bg == b.bg
        && ((is_blank(a) && is_blank(b)) || (a.symbol(), a.fg, a.modifier) == (b.symbol(), b.fg, b.modifier))
}

/// `base` is 30 for text and 40 for its background.
fn color_code(color: Color, base: usize) -> String {
    match (color, BASIC_COLORS.iter().position(|basic| *basic == color)) {
        (_, Some(index @ ..8)) => (base + index).to_string(),
        (_, Some(index)) => (base + 52 + index).to_string(),
        (Color::Indexed(index), _) => format!("{};5;{index}", base + 8),
        (Color::Rgb(red, green, blue), _) => format!("{};2;{red};{green};{blue}", base + 8),
        _ => (base + 9).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use ratatui::{layout::Rect, style::Style};

    use super::*;

    const AREA: Rect = Rect::new(0, 0, 12, 3);

    fn frame() -> impl Strategy<Value = Buffer> {
        let colors = || {
            prop::sample::select(vec![
                Color::Reset,
                Color::Red,
                Color::LightBlue,
                Color::Indexed(99),
                Color::Rgb(1, 2, 3),
            ])
        };
        vec((0..11_u16, 0..3_u16, "[a ━界]{1,5}", colors(), colors(), any::<bool>()), 0..9).prop_map(
            |strokes| {
                let mut frame = Buffer::empty(AREA);
                for (x, y, text, fg, bg, reversed) in strokes {
                    let style = Style::new().fg(fg).bg(bg);
                    frame.set_string(x, y, text, if reversed { style.reversed() } else { style });
                }
                frame
            },
        )
    }

    fn terminal() -> vt100::Parser {
        vt100::Parser::new(AREA.height.try_into().unwrap(), AREA.width.try_into().unwrap(), 0)
    }

    /// Each cell as an independent terminal emulator shows it.
    fn seen(emulator: &vt100::Parser) -> Vec<String> {
        let cells = AREA
            .positions()
            .filter_map(|at| emulator.screen().cell(at.y, at.x))
            .filter(|cell| !cell.is_wide_continuation());
        let describe = |cell: &vt100::Cell| {
            let ink = (cell.inverse() || !cell.contents().trim().is_empty())
                .then(|| (cell.fgcolor(), cell.inverse()));
            format!("{} {ink:?} {:?}", cell.contents().trim(), cell.bgcolor())
        };
        cells.map(describe).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn differences_sent_in_slices_end_as_a_fresh_frame_would(frames in vec(frame(), 1..4), budget in 20..200_usize) {
            let (mut painter, mut emulator) = (Painter::default(), terminal());
            for frame in &frames {
                let mut whole = false;
                while !whole {
                    let bytes;
                    (bytes, whole) = painter.paint(frame, None, budget);
                    emulator.process(bytes.as_bytes());
                }
                let mut fresh = terminal();
                fresh.process(Painter::default().paint(frame, None, usize::MAX).0.as_bytes());
                prop_assert_eq!(seen(&emulator), seen(&fresh));
                prop_assert_eq!(painter.paint(frame, None, budget), (String::new(), true));
            }
        }
    }

    #[test]
    fn basic_colours_are_sent_in_their_oldest_form() {
        assert_eq!(
            [(Color::Red, 30), (Color::LightBlue, 30), (Color::Gray, 40)]
                .map(|(c, base)| color_code(c, base)),
            ["31", "94", "47"]
        );
    }
}
