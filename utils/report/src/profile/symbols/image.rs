//! An ELF file. Its path comes from a profile, so it may lead to anything.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};

/// Its bytes stay in memory until `papi` ends, as do the sections that are decompressed.
#[derive(Clone)]
pub(super) struct Image {
    pub(super) path: PathBuf,
    pub(super) elf: &'static ElfFile64<'static>,
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Image {
    /// An error's text continues a sentence that begins with the path.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!("is gone"),
            _ => anyhow!("cannot be read: {error}"),
        };
        let path = path.canonicalize().map_err(unreadable)?;
        // Opening a pipe may never return, and opening a device may have effects.
        ensure!(
            path.metadata().map_err(unreadable)?.is_file(),
            "is not a regular file"
        );
        let bytes = File::open(&path).and_then(|file| rpapi_os::mapped::map_for_good(&file));
        Self::of(path, bytes.map_err(unreadable)?)
    }

    fn of(path: PathBuf, bytes: &'static [u8]) -> Result<Self> {
        let elf = ElfFile64::parse(bytes).ok();
        let elf = Box::leak(elf.context("is not a 64-bit ELF file")?.into());
        Ok(Self { path, elf })
    }

    /// The running kernel's vDSO.
    pub(super) fn vdso() -> Result<Self> {
        Self::of(PathBuf::new(), rpapi_os::objects::vdso()?.leak())
    }

    /// The file of symbols that Fedora and RHEL put inside a stripped one.
    pub(super) fn mini_debug_info(&self) -> Option<Self> {
        let (mut packed, mut bytes) = (self.section(".gnu_debugdata")?.1, Vec::new());
        lzma_rs::xz_decompress(&mut packed, &mut bytes).ok()?;
        Self::of(self.path.clone(), bytes.leak()).ok()
    }

    fn section(&self, name: &str) -> Option<(u64, &'static [u8])> {
        let section = self.elf.section_by_name(name)?;
        Some((section.address(), section.data().ok()?))
    }

    /// A section, decompressed. It is empty if there is none.
    pub(super) fn debug_section(&self, name: &str) -> Result<&'static [u8]> {
        let section = self.elf.section_by_name(name);
        Ok(
            match section.map(|it| it.uncompressed_data()).transpose()? {
                None => &[],
                Some(Cow::Borrowed(bytes)) => bytes,
                Some(Cow::Owned(bytes)) => bytes.leak(),
            },
        )
    }

    pub(super) fn has_dwarf(&self) -> bool {
        self.elf.has_debug_symbols()
    }

    pub(super) fn build_id(&self) -> Option<String> {
        self.elf.build_id().ok()?.map(hexadecimal)
    }

    /// The file name that a section holds after `skipped` bytes.
    pub(super) fn link(&self, section: &str, skipped: usize) -> Option<&Path> {
        let bytes = self.section(section)?.1.get(skipped..)?;
        let name = bytes.split(|&byte| byte == 0).next()?;
        (!name.is_empty()).then(|| Path::new(OsStr::from_bytes(name)))
    }

    /// Whether `address` is in one of the linker's jumps to shared libraries, which have no symbols.
    pub(super) fn is_in_plt(&self, address: u64) -> bool {
        let sections = [".plt", ".plt.got", ".plt.sec"].map(|name| self.section(name));
        let mut sections = sections.into_iter().flatten();
        sections.any(|(start, bytes)| address.wrapping_sub(start) < bytes.len() as u64)
    }

    /// Where the function around `address` begins. The unwinding tables survive stripping.
    pub(super) fn function_start(&self, address: u64) -> Option<u64> {
        let (index, table) = (self.section(".eh_frame_hdr")?, self.section(".eh_frame")?);
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.0);
        let bases = bases.set_eh_frame(table.0);
        let index = EhFrameHdr::new(index.1, NativeEndian).parse(&bases, 8);
        let (index, table) = (index.ok()?, EhFrame::new(table.1, NativeEndian));
        let entry =
            (index.table()?).fde_for_address(&table, &bases, address, EhFrame::cie_from_offset);
        Some(entry.ok()?.initial_address())
    }
}
