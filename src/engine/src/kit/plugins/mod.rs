//! Finds the plug-ins in `PAPI_COMPONENT_PATH` and registers them.

mod file;
mod foreign;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

pub(super) use file::refused_by_loader;
use foreign::{ForeignCounters, Plugin};
use rpapi_kit::plugin::table::Table;
use rpapi_kit::{About, Component, Error, Event, Result, Target};
use rpapi_os::stderr::warn;

use crate::ComponentId;
use crate::kit::adapter::{is_name, register, register_with};
use crate::kit::bridge::Bridge;

/// Loads one plug-in and registers its component.
pub fn load_plugin(path: &Path) -> Result<ComponentId> {
    register_plugin(file::table_in(path)?)
}

fn register_plugin(table: &'static Table) -> Result<ComponentId> {
    let poison = Arc::default();
    register_with(Plugin::create(table, Arc::clone(&poison))?, poison)
}

/// Each file that `PAPI_COMPONENT_PATH` leads to, with its table or the reason why it has none; and the
/// library in `PAPI_BRIDGE`.
pub struct Plugins(Vec<(PathBuf, Result<&'static Table>)>, Option<Bridge>);

impl Plugins {
    /// Loads the files, which may be repeated. It must not happen under a lock: it takes the
    /// loader's, and runs constructors, and any library's constructor may initialise ours. A
    /// shortage is an error, since a plug-in that is refused stays so.
    pub fn load() -> Result<Self> {
        let Some(folders) = rpapi_os::process::trusted_variable("PAPI_COMPONENT_PATH") else {
            return Ok(Self(Vec::new(), Bridge::load()?));
        };
        let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
        for entry in env::split_paths(&folders) {
            let files = plugins_at(&entry).unwrap_or_else(|cause| {
                let message = "this part of PAPI_COMPONENT_PATH cannot be read";
                found.push((entry, Err(Error::system(message, &cause))));
                Vec::new()
            });
            for path in files {
                if seen.insert(fs::canonicalize(&path).unwrap_or_else(|_| path.clone())) {
                    let table = file::table_in(&path);
                    found.push((path, table));
                }
            }
        }
        for (path, table) in &found {
            if let Err(error) = table
                && error.is_shortage()
            {
                return Err(error.clone().about(path.display()));
            }
        }
        Ok(Self(found, Bridge::load()?))
    }

    /// Registers a component for each. What cannot be used becomes a disabled component, which is
    /// where users look for the reason.
    pub fn register(self) {
        let refusal =
            |(path, table): (_, Result<_>)| Some((path, table.and_then(register_plugin).err()?));
        let refused: Vec<(PathBuf, _)> = self.0.into_iter().filter_map(refusal).collect();
        self.1.into_iter().for_each(Bridge::register);
        // These come last, so that they take no name or place from a plug-in that works.
        for (path, error) in refused {
            if let Err(error) = register(Refused::new(&path, error)) {
                warn(&format!("{} is left out: {error}", path.display()));
                break;
            }
        }
    }
}

/// The files called `*.so` in a folder, in order, or the one file that is named in its place. As in
/// other search paths, what does not exist is passed over; so is an empty entry.
fn plugins_at(entry: &Path) -> io::Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(entry) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory && entry.is_file() => {
            return Ok(vec![entry.to_owned()]);
        }
        Err(error) if error.kind() == io::ErrorKind::Interrupted => fs::read_dir(entry)?,
        listing => listing?,
    };
    let mut files = listing
        .map(|file| Ok(file?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| path.extension() == Some(OsStr::new("so")));
    files.sort();
    Ok(files)
}

/// Stands for a file that could not be loaded.
pub(super) struct Refused {
    about: About,
    reason: Error,
}

impl Refused {
    fn new(path: &Path, reason: Error) -> Self {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.strip_prefix("lib").unwrap_or(&stem).chars().take(48);
        let stem: String = stem
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let mut name = stem.clone();
        for number in 2.. {
            if is_name(&name) && ComponentId::with_prefix(&name).is_none() {
                break;
            }
            name = format!("{stem}-{number}");
        }
        Self::named(name.leak(), path, reason)
    }

    pub(super) fn named(name: &'static str, path: &Path, reason: Error) -> Self {
        let description = path.display().to_string();
        Self {
            about: About::new(name, description.leak()),
            reason,
        }
    }
}

impl Component for Refused {
    type Key = usize;
    type Counters = ForeignCounters;

    fn about(&self) -> About {
        self.about
    }

    fn events(&self) -> Result<Vec<Event<usize>>> {
        Err(self.reason.clone())
    }

    fn open(&self, _: &Target) -> Result<ForeignCounters> {
        Err(self.reason.clone())
    }
}
