//! A configuration file that is wholly ours, so that removing it is an exact undo.

use crate::{
    host::{Edit, Host},
    model::{
        reading::{Reading, Reason},
        text::{join, shell_word},
    },
    node::tuning::optional,
};

const HEADER: &str = "# Written by rdmatune (format 1). Put your own lines in another file.";

pub struct OwnFile(pub &'static str);

impl OwnFile {
    /// What `understand` makes of the lines below the header, or `None` without the file.
    /// A file that someone has edited is refused: writing over it would lose their work.
    pub fn read<T>(&self, host: &Host, understand: impl FnOnce(&[&str]) -> Option<T>) -> Reading<Option<T>> {
        let Some(text) = optional(host.text(self.0))? else { return Ok(None) };
        let lines: Vec<_> = text.lines().collect();
        let value = lines.strip_prefix(&[HEADER]).and_then(understand);
        let edited = || Reason::failed(format!("{} has been edited. Rename or remove it first.", self.0));
        value.map(Some).ok_or_else(edited)
    }

    /// Without lines, the file is removed.
    pub fn write(&self, host: &Host, lines: &[String]) -> Reading<()> {
        if lines.is_empty() {
            return host.edit(self.0, Edit::Remove);
        }
        host.edit(self.0, Edit::Install(format!("{HEADER}\n{}\n", lines.join("\n")).as_bytes()))
    }

    pub fn commands(&self, lines: &[String]) -> Vec<String> {
        if lines.is_empty() {
            return vec![format!("rm -f {}", self.0)];
        }
        let words = join(lines.iter().map(|line| shell_word(line)), " ");
        vec![format!("printf '%s\\n' {} {words} > {}", shell_word(HEADER), self.0)]
    }
}
