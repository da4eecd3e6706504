//! Which keys mean which action.

use std::{collections::BTreeMap, path::Path};

use crokey::KeyCombination;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde::Deserialize;
use toml::Spanned;

use super::{action::Action, tab::Tab};
use crate::{host::user_file::UserFile, model::text::suggestion};

const DEFAULT: &str = include_str!("../../keymaps/default.toml");
const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    version: Option<Spanned<u32>>,
    #[serde(default)]
    keys: BTreeMap<Spanned<String>, OneOrMany>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "give a key in quotes, or a list of them")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Key(KeyCode, KeyModifiers);

impl Key {
    /// Terminals disagree on whether Shift is reported with the character that it made.
    fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        let unshifted = modifiers - KeyModifiers::SHIFT;
        match code {
            KeyCode::Char(c) if modifiers != unshifted => {
                Self(KeyCode::Char(c.to_ascii_uppercase()), unshifted)
            }
            KeyCode::BackTab => Self(code, unshifted),
            _ => Self(code, modifiers),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let [character] = text.chars().collect::<Vec<_>>()[..] {
            return Some(Self::new(KeyCode::Char(character), KeyModifiers::NONE));
        }
        let combination: KeyCombination = crokey::parse(&text.trim().replace('+', "-")).ok()?;
        (combination.codes.len() == 1).then(|| Self::new(*combination.codes.first(), combination.modifiers))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match self.0 {
            KeyCode::Up => "↑".into(),
            KeyCode::Down => "↓".into(),
            KeyCode::Left => "←".into(),
            KeyCode::Right => "→".into(),
            KeyCode::BackTab => "Shift-Tab".into(),
            code => code.to_string(),
        };
        let held =
            [(KeyModifiers::CONTROL, "Ctrl-"), (KeyModifiers::ALT, "Alt-"), (KeyModifiers::SHIFT, "Shift-")];
        let prefix: String =
            held.into_iter().filter(|(modifier, _)| self.1.contains(*modifier)).map(|held| held.1).collect();
        f.pad(&(prefix + &name))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Keymap(BTreeMap<Action, Vec<Key>>);

impl Keymap {
    pub fn load(user: Option<&Path>) -> anyhow::Result<Self> {
        let default = Self::default().patched(&UserFile::new("the default keymap", DEFAULT))?;
        user.map_or(Ok(default.clone()), |path| default.patched(&UserFile::read(path)?))
    }

    fn patched(mut self, file: &UserFile) -> anyhow::Result<Self> {
        let source: Source = file.toml()?;
        file.check_version(source.version.as_ref(), VERSION)?;
        let mut changed = Vec::new();
        for (name, keys) in source.keys {
            let spelling = name.get_ref().to_lowercase().replace('_', "-");
            let action = Action::ALL
                .iter()
                .copied()
                .find(|action| action.about().name == spelling)
                .ok_or_else(|| {
                    let near = suggestion(&spelling, Action::ALL.iter().map(|action| action.about().name));
                    file.error(name.span(), format!("there is no action `{name}`.{near}"))
                })?;
            let keys = match keys {
                OneOrMany::One(key) => vec![key],
                OneOrMany::Many(keys) => keys,
            };
            let parse = |key: &String| {
                let advice = format!("`{key}` is not a key. Write it like \"x\", \"ctrl-x\" or \"pageup\".");
                Key::parse(key).ok_or_else(|| file.error(name.span(), advice))
            };
            self.0.insert(action, keys.iter().map(parse).collect::<Result<_, _>>()?);
            changed.push((action, name.span()));
        }
        for (action, span) in changed {
            if let Some((key, other)) = self.clash(action) {
                let other = other.about().name;
                return Err(file.error(
                    span,
                    format!("`{key}` is also the key of `{other}`. Give one of them another."),
                ));
            }
        }
        Ok(self)
    }

    fn clash(&self, action: Action) -> Option<(Key, Action)> {
        let meet = |other: Action| {
            other != action && Tab::ALL.iter().any(|&tab| action.is_heard_on(tab) && other.is_heard_on(tab))
        };
        let mut others = self.0.iter().filter(|(other, _)| meet(**other));
        others
            .find_map(|(other, keys)| Some((*keys.iter().find(|key| self.0[&action].contains(key))?, *other)))
    }

    pub fn action(&self, tab: Tab, event: KeyEvent) -> Option<Action> {
        let key = Key::new(event.code, event.modifiers);
        self.0
            .iter()
            .find(|(action, keys)| action.is_heard_on(tab) && keys.contains(&key))
            .map(|(action, _)| *action)
    }

    pub fn names(&self, action: Action) -> Vec<String> {
        self.0.get(&action).into_iter().flatten().map(ToString::to_string).collect()
    }

    /// The key to name in hints.
    pub fn name(&self, action: Action) -> String {
        self.names(action).into_iter().next().unwrap_or_else(|| format!("({})", action.about().name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(text: &str) -> anyhow::Result<Keymap> {
        Keymap::load(None).unwrap().patched(&UserFile::new("keys.toml", text))
    }

    #[test]
    fn every_action_has_a_default_key() {
        let keymap = Keymap::load(None).unwrap();
        assert_eq!(Action::ALL.iter().find(|action| keymap.names(**action).is_empty()), None);
    }

    #[test]
    fn a_users_keys_replace_the_defaults() {
        let keymap = patched("[keys]\nQuit = 'Q'").unwrap();
        let press = |c, modifiers| keymap.action(Tab::Plan, KeyEvent::new(KeyCode::Char(c), modifiers));
        assert_eq!(
            (press('Q', KeyModifiers::SHIFT), press('q', KeyModifiers::NONE)),
            (Some(Action::Quit), None)
        );
    }

    #[test]
    fn mistakes_name_their_line() {
        for (text, expected) in [
            ("[keys]\nqiut = 'Q'", "keys.toml:2: there is no action `qiut`. Did you mean `quit`?"),
            ("[keys]\n\nquit = 'ctrl-'", "keys.toml:3: `ctrl-` is not a key"),
            ("[keys]\nquit = 'a'", "keys.toml:2: `a` is also the key of `apply`"),
            ("version = 9", "keys.toml:1: this is format version 9"),
        ] {
            let message = patched(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
