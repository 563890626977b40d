//! An executable or a library on disk. Only the parts that are asked for are read.

#![forbid(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::fmt::Write;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use object::elf::{
    ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID, PF_X, PT_INTERP, PT_LOAD, ProgramHeader64,
    SHF_COMPRESSED, STT_FUNC, Sym64,
};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{NativeEndian, ReadCache, ReadRef};
use rpapi_os::file::{self, OFlag};
use rpapi_shared_memory::record::{Clue, Name, Tree};

use crate::{Section, Tables};

type Header = FileHeader64<NativeEndian>;
type Symbol = Sym64<NativeEndian>;

const ALL: [&str; 2] = [".symtab", ".strtab"];
const EXPORTS: [&str; 2] = [".dynsym", ".dynstr"];
/// The functions of a file that is younger are kept, if its symbols take no more room than that.
const NEW: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_KEPT_BYTES: u64 = 2 << 20;

/// A file in ELF's 64-bit format.
pub struct Image {
    file: ReadCache<File>,
    is_new: bool,
}

/// What a profile knows a file by: its build id in hexadecimal, a space, and its absolute path.
pub fn identity(build_id: &[u8], path: &Path) -> Vec<u8> {
    let mut text = String::new();
    // Writing to a string cannot fail.
    (build_id.iter()).for_each(|byte| _ = write!(text, "{byte:02x}"));
    [text.as_bytes(), path.as_os_str().as_bytes()].join(&b' ')
}

/// The path that a file had, given what `/proc` says of it.
pub fn without_deletion_mark(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    Path::new(OsStr::from_bytes(
        bytes.strip_suffix(b" (deleted)").unwrap_or(bytes),
    ))
}

impl Image {
    /// `None` if it cannot be read, or is anything else.
    pub fn open(path: &Path) -> Option<Self> {
        Self::of(file::open_without_waiting(path, OFlag::O_RDONLY).ok()?)
    }

    /// Likewise, for a file that is open.
    pub fn of(file: File) -> Option<Self> {
        let age = file.metadata().and_then(|it| it.modified()).ok()?.elapsed();
        let (file, is_new) = (ReadCache::new(file), age.unwrap_or_default() < NEW);
        Some(Self { file, is_new }).filter(|image| image.header().is_some())
    }

    fn header(&self) -> Option<&Header> {
        Header::parse(&self.file).ok()
    }

    fn segments(&self) -> impl Iterator<Item = &ProgramHeader64<NativeEndian>> {
        let list = |header: &Header| header.program_headers(NativeEndian, &self.file).ok();
        self.header().and_then(list).into_iter().flatten()
    }

    fn find(&self, name: &str) -> Option<&<Header as FileHeader>::SectionHeader> {
        let header = self.header()?;
        let sections = header.section_headers(NativeEndian, &self.file).ok()?;
        let names = sections.get(header.shstrndx(NativeEndian, &self.file).ok()? as usize)?;
        let names = names.data(NativeEndian, &self.file).ok()?;
        sections.iter().find(|section| {
            let own = names.get(section.sh_name(NativeEndian) as usize..);
            let rest = own.and_then(|own| own.strip_prefix(name.as_bytes()));
            rest.is_some_and(|rest| rest.first() == Some(&0))
        })
    }

    /// A section, unless it is compressed.
    pub fn section(&self, name: &str) -> Option<Section> {
        let section = self.find(name)?;
        (section.sh_flags(NativeEndian) & u64::from(SHF_COMPRESSED) == 0).then_some(())?;
        let bytes = section.data(NativeEndian, &self.file).ok()?;
        Some((section.sh_addr(NativeEndian), bytes.to_vec().into()))
    }

    fn data(&self, name: &str) -> Option<&[u8]> {
        self.find(name)?.data(NativeEndian, &self.file).ok()
    }

    /// What one of its symbol tables defines, each with its name.
    fn symbols(&self, [table, names]: [&str; 2]) -> impl Iterator<Item = (&Symbol, &[u8])> {
        let symbols = self
            .data(table)
            .and_then(|it| object::pod::slice_from_all_bytes::<Symbol>(it).ok());
        let names = self.data(names).unwrap_or_default();
        let defined = symbols
            .into_iter()
            .flatten()
            .filter(|it| !it.is_undefined(NativeEndian));
        defined.filter_map(|symbol| {
            let name =
                CStr::from_bytes_until_nul(names.get(symbol.st_name(NativeEndian) as usize..)?);
            Some((symbol, name.ok()?.to_bytes()))
        })
    }

