//! Which libraries the command's own file asks for, and where.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use object::NativeEndian;
use object::elf::{DT_NEEDED, DT_RUNPATH, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader};
use object::read::{ReadCache, StringTable};

#[derive(Debug, Default)]
pub(crate) struct Program {
    /// The sonames that it is linked with.
    pub(crate) libraries: Vec<String>,
    /// The folders that it names for them, which the loader searches after `LD_LIBRARY_PATH`.
    pub(crate) run_path: Vec<PathBuf>,
}

impl Program {
    /// `None` unless `name` leads to a dynamically linked program.
    pub(crate) fn named(name: &OsStr) -> Option<Self> {
        Self::at(&search(name)?)
    }

    fn at(path: &Path) -> Option<Self> {
        let file = &ReadCache::new(File::open(path).ok()?);
        let header = FileHeader64::<NativeEndian>::parse(file).ok()?;
        let sections = header.sections(NativeEndian, file).ok()?;
        let (entries, strings) = sections.dynamic(NativeEndian, file).ok()??;
        // Read whole, because the cache gives up on a string as long as some run paths are.
        let strings = sections.section(strings).ok()?;
        let strings = strings.data(NativeEndian, file).ok()?;
        let strings = StringTable::new(strings, 0, strings.len() as u64);
        let texts = |tag| {
            (entries.iter())
                .filter(move |entry| entry.tag32(NativeEndian) == Some(tag))
                .filter_map(|entry| str::from_utf8(entry.string(NativeEndian, strings).ok()?).ok())
        };
        Some(Self {
            libraries: texts(DT_NEEDED).map(String::from).collect(),
            run_path: (texts(DT_RUNPATH).flat_map(|list| folders(list, path))).collect(),
        })
    }
}

/// The folders of the run path of `program`.
fn folders(list: &str, program: &Path) -> Vec<PathBuf> {
    let real = program.canonicalize().unwrap_or_default();
    let origin = real.parent().unwrap_or(&real).to_string_lossy();
    let expand = |it: &str| it.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
    list.split(':').map(|it| expand(it).into()).collect()
}

/// The file that `execvp` would run.
fn search(name: &OsStr) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        (path.metadata()).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(name.into()).filter(is_program);
    }
    let folders = std::env::var_os("PATH")?;
    let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(name));
    paths.find(is_program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_on_the_path_names_its_libraries() {
        let shell = Program::named("sh".as_ref()).unwrap();
        assert!(shell.libraries.contains(&"libc.so.6".into()));
    }

    #[test]
    fn scripts_cut_programs_and_folders_say_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let shell = std::fs::read(search("sh".as_ref()).unwrap()).unwrap();
        for content in [b"#!/bin/sh\n", &shell[..100], &shell[..0]] {
            let path = folder.path().join("program");
            std::fs::write(&path, content).unwrap();
            assert!(Program::at(&path).is_none());
        }
        assert!(Program::named(folder.path().as_os_str()).is_none());
    }
}
