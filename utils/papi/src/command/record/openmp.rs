//! `--openmp-runtime llvm`: LLVM's OpenMP runtime in place of gcc's, which has no OMPT.

use std::ffi::{OsStr, c_void};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use libloading::Library;

use tempfile::TempDir;

use crate::command::preload::Variable;

/// Debian's name, and everyone else's.
const NAMES: [&str; 2] = ["libomp.so.5", "libomp.so"];
const GNU_NAME: &str = "libgomp.so.1";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Runtime {
    /// The one that the program was linked with
    Own,
    /// LLVM's libomp, in place of gcc's libgomp, which has no OMPT
    Llvm,
}

/// LLVM's runtime, for as long as this value lasts.
///
/// It is preloaded, which also reaches programs that bring a libgomp of their own. But it must be
/// found under libgomp's name too: with `OMP_PROC_BIND`, merely loading the real one binds the main
/// thread to one CPU, and libomp would then put all its threads there.
pub(super) struct Replacement {
    pub(super) library: PathBuf,
    folder: TempDir,
}

impl Replacement {
    pub(super) fn prepare() -> Result<Self> {
        let library = find()?;
        let folder = tempfile::Builder::new().prefix("papi-openmp-").tempdir();
        let folder = folder.context("cannot make a temporary folder; set TMPDIR")?;
        for (path, separators) in [(&*library, " :$"), (folder.path(), ":;$")] {
            ensure!(
                !path.to_string_lossy().contains(|c| separators.contains(c)),
                "the dynamic loader cannot use the path {path:?}; use a path without any of {separators:?}"
            );
        }
        std::os::unix::fs::symlink(&library, folder.path().join(GNU_NAME))
            .with_context(|| format!("cannot make a link in {}", folder.path().display()))?;
        Ok(Self { library, folder })
    }

    /// The variable that has the loader look in our folder first.
    pub(super) fn search_path(&self) -> Variable {
        const NAME: &str = "LD_LIBRARY_PATH";
        let mut list = self.folder.path().as_os_str().to_owned();
        // An empty entry would be the working directory.
        if let Some(inherited) = std::env::var_os(NAME).filter(|list| !list.is_empty()) {
            list.extend([OsStr::new(":"), &inherited]);
        }
        (NAME.into(), list)
    }
}

/// Asks the loader, so that `LD_LIBRARY_PATH` and its cache count as they do for the command.
#[expect(unsafe_code, reason = "the library's own code runs")]
fn find() -> Result<PathBuf> {
    const REMEDY: &str = "install LLVM's OpenMP runtime (libomp-dev on Debian, libomp on Fedora), \
                          or put its folder first in LD_LIBRARY_PATH";
    // SAFETY: the runtime starts only when it is first called, which it is not here.
    let open = |name: &str| unsafe { Library::new(name) };
    let library = open(NAMES[0])
        .or_else(|first| open(NAMES[1]).map_err(|_| first))
        .with_context(|| format!("--openmp-runtime llvm needs libomp; {REMEDY}"))?;
    // SAFETY: the symbol is used only as an address.
    let entry = unsafe { library.get::<*const c_void>(c"GOMP_parallel") }.ok();
    let path = entry.and_then(|entry| rpapi_os::objects::library_at(entry.addr()));
    let path = path.with_context(|| {
        format!(
            "the libomp that was found lacks the GOMP entry points that gcc's code calls; {REMEDY}"
        )
    })?;
    Ok(std::path::absolute(path)?)
}
