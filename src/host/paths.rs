//! File primitives that the live machine and its copies share.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};

/// Far above any attribute; it stops a link to an endless device.
const LARGEST_FILE: u64 = 64 << 20;
/// The kernel's own limit.
const MOST_LINKS: usize = 40;

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Without NONBLOCK, a pipe in an unpacked tree would hang us.
    let file = File::from(rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
    let mut bytes = Vec::with_capacity(128);
    if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

pub fn list(path: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// Follows the links in `path`, starting from the resolved folder `base`, and never leaves
/// the tree: `..` stops at its top, and an absolute link starts there. `link` gives a path's
/// target, or `None` for anything else that exists.
pub fn follow(
    base: &str,
    path: &str,
    link: impl Fn(&str) -> io::Result<Option<String>>,
) -> io::Result<String> {
    let mut resolved = base.trim_end_matches('/').to_owned();
    let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        let folder = resolved.len();
        match name.as_str() {
            "" | "." => continue,
            ".." => {
                resolved.truncate(resolved.rfind('/').unwrap_or(0));
                continue;
            }
            name => resolved.extend(["/", name]),
        }
        if let Some(target) = link(&resolved)? {
            links += 1;
            if links > MOST_LINKS {
                return Err(Errno::LOOP.into());
            }
            resolved.truncate(if target.starts_with('/') { 0 } else { folder });
            pending.extend(target.rsplit('/').map(str::to_owned));
        }
    }
    Ok(if resolved.is_empty() { "/".into() } else { resolved })
}
