//! The lines and the inlined functions at an address, from DWARF.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use anyhow::{Result, ensure};
use gimli::{DwarfPackage, EndianSlice, NativeEndian, SectionId};

use super::image::Image;
use super::places::Places;
use super::scopes::{self, Scopes};

pub(super) type Bytes = EndianSlice<'static, NativeEndian>;
type Sections = gimli::Dwarf<Bytes>;

/// They say nothing of code, and need not be decompressed.
const UNUSED: [SectionId; 5] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugTypes,
];

pub(super) struct Dwarf {
    context: Context<Bytes>,
    scopes: Scopes,
    places: Places,
    program: PathBuf,
    packages: Vec<DwarfPackage<Bytes>>,
    /// The first `.dwo` file that was not found.
    pub(super) missing: OnceCell<PathBuf>,
}

/// A function, and the place in it. Any part may be empty.
#[derive(Default)]
pub(super) struct Call {
    /// What belongs before a name of C++ that is not mangled.
    pub(super) scope: String,
    pub(super) name: String,
    /// The name of the file that defines it, unless its name is mangled.
    pub(super) home: Option<String>,
    pub(super) source: String,
    pub(super) line: u32,
}

fn section(image: &Image, name: Option<&str>) -> Result<Bytes> {
    let bytes = name.map_or(Ok(&[][..]), |name| image.debug_section(name))?;
    Ok(Bytes::new(bytes, NativeEndian))
}

impl Dwarf {
    /// That in `image`, which is `program` or its debug file.
    pub(super) fn open(image: &Image, program: &Path, places: &Places) -> Result<Self> {
        let used = |id: SectionId| (!UNUSED.contains(&id)).then(|| id.name());
        let mut sections = Sections::load(|id| section(image, used(id)))?;
        if let Some(shared) = places.supplement(image) {
            sections.load_sup(|id| section(&shared, used(id)))?;
        }
        let package = |file: Image| {
            let nothing = Bytes::new(&[], NativeEndian);
            DwarfPackage::load(|id| section(&file, id.dwo_name()), nothing).ok()
        };
        let packages = places.split(&program.with_added_extension("dwp"), program);
        Ok(Self {
            context: Context::from_dwarf(sections)?,
            scopes: Scopes::default(),
            places: places.clone(),
            program: program.into(),
            packages: packages.filter_map(package).collect(),
            missing: OnceCell::new(),
        })
    }

    /// A function, then those that are inlined into it. An error means that the information is damaged.
    pub(super) fn calls(&self, address: u64) -> Result<Vec<Call>> {
        let mut frames = self.complete(self.context.find_frames(address))?;
        let unit = self.complete(self.context.find_dwarf_and_unit(address));
        let (mut calls, mut outermost) = (Vec::new(), None);
        while let Some(frame) = frames.next()? {
            let mut call = Call::default();
            if let Some(place) = frame.location {
                call.source = place.file.unwrap_or_default().into();
                call.line = place.line.unwrap_or(0);
                ensure!(call.line == 0 || place.file.is_some(), "a line has no file");
            }
            outermost = unit.zip(frame.dw_die_offset);
            if let Some(function) = frame.function {
                let name = function.raw_name()?;
                let plain = outermost.filter(|_| !name.starts_with("_Z"));
                call.home = plain.and_then(|(unit, entry)| scopes::file_of(unit, entry));
                let scope = plain.and_then(|(unit, entry)| self.scopes.of(unit, entry));
                (call.scope, call.name) = (scope.unwrap_or_default(), name.into());
            }
            calls.push(call);
        }
        // The functions that the linker has discarded are placed at 0, over those that are there.
        if let Some((unit, entry)) = outermost
            && let Some(range) = unit.die_ranges(&unit.entry(entry)?)?.next()?
            && range.begin == 0
        {
            calls.clear();
        }
        calls.reverse();
        Ok(calls)
    }

    /// Gives a lookup the parts of split DWARF that it asks for.
    fn complete<L>(&self, mut lookup: LookupResult<L>) -> L::Output
    where
        L: LookupContinuation<Buf = Bytes>,
    {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split_unit(&load).map(Arc::new));
                }
            }
        }
    }

    fn split_unit(&self, wanted: &SplitDwarfLoad<Bytes>) -> Option<Sections> {
        let packed = |it: &DwarfPackage<Bytes>| it.find_cu(wanted.dwo_id, &wanted.parent).ok()?;
        let alone = |file: Image| {
            let mut sections = Sections::load(|id| section(&file, id.dwo_name())).ok()?;
            sections.make_dwo(&wanted.parent);
            let mut headers = sections.units();
            let mut units = std::iter::from_fn(|| sections.unit(headers.next().ok()??).ok());
            (units.any(|unit| unit.dwo_id == Some(wanted.dwo_id))).then_some(sections)
        };
        let parts = [wanted.comp_dir, wanted.path].into_iter().flatten();
        let path = PathBuf::from_iter(parts.map(|part| OsStr::from_bytes(part.slice())));
        let found = self.packages.iter().find_map(packed);
        let found = found.or_else(|| self.places.split(&path, &self.program).find_map(alone));
        if found.is_none() {
            self.missing.get_or_init(|| path);
        }
        found
    }
}
