//! Loads our libraries into a command. What the user has set in its variables stays, and takes
//! precedence.

mod installation;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub(crate) use installation::Installation;

/// AddressSanitizer otherwise refuses to start unless its own library comes first. Ours define
/// nothing that it intercepts.
const ASAN_ALLOWS_PRELOADING: &str = "verify_asan_link_order=0";

/// A variable and its value.
pub(crate) type Variable = (OsString, OsString);

/// The variables that load `libraries`, from [`Installation::library`],
/// into a command and all that it starts.
pub(crate) fn preloading(libraries: &[PathBuf]) -> Vec<Variable> {
    preloading_around(&[], libraries)
}

/// Likewise, with some before those that the user preloads.
pub(crate) fn preloading_around(before: &[PathBuf], after: &[PathBuf]) -> Vec<Variable> {
    let [before, after] = [before, after].map(|paths| paths.iter().map(OsString::from));
    // Of these options, the last that names a flag counts.
    let options = [ASAN_ALLOWS_PRELOADING.into()].into_iter();
    vec![
        list(
            "LD_PRELOAD",
            before.chain(inherited("LD_PRELOAD")).chain(after),
        ),
        list("ASAN_OPTIONS", options.chain(inherited("ASAN_OPTIONS"))),
    ]
}

/// The variable that has the loader look in `folder` for what the user's folders lack.
pub(crate) fn searching(folder: &Path) -> Variable {
    let folders = inherited("LD_LIBRARY_PATH").into_iter();
    list("LD_LIBRARY_PATH", folders.chain([folder.into()]))
}

/// An empty value is taken for none: in a list of folders it would be the working directory.
pub(crate) fn inherited(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn list(name: &str, items: impl Iterator<Item = OsString>) -> Variable {
    (name.into(), Vec::from_iter(items).join(OsStr::new(":")))
}
