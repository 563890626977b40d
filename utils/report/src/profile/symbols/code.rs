//! A file that is what it was during the run, with all that describes it.

use std::cell::Cell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::dwarf::{Call, Dwarf};
use super::image::Image;
use super::names::Fortran;
use super::places::Places;
use super::table::Table;
use crate::profile::sites::Named;
use crate::profile::{Kind, Module};

const VDSO: &str = "linux-vdso.so.1";
const FORTRAN_EXTENSIONS: [&str; 7] = ["f", "for", "ftn", "f90", "f95", "f03", "f08"];

pub(super) struct Code {
    pub(super) image: Image,
    table: Table,
    /// The file itself, or its separate debug file.
    described_in: PathBuf,
    dwarf: Option<Dwarf>,
    is_damaged: Cell<bool>,
}

impl Module {
    /// Without a build id, only its age tells whether a file was rebuilt.
    pub(super) fn is_newer_than(&self, started: Option<u64>) -> bool {
        self.build_id.is_none()
            && (Path::new(&self.path).metadata().ok().zip(started))
                .is_some_and(|(file, started)| file.mtime().max(0) as u64 > started)
    }

    /// An error's text continues a sentence that begins with the path.
    pub(super) fn image(&self, is_newer: bool) -> Result<Image> {
        let image = if self.path == VDSO {
            Image::vdso().map_err(|error| anyhow!("cannot be read: {error}"))?
        } else {
            // A relative path would lead elsewhere than during the run.
            ensure!(self.path.starts_with('/'), "is gone");
            Image::open(Path::new(&self.path))?
        };
        ensure!(
            image.build_id() == self.build_id,
            "is not the file that was recorded (its build id differs)"
        );
        ensure!(!is_newer, "has no build id and is newer than the run");
        Ok(image)
    }
}

impl Code {
    pub(super) fn open(module: &Module, is_newer: bool, places: &Places) -> Result<Self> {
        let copy = || places.copy_of(Path::new(&module.path), module.build_id.as_ref()?);
        let image = (module.image(is_newer)).or_else(|problem| copy().ok_or(problem))?;
        let debug_file = (!image.has_dwarf()).then(|| places.debug_file(&image));
        let debug_file = debug_file.flatten();
        let described = debug_file.as_ref().unwrap_or(&image);
        let dwarf = Dwarf::open(described, &image.path, places).ok();
        Ok(Self {
            described_in: described.path.clone(),
            is_damaged: Cell::new(dwarf.is_none()),
            dwarf,
            table: Table::new(&image, debug_file.or_else(|| image.mini_debug_info())),
            image,
        })
    }

    /// The function at an address, then those that are inlined into it. Empty if it has no name.
    pub(super) fn functions(&self, address: u64) -> Vec<Named> {
        let calls = self.dwarf.as_ref().map(|dwarf| dwarf.calls(address));
        let calls = calls.and_then(|it| it.inspect_err(|_| self.is_damaged.set(true)).ok());
        let mut calls = calls.into_iter().flatten();
        let mut outermost = calls.next().unwrap_or_default();
        // Only a symbol of C++ has the whole signature.
        if let Some(symbol) = self.table.at(address, outermost.line != 0)
            && (symbol.is_exported || symbol.name.starts_with("_Z") || outermost.name.is_empty())
        {
            (outermost.scope, outermost.name) = (String::new(), symbol.name.into());
        }
        if outermost.name.is_empty() {
            return Vec::new();
        }
        let calls = [outermost].into_iter().chain(calls);
        let calls = calls.filter(|call| !call.name.is_empty());
        calls.map(|call| self.site(call)).collect()
    }

    fn site(&self, call: Call) -> Named {
        let is_fortran = Path::new(&call.source).extension().map(|extension| {
            (FORTRAN_EXTENSIONS.iter()).any(|known| extension.eq_ignore_ascii_case(known))
        });
        let fortran = match is_fortran {
            Some(true) => self.table.fortran().or(Some(Fortran::Plain)),
            Some(false) => None,
            None => self.table.fortran_of(&call.name),
        };
        let mut named = super::named(Kind::Function, &call.name, fortran);
        named.site.name.insert_str(0, &call.scope);
        let by_file = call
            .home
            .map(|file| format!("{} [{file}]", named.site.name));
        named.signature = named.signature.or(by_file);
        (named.site.source, named.site.line) = (call.source, call.line);
        named
    }

    /// Why some of what the compiler has written could not be read.
    pub(super) fn note(&self) -> Option<String> {
        let missing = self.dwarf.as_ref().and_then(|dwarf| dwarf.missing.get());
        if self.is_damaged.get() {
            return Some(format!(
                "{} has damaged debugging information, so lines and inlined functions are missing",
                self.described_in.display()
            ));
        }
        Some(format!(
            "{} is missing or belongs to another build, so inlined functions are missing; if you \
             have a copy, name its folder with --debug-dir",
            missing?.display()
        ))
    }
}
