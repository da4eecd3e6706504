//! A simulated node's kernel modules, libraries and limits.

use std::io;

use rustix::io::Errno;

use super::{Demo, File, Nic, Tree, Tuning};
use crate::{
    demo::{Lifetime, sysfs::JOB_PID},
    host::{
        Machine,
        tools::{Call, Finished},
    },
};

const PEERMEM: &str = "nvidia_peermem";
const LISTS: &str = "/etc/modules-load.d";
const GPU_DRIVER: &str = "570.86.15";

pub fn install(tree: &mut Tree, tuning: &Tuning, nics: &[Nic]) {
    add_modules(tree, tuning);
    for nic in nics {
        tree.put(&format!("/sys/class/infiniband_verbs/uverbs{}", nic.index), "ibdev", &nic.device);
        tree.put("/dev/infiniband", &format!("uverbs{}", nic.index), "");
    }
    tree.put("/usr/lib64", "libibverbs.so.1", "");
    tree.put("/etc/libibverbs.d", "mlx5.driver", "driver mlx5");
    let limits = if tuning.no_memlock {
        "# End of file"
    } else {
        "* soft memlock unlimited\n* hard memlock unlimited"
    };
    tree.put("/etc/security", "limits.conf", limits);
    tree.put(
        &format!("/proc/{JOB_PID}"),
        "limits",
        "Max locked memory         unlimited            unlimited            bytes",
    );
}

fn add_modules(tree: &mut Tree, tuning: &Tuning) {
    let origin = if tuning.in_tree { "" } else { "OE" };
    let rdma = ["mlx5_core", "mlx5_ib", "ib_core", "ib_uverbs", "rdma_cm"].map(|name| (name, origin));
    let ofed = (!tuning.in_tree).then_some(("mlx_compat", origin));
    let gpu = ("nvidia", if tuning.closed_gpu_driver { "POE" } else { "OE" });
    let storage = (!tuning.no_nvidia_fs).then_some(("nvidia_fs", "OE"));
    let mut list = Vec::new();
    for (name, taint) in rdma.into_iter().chain(ofed).chain([gpu]).chain(storage) {
        tree.put(&format!("/sys/module/{name}"), "initstate", "live");
        tree.put(&format!("/sys/module/{name}"), "taint", taint);
        list.push(format!("{name} 65536 1 - Live 0x0000000000000000 ({taint})\n"));
    }
    if ofed.is_some() {
        tree.put("/sys/module/mlx5_core", "version", "24.10-1.1.4");
    }
    tree.put("/proc/sys/kernel", "osrelease", "6.8.0-simulated");
    let flavour =
        if tuning.closed_gpu_driver { "x86_64 Kernel Module" } else { "Open Kernel Module for x86_64" };
    tree.put(
        "/proc/driver/nvidia",
        "version",
        format_args!("NVRM version: NVIDIA UNIX {flavour}  {GPU_DRIVER}"),
    );
    if tuning.peermem {
        tree.put(LISTS, "nvidia.conf", "nvidia-peermem");
    }
    let from_the_start = tuning.peermem;
    let modules = move |demo: &Demo| {
        let loaded = demo.memory.get(Lifetime::Boot, PEERMEM)?.unwrap_or(from_the_start);
        let peermem = loaded.then(|| format!("{PEERMEM} 16384 0 - Live 0x0000000000000000 (POE)\n"));
        Ok((list.concat() + &peermem.unwrap_or_default()).into())
    };
    tree.add_file("/proc/modules", File::Computed(Box::new(modules)));
}

/// Whether the module lists name it at this moment.
fn is_listed(demo: &Demo) -> bool {
    let names = |file: &String| {
        let list = demo.read(&format!("{LISTS}/{file}")).unwrap_or_default();
        String::from_utf8_lossy(&list).lines().any(|line| line.replace('-', "_") == PEERMEM)
    };
    demo.list(LISTS).unwrap_or_default().iter().any(names)
}

/// Loads what the module lists name, as systemd does.
pub fn boot(demo: &Demo) -> io::Result<()> {
    demo.memory.set(Lifetime::Boot, PEERMEM, &is_listed(demo))
}

pub fn modprobe(demo: &Demo, call: &Call) -> io::Result<Finished> {
    let (flags, module) =
        call.args.split_last().map(|(module, flags)| (flags, module)).ok_or(Errno::INVAL)?;
    if module.replace('-', "_") != PEERMEM {
        let stderr = format!("modprobe: FATAL: Module {module} not found\n");
        return Ok(Finished { status: Some(1), stderr, ..Finished::default() });
    }
    demo.memory.set(Lifetime::Boot, PEERMEM, &!flags.iter().any(|flag| flag == "-r"))?;
    Ok(Finished { status: Some(0), ..Finished::default() })
}
