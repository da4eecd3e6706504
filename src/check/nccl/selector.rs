//! NCCL's lists of devices and interfaces: prefixes, unless `=` leads; `^` excludes.

pub struct Selector<'a> {
    excludes: bool,
    exact: bool,
    entries: Vec<(&'a str, Option<u8>)>,
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Self {
        let list = text.strip_prefix('^').unwrap_or(text);
        let names = list.strip_prefix('=').unwrap_or(list);
        let entry = |entry: &'a str| {
            let mut parts = entry.split(':');
            (parts.next().unwrap_or_default(), parts.next().and_then(|port| port.parse().ok()))
        };
        let entries = names.split(',').map(entry).filter(|(name, _)| !name.is_empty()).collect();
        Self { excludes: list != text, exact: names != list, entries }
    }

    pub fn takes(&self, name: &str, port: u8) -> bool {
        let matches = |&(entry, wanted): &(&str, Option<u8>)| {
            (name == entry || (!self.exact && name.starts_with(entry))) && wanted.is_none_or(|n| n == port)
        };
        (self.entries.is_empty() || self.entries.iter().any(matches)) != self.excludes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_prefix_unless_the_list_is_exact() {
        let taken = |list| ["mlx5_1", "mlx5_10", "mlx5_2"].map(|name| Selector::parse(list).takes(name, 1));
        assert_eq!(taken("mlx5_1"), [true, true, false]);
        assert_eq!(taken("=mlx5_1,mlx5_2:2"), [true, false, false]);
        assert_eq!(taken("^mlx5_1"), [false, false, true]);
        assert_eq!(taken("^=mlx5_1:1"), [false, true, true]);
        assert_eq!(taken(""), [true; 3]);
    }
}
