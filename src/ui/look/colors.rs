//! Fits a theme's colours to what the terminal has.

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

/// In the order of their escape codes.
pub const BASIC_COLORS: [Color; 16] = {
    use Color::{
        Black, Blue, Cyan, DarkGray, Gray, Green, LightBlue, LightCyan, LightGreen, LightMagenta, LightRed,
        LightYellow, Magenta, Red, White, Yellow,
    };
    [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        Gray,
        DarkGray,
        LightRed,
        LightGreen,
        LightYellow,
        LightBlue,
        LightMagenta,
        LightCyan,
        White,
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Depth {
    None,
    #[value(name = "8")]
    #[serde(rename = "8")]
    Eight,
    #[value(name = "16")]
    #[serde(rename = "16")]
    Sixteen,
    #[value(name = "256")]
    #[serde(rename = "256")]
    Indexed,
    True,
}

impl Depth {
    /// `variable` looks up the environment, and gives nothing for what is not set.
    pub fn detect(variable: impl Fn(&str) -> String) -> Self {
        let term = variable("TERM");
        let starts = |names: &[&str]| names.iter().any(|name| term.starts_with(name));
        if !variable("NO_COLOR").is_empty() || starts(&["vt1", "vt2", "vt3", "vt4", "vt5", "dumb"]) {
            Self::None
        } else if matches!(variable("COLORTERM").as_str(), "truecolor" | "24bit") || term.ends_with("-direct")
        {
            Self::True
        } else if term.contains("256color")
            || starts(&["xterm-kitty", "xterm-ghostty", "alacritty", "foot", "wezterm"])
        {
            Self::Indexed
        } else if starts(&["xterm", "screen", "tmux", "rxvt", "linux", "putty"]) {
            Self::Sixteen
        } else {
            Self::Eight
        }
    }

    pub fn fit(self, style: Style) -> Style {
        let reversed = Style { fg: None, bg: None, ..style }.add_modifier(Modifier::REVERSED);
        match self {
            Self::True => style,
            Self::Indexed => Style { fg: style.fg.map(indexed), bg: style.bg.map(indexed), ..style },
            Self::None if style.bg.is_some() => reversed,
            Self::None => Style { fg: None, ..style },
            Self::Eight | Self::Sixteen => match style.bg.map(|color| basic(color, false)) {
                // These terminals have no quiet shade of their background.
                Some(None) => reversed,
                Some(bg @ Some(Color::Blue)) => Style { fg: Some(Color::Gray), bg, ..style },
                Some(bg) => Style { fg: Some(Color::Black), bg, ..style },
                None => Style { fg: style.fg.and_then(|color| basic(color, self == Self::Sixteen)), ..style },
            },
        }
    }
}

/// One of xterm's colour cube and grey ramp.
fn shade(index: u8) -> [u8; 3] {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    match usize::from(index.saturating_sub(16)) {
        cube @ ..216 => [LEVELS[cube / 36], LEVELS[cube / 6 % 6], LEVELS[cube % 6]],
        _ => [8 + (index - 232) * 10; 3],
    }
}

fn indexed(color: Color) -> Color {
    let Color::Rgb(red, green, blue) = color else { return color };
    let distance = |index: &u8| -> u32 {
        shade(*index).iter().zip([red, green, blue]).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    Color::Indexed((16..=255).min_by_key(distance).unwrap_or_default())
}

/// The basic colour of the same hue. A grey gets none, and so is the terminal's own text colour.
fn basic(color: Color, has_bright: bool) -> Option<Color> {
    let limit = if has_bright { 16 } else { 8 };
    let channels = match color {
        Color::Rgb(red, green, blue) => [red, green, blue],
        Color::Indexed(index @ 16..) => shade(index),
        Color::Indexed(index) => return Some(BASIC_COLORS[usize::from(index) % limit]),
        named => {
            return BASIC_COLORS
                .iter()
                .position(|basic| *basic == named)
                .map(|index| BASIC_COLORS[index % limit]);
        }
    };
    let (least, most) = (channels.into_iter().min()?, channels.into_iter().max()?);
    let strong = |channel: u8| usize::from(u16::from(channel - least) * 100 >= u16::from(most - least) * 50);
    let hue = strong(channels[0]) + 2 * strong(channels[1]) + 4 * strong(channels[2]);
    // Plain blue on black can hardly be read.
    let hue = if hue == 4 && !has_bright && most > 200 { 6 } else { hue };
    (most - least > 48).then(|| BASIC_COLORS[(hue + if most > 200 { 8 } else { 0 }) % limit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_decides_the_depth() {
        let detect = |variables: &str| {
            Depth::detect(|name| {
                variables
                    .split(' ')
                    .find_map(|pair| pair.strip_prefix(&format!("{name}=")))
                    .unwrap_or_default()
                    .into()
            })
        };
        let cases = [
            "TERM=xterm COLORTERM=truecolor",
            "TERM=tmux-256color",
            "TERM=linux",
            "TERM=ansi",
            "TERM=vt220",
            "TERM=xterm NO_COLOR=1",
        ];
        assert_eq!(
            cases.map(detect),
            [Depth::True, Depth::Indexed, Depth::Sixteen, Depth::Eight, Depth::None, Depth::None]
        );
    }

    #[test]
    fn good_warning_and_fault_stay_apart_in_eight_colours() {
        let fitted =
            ["#8fd46a", "#f2bf5e", "#ff7a80", "#929cb3"].map(|hex| basic(hex.parse().unwrap(), false));
        assert_eq!(fitted, [Some(Color::Green), Some(Color::Yellow), Some(Color::Red), None]);
    }
}
