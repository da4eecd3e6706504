//! How a simulated node's files are read and changed.

use std::{collections::BTreeMap, io};

use rustix::io::Errno;

use super::{Demo, Lifetime};
use crate::host::Edit;

type Compute = Box<dyn Fn(&Demo) -> io::Result<Vec<u8>> + Send + Sync>;
type Accept = Box<dyn Fn(&Demo, &str) -> io::Result<String> + Send + Sync>;

pub enum File {
    Fixed(Vec<u8>),
    Computed(Compute),
    /// A runtime setting. `accept` turns what is written into what is kept, or refuses it.
    Setting {
        initial: String,
        accept: Accept,
    },
    /// Bytes that take patches until the next boot, as config space does.
    Registers(Vec<u8>),
}

/// What has been installed under `/etc`, by path. A link is kept as an empty file.
fn installed(demo: &Demo, path: &str) -> io::Result<BTreeMap<String, String>> {
    let files = if path.starts_with("/etc") { demo.memory.get(Lifetime::Flash, "files")? } else { None };
    Ok(files.unwrap_or_default())
}

pub fn read(demo: &Demo, path: &str) -> io::Result<Vec<u8>> {
    if let Some(content) = installed(demo, path)?.remove(path) {
        return Ok(content.into());
    }
    match demo.tree.file(path)? {
        (_, File::Fixed(content)) => Ok(content.clone()),
        (_, File::Computed(compute)) => compute(demo),
        (path, File::Setting { initial, .. }) => {
            let value = demo.memory.get(Lifetime::Boot, path)?.unwrap_or_else(|| initial.clone());
            Ok(format!("{value}\n").into())
        }
        (path, File::Registers(initial)) => {
            let mut bytes = initial.clone();
            patches(demo, path)?.into_iter().for_each(|(offset, byte)| bytes[offset] = byte);
            Ok(bytes)
        }
    }
}

fn patches(demo: &Demo, path: &str) -> io::Result<Vec<(usize, u8)>> {
    Ok(demo.memory.get(Lifetime::Boot, path)?.unwrap_or_default())
}

pub fn list(demo: &Demo, path: &str) -> io::Result<Vec<String>> {
    let files = installed(demo, path)?;
    let below = files.keys().filter_map(|file| file.strip_prefix(path)?.strip_prefix('/')?.split('/').next());
    let mut names: Vec<String> = below.map(str::to_owned).collect();
    names.extend(
        demo.tree.list(path).or_else(|error| if names.is_empty() { Err(error) } else { Ok(Vec::new()) })?,
    );
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

pub fn resolve(demo: &Demo, path: &str) -> io::Result<String> {
    if installed(demo, path)?.contains_key(path) { Ok(path.to_owned()) } else { demo.tree.resolve(path) }
}

pub fn edit(demo: &Demo, path: &str, edit: Edit) -> io::Result<()> {
    let mut files = installed(demo, path)?;
    match edit {
        Edit::Write(value) => {
            let (path, File::Setting { accept, .. }) = demo.tree.file(path)? else {
                return Err(Errno::ACCESS.into());
            };
            return demo.memory.set(
                Lifetime::Boot,
                path,
                &accept(demo, String::from_utf8_lossy(value).trim())?,
            );
        }
        Edit::Patch(offset, bytes) => {
            let (path, File::Registers(initial)) = demo.tree.file(path)? else {
                return Err(Errno::ACCESS.into());
            };
            let mut patches = patches(demo, path)?;
            patches.extend((offset as usize..initial.len()).zip(bytes.iter().copied()));
            return demo.memory.set(Lifetime::Boot, path, &patches);
        }
        // The folders of configfs are always there.
        Edit::MakeFolder | Edit::RemoveFolder => return demo.tree.resolve(path).map(drop),
        _ if !path.starts_with("/etc/") => return Err(Errno::ROFS.into()),
        Edit::Install(content) => {
            files.insert(path.to_owned(), String::from_utf8_lossy(content).into_owned())
        }
        Edit::Link(_) => files.insert(path.to_owned(), String::new()),
        Edit::Remove => files.remove(path),
    };
    demo.memory.set(Lifetime::Flash, "files", &files)
}
