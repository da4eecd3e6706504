//! Fits what we draw to the terminal's font.

use serde::Deserialize;

use crate::model::ascii;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Glyphs {
    /// All of Unicode, with Braille charts
    Braille,
    /// What the font of Linux's own console has
    Console,
    Ascii,
}

impl Glyphs {
    /// `variable` looks up the environment, and gives nothing for what is not set.
    pub fn detect(variable: impl Fn(&str) -> String) -> Self {
        let locale =
            ["LC_ALL", "LC_CTYPE", "LANG"].map(&variable).into_iter().find(|value| !value.is_empty());
        let is_utf8 = locale.is_some_and(|locale| locale.to_lowercase().replace('-', "").contains("utf8"));
        match variable("TERM").as_str() {
            term if !is_utf8
                || term.starts_with("vt") && !term.starts_with("vte")
                || matches!(term, "dumb" | "ansi") =>
            {
                Self::Ascii
            }
            "linux" => Self::Console,
            _ => Self::Braille,
        }
    }

    pub fn fit(self, glyph: char) -> char {
        const FROM: &str = "╭╮╰╯┏┓┗┛━┃┳┻┣┫╋▁▂▃▅▆▇▶▸◀▾●";
        const TO: &str = "┌┐└┘╔╗╚╝═║╦╩╠╣╬_▄▄▄██>><v*";
        const KEPT: &str = "─│┌┐└┘├┤┬┴┼═║█▄▀░▒↑↓←→·µ°±■";
        let braille = u32::from(glyph).checked_sub(0x2800).filter(|dots| *dots < 256);
        // The dots of a cell's upper half, and of its lower half.
        let halves = braille.map(|dots| usize::from(dots & 0x1b != 0) + 2 * usize::from(dots & 0xe4 != 0));
        match (self, halves) {
            (Self::Braille, _) => glyph,
            (Self::Console, Some(halves)) => [' ', '▀', '▄', '█'][halves],
            (Self::Ascii, Some(halves)) => [' ', '\'', '.', ':'][halves],
            (Self::Console, None) if KEPT.contains(glyph) => glyph,
            (Self::Console, None) => FROM
                .chars()
                .zip(TO.chars())
                .find(|pair| pair.0 == glyph)
                .map_or(ascii::stand_in(glyph), |pair| pair.1),
            (Self::Ascii, None) => ascii::stand_in(glyph),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_locale_and_the_terminal_decide() {
        let detect = |(term, lang): (&str, &str)| {
            Glyphs::detect(|name| {
                [("TERM", term), ("LANG", lang)].iter().find(|v| v.0 == name).map_or("", |v| v.1).into()
            })
        };
        let cases = [
            ("xterm", "en_US.UTF-8"),
            ("linux", "C.utf8"),
            ("vt100", "C.UTF-8"),
            ("xterm", "C"),
            ("xterm", ""),
        ];
        assert_eq!(
            cases.map(detect),
            [Glyphs::Braille, Glyphs::Console, Glyphs::Ascii, Glyphs::Ascii, Glyphs::Ascii]
        );
    }
}