    /// The address of a symbol that it exports.
    pub(crate) fn export(&self, name: &str) -> Option<u64> {
        let (symbol, _) = self
            .symbols(EXPORTS)
            .find(|(_, own)| *own == name.as_bytes())?;
        Some(symbol.st_value(NativeEndian))
    }

    /// Likewise for any symbol, which may take long.
    pub fn symbol(&self, name: &str) -> Option<u64> {
        let mut all = [EXPORTS, ALL]
            .into_iter()
            .flat_map(|tables| self.symbols(tables));
        Some(
            all.find(|(_, own)| *own == name.as_bytes())?
                .0
                .st_value(NativeEndian),
        )
    }

    /// What it has at an address before it runs.
    pub(crate) fn bytes_at(&self, address: u64, length: usize) -> Option<&[u8]> {
        let mut loaded = self
            .segments()
            .filter(|it| it.p_type(NativeEndian) == PT_LOAD);
        let offset = loaded.find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr(NativeEndian))?;
            (within < segment.p_filesz(NativeEndian))
                .then(|| within + segment.p_offset(NativeEndian))
        });
        (&self.file).read_bytes_at(offset?, length as u64).ok()
    }

    /// Leaves its functions in the tree if it is a new file. Those are the ones that are deleted or
    /// rebuilt during a run, and so before `papi` can read them.
    pub fn keep_functions(&self, name: Name, tree: Tree<'_>) {
        let size = |name: &str| {
            self.find(name)
                .map_or(u64::MAX / 2, |it| it.sh_size(NativeEndian))
        };
        let list = || {
            let fits = |tables: &[&str; 2]| {
                size(tables[0]).saturating_add(size(tables[1])) <= MAX_KEPT_BYTES
            };
            let tables = [ALL, EXPORTS].into_iter().find(fits);
            let mut list = Vec::new();
            let symbols = tables.into_iter().flat_map(|tables| self.symbols(tables));
            for (symbol, name) in symbols.filter(|(symbol, _)| symbol.st_type() == STT_FUNC) {
                let (start, size) = (symbol.st_value(NativeEndian), symbol.st_size(NativeEndian));
                list.extend([format!("{start:x} {size:x} ").as_bytes(), name, b"\n"].concat());
            }
            list
        };
        if self.is_new {
            tree.leave(Clue::Functions(name), list);
        }
    }

    /// Reads its unwind tables.
    pub fn tables(&self) -> Tables {
        let [index, table, debug_frame] =
            [".eh_frame_hdr", ".eh_frame", ".debug_frame"].map(|name| self.section(name));
        Tables::new(index, table, debug_frame)
    }

    /// It is empty if there is none.
    pub fn build_id(&self) -> &[u8] {
        let notes = self
            .segments()
            .filter_map(|it| it.notes(NativeEndian, &self.file).ok()?);
        let mut notes = notes.flat_map(|notes| notes.map_while(Result::ok));
        let id = notes
            .find(|it| it.name() == ELF_NOTE_GNU && it.n_type(NativeEndian) == NT_GNU_BUILD_ID);
        id.map_or(&[], |note| note.desc())
    }

    /// What is added to its addresses if the `length` bytes of code at `offset` are mapped at `start`.
    pub fn bias(&self, start: u64, offset: u64, length: u64) -> Option<u64> {
        let mut code = self
            .segments()
            .filter(|it| it.p_type(NativeEndian) == PT_LOAD);
        let segment = code.find(|it| {
            let (first, bytes) = it.file_range(NativeEndian);
            let overlaps =
                first < offset.saturating_add(length) && offset < first.saturating_add(bytes);
            it.p_flags(NativeEndian) & PF_X != 0 && overlaps
        })?;
        let address = (segment.p_vaddr(NativeEndian)).wrapping_sub(segment.p_offset(NativeEndian));
        Some(start.wrapping_sub(offset).wrapping_sub(address))
    }

    /// Whether it is a program of Go, which runs on stacks and takes signals in ways of its own.
    pub fn is_go(&self) -> bool {
        self.find(".go.buildinfo").is_some()
    }

    /// Whether a library in this program cannot sample it: it loads none, is of Go, or has ThreadSanitizer,
    /// which holds signals back.
    pub fn needs_sampling_from_outside(&self) -> bool {
        let has = |name: &[u8]| {
            let names = self.section(".dynstr").unwrap_or_default().1;
            names
                .split(|&byte| byte == 0)
                .any(|it| it.starts_with(name))
        };
        let is_static = self
            .segments()
            .all(|it| it.p_type(NativeEndian) != PT_INTERP);
        // The loader itself may be run as a command.
        (is_static && !has(b"ld-linux")) || self.is_go() || has(b"__tsan_init")
    }
}
