use super::{options::Options, output::Report};

#[derive(clap::Subcommand)]
pub enum Command {}

/// `None` if the command printed all that it had to say.
pub fn run(_options: &Options, command: Command) -> anyhow::Result<Option<Report>> {
    match command {}
}

/// `inspect`, if the text is an mlxconfig query.
pub fn inspect(_text: &str) -> Option<anyhow::Result<Report>> {
    None
}

/// `diff`, if the files are mlxconfig queries.
pub fn diff(_files: &[crate::host::user_file::UserFile]) -> Option<anyhow::Result<Report>> {
    None
}
