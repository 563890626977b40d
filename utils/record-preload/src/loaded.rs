//! What the dynamic loader says of the executable and the libraries.

use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

use object::NativeEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;
use rpapi_os::objects::{self, PF_R, PF_X, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE, ProgramHeader};
use rpapi_unwind::{Image, without_deletion_mark};

/// The start of every `.eh_frame_hdr` that a linker writes: version 1, and a pointer to `.eh_frame`
/// in four signed bytes, relative to their own place.
const EH_FRAME_HDR_START: [u8; 2] = [1, 0x1b];

/// An object that cannot be unloaded for as long as `'a`. Addresses are those in its file.
pub(crate) struct Loaded<'a> {
    /// What is added to its file's addresses in memory.
    pub(crate) bias: u64,
    pub(crate) name: &'a CStr,
    segments: &'a [ProgramHeader],
}

/// Bytes of an object, and their address.
pub(crate) type Section<'a> = (u64, &'a [u8]);

/// Calls `visit`, which must not panic, for each object, with the loader's list locked.
pub(crate) fn each(visit: impl FnMut(Loaded<'_>)) {
    each_from(|_| 0, visit);
}

/// See [`objects::each_object_from`].
pub(crate) fn each_from(
    first: impl FnOnce(u64) -> usize,
    mut visit: impl FnMut(Loaded<'_>),
) -> usize {
    objects::each_object_from(first, |bias, name, segments| {
        visit(Loaded {
            bias,
            name,
            segments,
        })
    })
}

impl<'a> Loaded<'a> {
    fn segments(&self, kind: u32) -> impl Iterator<Item = &'a ProgramHeader> + Clone + use<'a> {
        let segments = self.segments.iter();
        segments.filter(move |segment| segment.p_type == kind)
    }

    /// Where its code is in memory.
    pub(crate) fn code(&self) -> Option<Range<u64>> {
        let code = self.segments(PT_LOAD).filter(|s| s.p_flags & PF_X != 0);
        let start = code.clone().map(|s| s.p_vaddr).min()?;
        let end = code.map(|s| s.p_vaddr + s.p_memsz).max()?;
        Some(start.wrapping_add(self.bias)..end.wrapping_add(self.bias))
    }

    /// The bytes from `address` to the end of their segment.
    fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        let mut readable = self.segments(PT_LOAD).filter(|s| s.p_flags & PF_R != 0);
        let segment = readable.find(|s| (s.p_vaddr..s.p_vaddr + s.p_filesz).contains(&address))?;
        let length = segment.p_vaddr + segment.p_filesz - address;
        let start = address.wrapping_add(self.bias) as *const u8;
        // SAFETY: the loader has mapped the segment, and keeps it for `'a`.
        Some(unsafe { slice::from_raw_parts(start, length as usize) })
    }

    fn bytes_of(&self, segment: &ProgramHeader) -> Option<&'a [u8]> {
        let bytes = self.bytes_from(segment.p_vaddr)?;
        bytes.get(..segment.p_filesz as usize)
    }

    /// `.eh_frame_hdr` and `.eh_frame`. The end of the latter is not known, and need not be.
    pub(crate) fn unwind_tables(&self) -> Option<[Section<'a>; 2]> {
        let segment = self.segments(PT_GNU_EH_FRAME).next()?;
        let (address, index) = (segment.p_vaddr, self.bytes_of(segment)?);
        let distance = index.strip_prefix(&EH_FRAME_HDR_START)?.get(2..)?;
        let distance = i32::from_ne_bytes(*distance.first_chunk()?);
        let table = (address + 4).wrapping_add_signed(distance.into());
        Some([(address, index), (table, self.bytes_from(table)?)])
    }

    pub(crate) fn build_id(&self) -> &'a [u8] {
        let id_in = |segment: &ProgramHeader| {
            let bytes = self.bytes_of(segment)?;
            let notes = NoteIterator::<FileHeader64<_>>::new(NativeEndian, segment.p_align, bytes);
            let mut notes = notes.ok()?.map_while(Result::ok);
            notes
                .find(|n| n.name() == ELF_NOTE_GNU && n.n_type(NativeEndian) == NT_GNU_BUILD_ID)
                .map(|note| note.desc())
        };
        self.segments(PT_NOTE).find_map(id_in).unwrap_or_default()
    }

    /// The path by which it was loaded, which for a memfd is one in `/proc`.
    fn given_path(&self) -> PathBuf {
        let name = OsStr::from_bytes(self.name.to_bytes());
        if !name.is_empty() {
            return name.into();
        }
        objects::executable_path(self.code().unwrap_or_default().start as usize)
            .unwrap_or_else(|_| objects::path_as_started())
    }

    /// Its absolute path; for the vDSO, its name.
    pub(crate) fn path(&self) -> PathBuf {
        let path = self.given_path();
        let deleted = |_| {
            path.read_link()
                .map(|link| without_deletion_mark(&link).into())
        };
        path.canonicalize().or_else(deleted).unwrap_or(path)
    }

    /// Its file, while it is being loaded.
    pub(crate) fn open(&self) -> Option<Image> {
        Image::open(&self.given_path())
    }
}
