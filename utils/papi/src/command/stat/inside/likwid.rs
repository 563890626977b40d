//! Decides whether a program gets our stand-in for LIKWID's library.
//!
//! The preloaded library takes the markers either way. The stand-in only lets a program start whose
//! LIKWID is not there, and must not hide a real one, of which the program may use other parts.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::program::Program;

const SONAME_START: &str = "liblikwid.so.";
const LOADER_CACHE: &str = "/etc/ld.so.cache";

/// What the programs that `command` starts are linked with is not known, and is taken to be the
/// system's LIKWID if it has any.
pub(crate) fn needs_stand_in(command: &[OsString]) -> bool {
    let program = command.first().and_then(|name| Program::named(name));
    let program = program.unwrap_or_default();
    let needed = &program.libraries;
    let is_in_run_path = |name: &String| program.run_path.iter().any(|it| it.join(name).exists());
    let mut wanted = needed.iter().filter(|name| name.starts_with(SONAME_START));
    // A program that is not linked with LIKWID may open it by this name.
    let opens_its_own = wanted.clone().next().is_none() && is_in_run_path(&"liblikwid.so".into());
    !opens_its_own
        && !wanted.any(is_in_run_path)
        && is_missing_from(&std::fs::read(LOADER_CACHE).unwrap_or_default(), needed)
}

/// In each of its formats, the cache holds the path of every library as a C string.
fn is_missing_from(cache: &[u8], needed: &[String]) -> bool {
    let paths = cache
        .split(|&byte| byte == 0)
        .filter(|it| it.starts_with(b"/"));
    let installed: Vec<_> = paths
        .filter_map(|path| Some((path, path.rsplit(|&byte| byte == b'/').next()?)))
        .filter(|(_, name)| name.starts_with(SONAME_START.as_bytes()))
        .filter(|(path, _)| Path::new(OsStr::from_bytes(path)).exists())
        .map(|(_, name)| name)
        .collect();
    let mut wanted = needed.iter().filter(|name| name.starts_with(SONAME_START));
    installed.is_empty() || wanted.any(|name| !installed.contains(&name.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_library_that_is_missing_is_stood_in_for() {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("liblikwid.so.5.2");
        let cache = format!("head\0/lib/libc.so.6\0{}\0", library.display());
        let is_missing = |needed: &str| is_missing_from(cache.as_bytes(), &[needed.into()]);
        assert!(is_missing("libc.so.6"), "the cache is stale");
        std::fs::write(&library, "").unwrap();
        assert!(!is_missing("libc.so.6"));
        assert!(!is_missing("liblikwid.so.5.2"));
        assert!(is_missing("liblikwid.so.5.4"));
    }
}
