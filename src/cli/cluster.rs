use super::{options::Options, output::Report};

#[derive(clap::Subcommand)]
pub enum Command {}

/// `None` if the command printed all that it had to say.
pub fn run(_options: &Options, command: Command) -> anyhow::Result<Option<Report>> {
    match command {}
}

/// The kinds that this area adds to `export`.
#[derive(clap::Subcommand)]
pub enum Export {}

pub fn export(_workspace: &crate::worker::workspace::Workspace, kind: Export) -> anyhow::Result<Report> {
    match kind {}
}
