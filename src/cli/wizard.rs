use super::{options::Options, output::Report};

#[derive(clap::Subcommand)]
pub enum Command {}

/// `None` if the command printed all that it had to say.
pub fn run(_options: &Options, command: Command) -> anyhow::Result<Option<Report>> {
    match command {}
}
