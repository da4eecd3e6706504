//! The machine that we run on.

use std::{fs, io, path::Path};

use super::{Machine, Origin, load, netlink, paths};
use crate::model::reading::Reading;

#[derive(Default)]
pub struct Live {
    meter: load::Meter,
}

impl Machine for Live {
    fn origin(&self) -> Origin {
        Origin::Live
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        paths::read(Path::new(path))
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        paths::list(Path::new(path))
    }

    fn resolve(&self, path: &str) -> io::Result<String> {
        Ok(fs::canonicalize(path)?.to_string_lossy().into_owned())
    }

    fn write(&self, path: &str, value: &[u8]) -> io::Result<()> {
        paths::write(Path::new(path), value)
    }

    fn netlink(&self, request: &netlink::Request) -> io::Result<Vec<Vec<u8>>> {
        netlink::socket::exchange(request)
    }

    fn load(&self) -> Reading<load::Load> {
        self.meter.read()
    }

    fn is_privileged(&self) -> bool {
        rustix::process::geteuid().is_root()
    }
}
