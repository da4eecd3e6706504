//! Host lists, as Slurm and pdsh write them: `gpu[01-64],login1`.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, anyhow, bail, ensure};

use crate::{host::user_file::UserFile, model::text::join};

/// Half a million pairs.
pub const MOST: usize = 1024;
const LONGEST_NAME: usize = 255;

/// The hosts of the Slurm allocation that we run in, if any.
pub fn allocation() -> Option<String> {
    ["SLURM_JOB_NODELIST", "SLURM_NODELIST"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|list| !list.is_empty()))
}

/// A list, or the file of that name; with nothing, the Slurm allocation.
pub fn resolve(text: &str) -> anyhow::Result<Vec<String>> {
    let text = text.trim();
    if text.is_empty() {
        let list = allocation().context(
            "no hosts are named, and this is no Slurm allocation. Give a list such as 'gpu[01-64]', or a file.",
        )?;
        return expand(&list).context("in SLURM_JOB_NODELIST");
    }
    let path = Path::new(text.strip_prefix('@').unwrap_or(text));
    if text.starts_with(['@', '/', '.']) || text.contains('/') || path.is_file() {
        from_file(&UserFile::read(path)?)
    } else {
        expand(text)
    }
}

/// Also takes MPI's host files: what follows a name, such as `slots=8` or `:8`, is left out.
pub fn from_file(file: &UserFile) -> anyhow::Result<Vec<String>> {
    let mut list = List::default();
    for (index, line) in file.text.lines().enumerate() {
        let words =
            line.split('#').next().unwrap_or_default().split_whitespace().filter(|word| !word.contains('='));
        let names = words.map(|word| match word.split_once(':') {
            Some((name, slots)) if slots.parse::<u32>().is_ok() => name,
            _ => word,
        });
        list.add(&join(names, " ")).map_err(|error| anyhow!("{}:{}: {error}", file.name, index + 1))?;
    }
    list.finish().with_context(|| file.name.clone())
}

pub fn expand(text: &str) -> anyhow::Result<Vec<String>> {
    let mut list = List::default();
    list.add(text)?;
    list.finish()
}

/// In the order given, each host once.
#[derive(Default)]
struct List {
    names: Vec<String>,
    seen: BTreeSet<String>,
}

impl List {
    fn add(&mut self, text: &str) -> anyhow::Result<()> {
        let mut inside = false;
        let separates = |c: char| {
            inside = c == '[' || (inside && c != ']');
            !inside && (matches!(c, ',' | ';' | '\'' | '"') || c.is_whitespace())
        };
        for pattern in text.split(separates).filter(|pattern| !pattern.is_empty()) {
            for name in expand_pattern(pattern)? {
                ensure!(
                    is_name(&name),
                    "`{name:.60}` is not a host name. Write a list like 'gpu[01-64],login1'."
                );
                if self.seen.insert(name.to_lowercase()) {
                    self.names.push(name);
                }
            }
            ensure!(self.names.len() <= MOST, too_many());
        }
        Ok(())
    }

    fn finish(self) -> anyhow::Result<Vec<String>> {
        ensure!(!self.names.is_empty(), "no host is named. Write a list like 'gpu[01-64],login1'.");
        Ok(self.names)
    }
}

fn too_many() -> String {
    format!("that is more than {MOST} hosts. Test the cluster in parts.")
}

/// It is passed to ssh or a command as one word, which must not read as an option.
pub fn is_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@:%".contains(c))
}

