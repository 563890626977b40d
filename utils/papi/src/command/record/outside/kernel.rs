//! The names of the kernel's functions.

use std::cell::OnceCell;

/// They are read at the first question. A user who may not see addresses gets none.
#[derive(Default)]
pub(super) struct KernelNames(OnceCell<Vec<(u64, Box<str>)>>);

fn parse(line: &str) -> Option<(u64, Box<str>)> {
    let mut words = line.split_whitespace();
    let (address, kind, name) = (words.next()?, words.next()?, words.next()?);
    let address = u64::from_str_radix(address, 16).ok()?;
    (address != 0 && "tTwW".contains(kind)).then(|| (address, name.into()))
}

impl KernelNames {
    /// By address.
    pub(super) fn all(&self) -> &[(u64, Box<str>)] {
        self.0.get_or_init(|| {
            let text = std::fs::read_to_string("/proc/kallsyms").unwrap_or_default();
            let mut all: Vec<_> = text.lines().filter_map(parse).collect();
            all.sort_by_key(|(start, _)| *start);
            all
        })
    }

    pub(super) fn at(&self, address: u64) -> Option<&str> {
        let all = self.all();
        let after = all.partition_point(|(start, _)| *start <= address);
        Some(&all[after.checked_sub(1)?].1)
    }
}
