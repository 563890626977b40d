//! Finds the libraries that go into a command, beside the `papi` that is running.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The installed libraries. Keep it for as long as a command uses a path that it gave.
#[derive(Debug)]
pub(crate) struct Installation {
    /// `PREFIX/lib`.
    folder: PathBuf,
    /// Another way to that folder, and the descriptor that it leads through.
    detour: Option<(PathBuf, File)>,
}

impl Installation {
    /// The installation that this program is part of.
    pub(crate) fn find() -> Result<Self> {
        let program =
            std::env::current_exe().context("cannot find the path of the papi executable")?;
        let prefix = program.ancestors().nth(2).unwrap_or(Path::new("/"));
        let folder = prefix.join("lib");
        // The loader's lists have no way to quote the characters that it splits at or expands.
        let bytes = folder.as_os_str().as_encoded_bytes();
        let is_awkward = bytes.iter().any(|byte| b" :;$".contains(byte)) && folder.exists();
        let detour = is_awkward.then(|| detour_to(&folder)).transpose();
        let detour = detour.with_context(|| format!("cannot open {}", folder.display()))?;
        Ok(Self { folder, detour })
    }

    /// A path that the loader can take, for a file or folder below `PREFIX/lib`.
    pub(crate) fn library(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        ensure!(
            (path.try_exists()).with_context(|| format!("cannot find {}", path.display()))?,
            "{} is missing, as 'cargo install' installs no libraries; use the papi of rpapi's \
             tarball or .deb, or run 'make install PREFIX=DIR' in its sources",
            path.display()
        );
        Ok((self.detour.as_ref()).map_or(path, |(folder, _)| folder.join(name)))
    }
}

fn detour_to(folder: &Path) -> std::io::Result<(PathBuf, File)> {
    let opened = File::open(folder)?;
    let path = std::fs::canonicalize("/proc/self")?.join(format!("fd/{}", opened.as_raw_fd()));
    Ok((path, opened))
}
