//! An executable or a library on disk. Only the parts that are asked for are read.

#![forbid(unsafe_code)]

use std::fmt::Write;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::elf::{
    ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID, PF_X, PT_INTERP, PT_LOAD, ProgramHeader64,
    SHF_COMPRESSED,
};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{NativeEndian, ReadCache};
use rpapi_os::file::{self, OFlag};

use crate::{Section, Tables};

type Header = FileHeader64<NativeEndian>;

/// A file in ELF's 64-bit format.
pub struct Image(ReadCache<File>);

/// What a profile knows a file by: its build id in hexadecimal, a space, and its absolute path.
pub fn identity(build_id: &[u8], path: &Path) -> Vec<u8> {
    let mut text = String::new();
    // Writing to a string cannot fail.
    (build_id.iter()).for_each(|byte| _ = write!(text, "{byte:02x}"));
    [text.as_bytes(), path.as_os_str().as_bytes()].join(&b' ')
}

impl Image {
    /// `None` if it cannot be read, or is anything else.
    pub fn open(path: &Path) -> Option<Self> {
        Self::of(file::open_without_waiting(path, OFlag::O_RDONLY).ok()?)
    }

    /// Likewise, for a file that is open.
    pub fn of(file: File) -> Option<Self> {
        Some(Self(ReadCache::new(file))).filter(|image| image.header().is_some())
    }

    fn header(&self) -> Option<&Header> {
        Header::parse(&self.0).ok()
    }

    fn segments(&self) -> impl Iterator<Item = &ProgramHeader64<NativeEndian>> {
        let list = |header: &Header| header.program_headers(NativeEndian, &self.0).ok();
        self.header().and_then(list).into_iter().flatten()
    }

    fn find(&self, name: &str) -> Option<&<Header as FileHeader>::SectionHeader> {
        let header = self.header()?;
        let sections = header.section_headers(NativeEndian, &self.0).ok()?;
        let names = sections.get(header.shstrndx(NativeEndian, &self.0).ok()? as usize)?;
        let names = names.data(NativeEndian, &self.0).ok()?;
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
        let bytes = section.data(NativeEndian, &self.0).ok()?;
        Some((section.sh_addr(NativeEndian), bytes.to_vec().into()))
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
            .filter_map(|it| it.notes(NativeEndian, &self.0).ok()?);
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
