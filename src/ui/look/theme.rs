//! Theme files: a palette, and a style for each role.

use std::collections::BTreeMap;

use anyhow::Context;
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use toml::Spanned;

use crate::{host::user_file::UserFile, model::text::suggestion, ui::layers::Library};

pub const THEMES: Library = Library {
    kind: "theme",
    built_in: &[
        ("dark", include_str!("../../../themes/dark.toml")),
        ("light", include_str!("../../../themes/light.toml")),
        ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
        ("colour-blind", include_str!("../../../themes/colour-blind.toml")),
        ("monochrome", include_str!("../../../themes/monochrome.toml")),
    ],
};

macro_rules! roles {
    ($($role:ident $name:literal),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Role { $($role),* }

        const ROLE_NAMES: &[&str] = &[$($name),*];
    };
}

roles! {
    Text "text", Dim "dim", Title "title", Border "border", Accent "accent", Key "key", Bar "bar",
    Selected "selected", CurrentTab "current-tab", Good "good", Warning "warning", Fault "fault",
    Staged "staged", Simulated "simulated", Sent "sent", Received "received", Benchmark "benchmark",
    Gpu "gpu", Nic "nic",
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(rename = "inherits")]
    _inherits: Option<String>,
    #[serde(default)]
    palette: BTreeMap<String, Spanned<String>>,
    #[serde(default)]
    roles: BTreeMap<Spanned<String>, Paint>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Paint {
    fg: Option<Spanned<String>>,
    bg: Option<Spanned<String>>,
    #[serde(default)]
    bold: bool,
    #[serde(default)]
    reverse: bool,
}

/// One style per role.
pub fn styles(name_or_path: &str) -> anyhow::Result<Vec<Style>> {
    laid_over(&THEMES.layers(name_or_path)?)
}

/// A later palette recolours the roles of an earlier file too.
fn laid_over(files: &[UserFile]) -> anyhow::Result<Vec<Style>> {
    let layers =
        files.iter().map(|file| Ok((file, file.toml::<Source>()?))).collect::<anyhow::Result<Vec<_>>>()?;
    let mut palette = BTreeMap::new();
    for (file, source) in &layers {
        for (name, value) in &source.palette {
            palette.insert(name.to_lowercase(), color(file, value, &BTreeMap::new())?);
        }
    }
    let mut styles = vec![None; ROLE_NAMES.len()];
    for (file, source) in &layers {
        for (name, paint) in &source.roles {
            let spelling = name.get_ref().to_lowercase().replace('_', "-");
            let role = ROLE_NAMES.iter().position(|known| *known == spelling).ok_or_else(|| {
                let near = suggestion(&spelling, ROLE_NAMES.iter().copied());
                file.error(name.span(), format!("there is no role `{name}`.{near}"))
            })?;
            let [fg, bg] =
                [&paint.fg, &paint.bg].map(|side| side.as_ref().map(|value| color(file, value, &palette)));
            let mut style = Style { fg: fg.transpose()?, bg: bg.transpose()?, ..Style::new() };
            style.add_modifier.set(Modifier::BOLD, paint.bold);
            style.add_modifier.set(Modifier::REVERSED, paint.reverse);
            styles[role] = Some(style);
        }
    }
    styles
        .into_iter()
        .zip(ROLE_NAMES)
        .map(|(style, name)| style.with_context(|| format!("no theme sets `{name}`")))
        .collect()
}

fn color(
    file: &UserFile,
    value: &Spanned<String>,
    palette: &BTreeMap<String, Color>,
) -> anyhow::Result<Color> {
    let text = value.get_ref().trim().to_lowercase();
    palette.get(&text).copied().or_else(|| text.parse().ok()).ok_or_else(|| {
        file.error(
            value.span(),
            format!("`{value}` is not a colour. Write it like \"#6cb2ff\", \"75\" or \"blue\"."),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn styles(text: &str) -> anyhow::Result<Vec<Style>> {
        laid_over(&[UserFile::new("dark", THEMES.built_in[0].1), UserFile::new("mine.toml", text)])
    }

    #[test]
    fn a_palette_alone_recolours_the_default_roles() {
        assert_eq!(
            styles("[palette]\nBlue = '#010203'").unwrap()[Role::Key as usize].fg,
            Some(Color::Rgb(1, 2, 3))
        );
    }

    #[test]
    fn every_shipped_theme_loads_and_monochrome_has_no_colour() {
        for (name, _) in THEMES.built_in {
            let coloured = super::styles(name).unwrap().iter().any(|style| style.fg.or(style.bg).is_some());
            assert_eq!(coloured, *name != "monochrome");
        }
    }

    #[test]
    fn mistakes_name_their_line() {
        for (text, expected) in [
            ("[roles]\nfualt = {}", "mine.toml:2: there is no role `fualt`. Did you mean `fault`?"),
            ("[roles]\n\nfault = { fg = 'puce' }", "mine.toml:3: `puce` is not a colour"),
        ] {
            let message = styles(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
