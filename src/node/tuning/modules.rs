//! Kernel modules: which are loaded, where they come from, and what loads them at boot.

use super::{boot_options, configuration, drop_ins, optional};
use crate::{
    host::Host,
    model::{
        pci::PciAddress,
        reading::{Reading, Reason},
    },
    node::pci,
};

/// Whether a module is loaded. Unknown on a tree that was saved without its modules.
pub fn is_loaded(host: &Host, module: &str) -> Reading<bool> {
    for file in ["initstate", "version"] {
        if optional(host.bytes(&format!("/sys/module/{module}/{file}")))?.is_some() {
            return Ok(true);
        }
    }
    match optional(host.text("/proc/modules"))? {
        Some(list) => Ok(list.lines().any(|line| line.split_whitespace().next() == Some(module))),
        None => match optional(host.list("/sys/module"))? {
            Some(names) => Ok(names.iter().any(|name| name == module)),
            None => Err(Reason::unsupported("neither /sys/module nor /proc/modules lists the modules")),
        },
    }
}

/// The letters with which a module taints the kernel: `O` out of tree, `P` proprietary.
pub fn taint(host: &Host, module: &str) -> Reading<String> {
    let letters = |text: &str| text.bytes().all(|byte| byte.is_ascii_uppercase()).then(|| text.to_owned());
    host.decode(&format!("/sys/module/{module}/taint"), letters).or_else(|reason| {
        let list = host.text("/proc/modules").unwrap_or_default();
        let line = list.lines().find(|line| line.split_whitespace().next() == Some(module)).ok_or(reason)?;
        Ok(line.split_once('(').map_or("", |(_, rest)| rest).replace(|c: char| !c.is_ascii_uppercase(), ""))
    })
}

/// Whether NVIDIA's driver stack (DOCA-OFED, MLNX_OFED) is loaded: its modules all need this one.
pub fn is_ofed(host: &Host) -> bool {
    is_loaded(host, "mlx_compat") == Ok(true)
}

/// Whether a function is bound to VFIO, which hands it to a virtual machine.
pub fn is_for_guest(host: &Host, address: PciAddress) -> bool {
    host.link_name(&format!("{}/driver", pci::dir(address))).is_ok_and(|name| name.contains("vfio"))
}

/// The files that load a module at boot: module lists, modprobe rules, services and the command line.
pub fn loaders(host: &Host, module: &str) -> Reading<Vec<String>> {
    let own_files = host.list("/etc")?;
    let names = |word: &str| word.replace('-', "_") == module;
    let mut found = Vec::new();
    let mut search = |paths: Vec<String>, loads: &dyn Fn(&[&str]) -> bool| -> Reading<()> {
        for path in paths {
            let lines = optional(configuration(host, &path))?.unwrap_or_default();
            if lines.iter().any(|line| loads(&line.split_whitespace().collect::<Vec<_>>())) {
                found.push(path);
            }
        }
        Ok(())
    };
    let mut lists = drop_ins(host, "/etc/modules-load.d")?;
    lists.extend(drop_ins(host, "/usr/lib/modules-load.d")?);
    lists.extend(own_files.iter().filter(|name| *name == "modules").map(|_| "/etc/modules".to_owned()));
    search(lists, &|words| words.first().is_some_and(|word| names(word)))?;
    search(
        drop_ins(host, "/etc/modprobe.d")?,
        &|words| matches!(words, ["softdep", _, rest @ ..] if rest.iter().any(|word| names(word))),
    )?;

    let enabled = "/etc/systemd/system/multi-user.target.wants";
    let units = optional(host.list(enabled))?.unwrap_or_default();
    let own_units = units.iter().filter(|unit| unit.replace('-', "_").contains(module));
    found.extend(own_units.map(|unit| format!("{enabled}/{unit}")));
    let listed = |option: &String| {
        option.split_once('=').is_some_and(|(key, list)| {
            key.replace('-', "_").ends_with("modules_load") && list.split(',').any(names)
        })
    };
    found.extend(boot_options(host).iter().any(listed).then(|| "the kernel command line".to_owned()));
    Ok(found)
}
