//! Looking around in sysfs, to find events.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::{fs, io};

use rpapi_kit::Result;

use crate::file::refusal;

/// The names and paths in a folder, with `temp2` before `temp10`. A folder that is not there is
/// empty.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let listing = match fs::read_dir(folder) {
        Ok(listing) => listing,
        Err(cause) if is_absence(&cause) => return Ok(Vec::new()),
        Err(cause) => return Err(refusal(folder, "list", &cause)),
    };
    let mut entries = Vec::new();
    for entry in listing {
        let named =
            |entry: fs::DirEntry| Some((entry.file_name().into_string().ok()?, entry.path()));
        entries.extend(rpapi_os::file::if_present(entry)?.and_then(named));
    }
    entries.sort_by_cached_key(|(name, _)| {
        let (word, number, rest) = split_at_number(name);
        (word.to_owned(), number, rest.to_owned())
    });
    Ok(entries)
}

fn is_absence(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

/// A name's first number, with what comes before and after it.
pub(crate) fn split_at_number(name: &str) -> (&str, Option<u32>, &str) {
    let from_number = name.trim_start_matches(|c: char| !c.is_ascii_digit());
    let rest = from_number.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = from_number[..from_number.len() - rest.len()].parse().ok();
    (&name[..name.len() - from_number.len()], number, rest)
}
