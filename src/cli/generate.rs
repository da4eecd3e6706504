//! `generate`: the parts of the manual that come from the code.

use clap::CommandFactory;
use serde_json::json;

use super::{Cli, output::Report};
use crate::{change::catalogue, check, model::text::join, ui};

#[derive(clap::Subcommand)]
pub enum What {
    /// The man page
    Man,
    /// Completions for a shell
    Completions { shell: clap_complete::Shell },
    /// A reference page, in Markdown
    Reference { page: Page },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Page {
    Commands,
    Findings,
    Keys,
    Settings,
}

pub fn run(what: &What) -> anyhow::Result<Report> {
    let mut bytes = Vec::new();
    match what {
        What::Man => man(&mut bytes)?,
        What::Completions { shell } => {
            clap_complete::generate(*shell, &mut Cli::command(), "rdmatune", &mut bytes)
        }
        What::Reference { page } => bytes = reference(*page)?.into(),
    }
    let text = String::from_utf8(bytes)?;
    let json = json!({ "text": text });
    Ok(Report::new(text, json).verbatim())
}

/// One page for all the commands.
fn man(out: &mut Vec<u8>) -> anyhow::Result<()> {
    use std::io::Write;
    let page = clap_mangen::Man::new(Cli::command());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    for (name, help) in commands(&Cli::command(), "rdmatune") {
        let lines = help.lines().map(|line| format!("\\&{}", line.replace('\\', "\\e").replace('-', "\\-")));
        writeln!(out, ".SS \"{name}\"\n.nf\n{}\n.fi", join(lines, "\n"))?;
    }
    Ok(page.render_extra_section(out)?)
}

/// Each command that does something, with its own help and without the global options.
fn commands(parent: &clap::Command, prefix: &str) -> Vec<(String, String)> {
    let visible = parent.get_subcommands().filter(|command| !command.is_hide_set());
    let describe = |command: &clap::Command| {
        let name = format!("{prefix} {}", command.get_name());
        let mut alone = command
            .clone()
            .bin_name(&name)
            .term_width(100)
            .disable_help_flag(true)
            .disable_help_subcommand(true);
        // A command's arguments and subcommands are made only when it is built.
        alone.build();
        let own =
            (!alone.is_subcommand_required_set()).then(|| (name.clone(), alone.render_help().to_string()));
        own.into_iter().chain(commands(&alone, &name)).collect::<Vec<_>>()
    };
    visible.flat_map(describe).collect()
}

fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut lines: Vec<_> = rows
        .into_iter()
        .map(|row| row.iter().map(|cell| cell.replace('|', "\\|")).collect::<Vec<_>>())
        .collect();
    lines.insert(1, vec!["---".into(); lines[0].len()]);
    join(lines.iter().map(|cells| format!("| {} |", cells.join(" | "))), "\n")
}

fn reference(page: Page) -> anyhow::Result<String> {
    let heading = |names: &[&str]| std::iter::once(names.iter().map(|&name| name.to_owned()).collect());
    let (title, body) = match page {
        Page::Commands => {
            let sections = commands(&Cli::command(), "rdmatune")
                .into_iter()
                .map(|(name, help)| format!("## {name}\n\n```text\n{}\n```", help.trim()));
            (
                "Commands",
                format!(
                    "[Global options](../using.md#global-options) work with all of them.\n\n{}",
                    join(sections, "\n\n")
                ),
            )
        }
        Page::Findings => {
            let mut rules: Vec<_> = check::rules()
                .map(|rule| vec![format!("`{}`", rule.id), rule.title.into(), rule.why.into()])
                .collect();
            rules.sort();
            ("Findings", table(heading(&["Id", "What it looks for", "Why it matters"]).chain(rules)))
        }
        Page::Keys => ("Keys", table(ui::key_reference()?)),
        Page::Settings => {
            let rows = catalogue::all().iter().map(|s| {
                let scope = format!("{:?}", s.scope).to_lowercase();
                vec![
                    format!("`{}`", s.key),
                    scope,
                    s.values.to_string(),
                    s.activation.to_string(),
                    s.risk.to_string(),
                    s.help.clone(),
                ]
            });
            (
                "Settings",
                table(heading(&["Key", "Scope", "Values", "Takes effect", "Risk", "Meaning"]).chain(rows)),
            )
        }
    };
    Ok(format!("# {title}\n\n<!-- Generated from the code by `make docs`. -->\n\n{body}\n"))
}
