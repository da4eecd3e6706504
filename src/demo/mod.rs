//! Simulated nodes. They stand behind the door and answer as a kernel would, so the real
//! parsers and the real change engine run on them.

mod description;
mod memory;
mod netlink;
mod sysfs;
mod traffic;

use std::{io, sync::Arc, time::Duration};

pub use description::{Description, NODES};
use jiff::Timestamp;
use memory::{Lifetime, Memory};
use rustix::io::Errno;

use crate::{
    host::{Machine, Origin, load::Load, memory_tree::MemoryTree, netlink::Request, store::Store},
    model::{
        pci::PciAddress,
        reading::Reading,
        units::{BitRate, ByteSize},
    },
};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

type Compute = Box<dyn Fn(&Demo) -> io::Result<Vec<u8>> + Send + Sync>;
type Accept = Box<dyn Fn(&Demo, &str) -> io::Result<String> + Send + Sync>;

/// A simulated file.
enum File {
    Fixed(Vec<u8>),
    Computed(Compute),
    /// A runtime setting. `accept` turns what is written into what is kept, or refuses it.
    Setting {
        initial: String,
        accept: Accept,
    },
}

/// A simulated RDMA port.
#[derive(Clone, Debug)]
struct Nic {
    index: usize,
    device: String,
    netdev: String,
    address: PciAddress,
    /// Its PCI function's folder.
    dir: String,
    rate: BitRate,
}

pub struct Demo {
    name: String,
    description: Description,
    tree: MemoryTree<File>,
    nics: Vec<Nic>,
    memory: Memory,
    clock: Clock,
}

impl Demo {
    /// What is changed on the node is kept in `store`, where other processes see it too.
    pub fn open(name: &str, store: Store, clock: Clock) -> anyhow::Result<Self> {
        let description = Description::named(name)?;
        let (tree, nics) = sysfs::build(&description);
        Ok(Self { name: name.to_owned(), description, tree, nics, memory: Memory::new(store), clock })
    }

    fn seconds(&self) -> f64 {
        self.monotonic().as_secs_f64()
    }
}

impl Machine for Demo {
    fn origin(&self) -> Origin {
        Origin::Demo(self.name.clone())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        match self.tree.file(path)? {
            (_, File::Fixed(content)) => Ok(content.clone()),
            (_, File::Computed(compute)) => compute(self),
            (path, File::Setting { initial, .. }) => {
                let value = self.memory.get(Lifetime::Boot, path)?.unwrap_or_else(|| initial.clone());
                Ok(format!("{value}\n").into())
            }
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.tree.list(path)
    }

    fn resolve(&self, path: &str) -> io::Result<String> {
        self.tree.resolve(path)
    }

    fn write(&self, path: &str, value: &[u8]) -> io::Result<()> {
        let (path, File::Setting { accept, .. }) = self.tree.file(path)? else {
            return Err(Errno::ACCESS.into());
        };
        self.memory.set(Lifetime::Boot, path, &accept(self, String::from_utf8_lossy(value).trim())?)
    }

    fn netlink(&self, request: &Request) -> io::Result<Vec<Vec<u8>>> {
        netlink::answer(self, request)
    }

    fn load(&self) -> Reading<Load> {
        let total = self.description.memory_gib << 30;
        let cpu_percent = Some((22.0 + 6.0 * (self.seconds() / 7.0).sin()) as f32);
        Ok(Load { cpu_percent, memory_used: ByteSize(total / 16 * 5), memory_total: ByteSize(total) })
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// The calendar's clock, so that counters agree between processes.
    fn monotonic(&self) -> Duration {
        self.now().as_duration().unsigned_abs()
    }

    fn simulate_traffic(&self, device: &str, rate: BitRate, lasting: Duration) -> io::Result<()> {
        let nic = self.nics.iter().find(|nic| nic.device == device).ok_or(Errno::NODEV)?;
        traffic::add_burst(self, nic, rate, lasting)
    }
}