fn expand_pattern(pattern: &str) -> anyhow::Result<Vec<String>> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((stem, after)) = rest.split_once('[') {
        let Some((ranges, after)) = after.split_once(']') else {
            bail!("`{pattern:.60}` lacks a `]`. Write it like gpu[01-64].")
        };
        let mut numbers = Vec::new();
        for range in ranges.split(',').map(str::trim) {
            let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
            let (Ok(from), Ok(to)) = (first.parse::<u32>(), last.parse::<u32>()) else {
                bail!("`{range:.20}` in `{pattern:.60}` is not a range of numbers. Write it like [01-08,11].")
            };
            ensure!(
                from <= to && first.len() <= 10,
                "`{range:.20}` in `{pattern:.60}` runs backwards. Put the lower number first."
            );
            ensure!((numbers.len() + (to - from) as usize + 1) * names.len() <= MOST, too_many());
            numbers.extend((from..=to).map(|number| format!("{number:0width$}", width = first.len())));
        }
        ensure!(names[0].len() + stem.len() <= LONGEST_NAME, "`{pattern:.60}` is too long for a host name.");
        names = names
            .iter()
            .flat_map(|name| numbers.iter().map(move |number| format!("{name}{stem}{number}")))
            .collect();
        rest = after;
    }
    Ok(names.into_iter().map(|name| format!("{name}{rest:.256}")).collect())
}

/// The other way: a list that `expand`, Slurm and pdsh read.
pub fn fold<S: AsRef<str>>(names: &[S]) -> String {
    let parts: Vec<_> = names
        .iter()
        .map(|name| {
            name.as_ref().split_at(name.as_ref().trim_end_matches(|c: char| c.is_ascii_digit()).len())
        })
        .collect();
    let follows = |a: &(&str, &str), b: &(&str, &str)| {
        a.1.parse::<u32>()
            .is_ok_and(|number| format!("{:0width$}", u64::from(number) + 1, width = a.1.len()) == b.1)
    };
    let is_numbered = |part: &(&str, &str)| (1..10).contains(&part.1.len());
    let families =
        parts.chunk_by(|a, b| a.0 == b.0 && is_numbered(a) && is_numbered(b)).map(|family| match family {
            [(stem, digits)] => format!("{stem}{digits}"),
            _ => {
                let ranges = family.chunk_by(follows).map(|run| match run {
                    [first, .., last] => format!("{}-{}", first.1, last.1),
                    _ => run[0].1.to_owned(),
                });
                format!("{}[{}]", family[0].0, join(ranges, ","))
            }
        });
    join(families, ",")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_expand_as_slurm_does() {
        let expanded = |text| expand(text).unwrap().join(" ");
        assert_eq!(expanded("gpu[08-10,12],login gpu09"), "gpu08 gpu09 gpu10 gpu12 login");
        assert_eq!(expanded("'r[1-2]n[9-10].ib'"), "r1n9.ib r1n10.ib r2n9.ib r2n10.ib");
    }

    #[test]
    fn slips_are_refused_at_once() {
        for (text, cause) in [
            ("gpu[01-64", "lacks a `]`"),
            ("gpu[9-1]", "backwards"),
            ("gpu[a-c]", "not a range"),
            ("gpu[0-4000000000]", "more than 1024"),
            ("a[1-99]b[1-99]", "more than 1024"),
            ("-v", "not a host name"),
            ("gpu1]", "not a host name"),
            (" , ", "no host"),
        ] {
            assert!(expand(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }

    #[test]
    fn host_files_of_mpi_are_read() {
        let file = UserFile::new("hosts", "# rack 1\nn1 slots=8\n\nn2:8\nn[3-4] # new\n");
        assert_eq!(from_file(&file).unwrap(), ["n1", "n2", "n3", "n4"]);
        assert!(
            from_file(&UserFile::new("hosts", "n1\nn$2")).unwrap_err().to_string().starts_with("hosts:2:")
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn folding_loses_nothing(names in prop::collection::btree_set("[ab]-?[019]{0,3}", 1..30)) {
            let names = Vec::from_iter(names);
            prop_assert_eq!(expand(&fold(&names)).unwrap(), names);
        }

        #[test]
        fn whatever_is_accepted_is_a_name(text in r"[a-c0-9\[\], é;-]{0,16}") {
            prop_assert!(expand(&text).unwrap_or_default().iter().all(|name| is_name(name)));
        }
    }
}
