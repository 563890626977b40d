//! Reads `/proc` and `/sys`, where any file may be missing.

#![forbid(unsafe_code)]

use std::cell::OnceCell;
use std::path::Path;
use std::str::FromStr;

use rpapi_os::{Error, file};

/// Bounds a CPU list, far above the kernel's own limit.
const MAX_CPUS: u32 = 1 << 20;

/// The kernel's files under one root, which tests point at a sample tree.
pub(crate) struct KernelFiles<'a> {
    root: &'a Path,
    /// The first shortage, which has made a file seem to be missing.
    pub(crate) shortage: OnceCell<Error>,
}

impl<'a> KernelFiles<'a> {
    pub(crate) fn new(root: &'a Path) -> Self {
        Self {
            root,
            shortage: OnceCell::new(),
        }
    }

    /// The file's text without the space around it.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        let text = file::text(self.root.join(path));
        text.map_err(|error| self.shortage.set(error)).ok()?
    }

    pub(crate) fn number<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    /// A list of CPUs or nodes in the form `0-3,8`.
    pub(crate) fn list(&self, path: &str) -> Option<Vec<u32>> {
        parse_cpu_list(&self.text(path)?)
    }
}

/// The members of a list in the form `0-3,8`.
pub fn parse_cpu_list(list: &str) -> Option<Vec<u32>> {
    let mut members = Vec::new();
    for range in list.split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let last = last.parse().ok().filter(|&last| last < MAX_CPUS)?;
        // The kernel's lists ascend, which also bounds their length.
        let is_next = |first: &u32| members.last().is_none_or(|before| before < first);
        members.extend(first.parse().ok().filter(is_next)?..=last);
    }
    Some(members)
}

/// The value on the first line of the form `key : value`.
pub(crate) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find_map(|(name, value)| (name.trim() == key).then(|| value.trim()))
}

/// The number on the first line of the form `key: 12 kB`.
pub(crate) fn kib_field(text: &str, key: &str) -> Option<u64> {
    field(text, key)?.strip_suffix(" kB")?.parse().ok()
}

/// A tree of files for tests.
#[cfg(test)]
pub(crate) struct SampleTree(tempfile::TempDir);

#[cfg(test)]
impl SampleTree {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn add(&self, path: &str, text: &str) -> &Self {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    pub(crate) fn files(&self) -> KernelFiles<'_> {
        KernelFiles::new(self.0.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_expanded_and_malformed_ones_refused() {
        let tree = SampleTree::new();
        let parse = |text| tree.add("list", text).files().list("list");
        assert_eq!(parse("0-2,8,10-11"), Some(vec![0, 1, 2, 8, 10, 11]));
        assert_eq!(parse(""), Some(vec![]));
        assert_eq!(parse("0-x"), None);
        assert_eq!(parse("0-1000000,0-1000000"), None);
        assert_eq!(parse("0-4000000000"), None);
    }

    #[test]
    fn a_key_must_match_whole() {
        let text = "model name\t: Some CPU: fast\nmodel\t\t: 85\n";
        assert_eq!(field(text, "model"), Some("85"));
        assert_eq!(field(text, "model name"), Some("Some CPU: fast"));
        assert_eq!(field(text, "name"), None);
    }
}
