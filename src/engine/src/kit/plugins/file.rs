//! From a file to the table in it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::NativeEndian as Endian;
use object::elf::{FileHeader64, SHT_DYNSYM};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::read::{ReadCache, StringTable};
use rpapi_kit::plugin::table::{SYMBOL, Table, VERSION};
use rpapi_kit::{Error, ErrorKind, Result};
use rpapi_os::Errno;

/// Loads a plug-in. It is never unloaded.
pub(super) fn table_in(path: &Path) -> Result<&'static Table> {
    let unreadable = |cause| Error::system("the plug-in cannot be read", &cause);
    // The loader would search its own folders for a name without a slash.
    let path = fs::canonicalize(path).map_err(unreadable)?;
    // Opening a named pipe would wait for ever.
    let is_file = path.metadata().map_err(unreadable)?.is_file();
    let size = is_file.then(|| size_of_table(File::open(&path)?));
    let size = size.transpose().map_err(unreadable)?.flatten().ok_or(Error::new(
        ErrorKind::Component,
        "this file is no plug-in, or is damaged; build one with rpapi_kit::export!, or remove it",
    ))?;

    // SAFETY: the user vouches for a plug-in by naming its folder.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) };
    let library = Box::leak(Box::new(library.map_err(refused_by_loader)?));
    // SAFETY: the address of a symbol is a pointer.
    let table = *unsafe { library.get::<*const Table>(SYMBOL) }.map_err(refused_by_loader)?;
    // SAFETY: a table of any version begins with that version, and the symbol is large enough.
    let version = unsafe { table.cast::<u32>().read_unaligned() };
    if version != VERSION {
        let message = format!(
            "the plug-in's table has version {version}, and this library knows {VERSION}; \
             rebuild the plug-in or update the library"
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    // SAFETY: the words are read only if the symbol has them all.
    let words = || unsafe { &*table.cast::<[usize; size_of::<Table>() / size_of::<usize>()]>() };
    if size < size_of::<Table>() || !table.is_aligned() || words()[1..].contains(&0) {
        let message = "the plug-in's table lacks a function; report this to its author";
        return Err(Error::new(ErrorKind::Component, message));
    }
    // SAFETY: the table has this layout and no null in it, and its library stays.
    Ok(unsafe { &*table })
}

/// The size of the table, if the file is whole and exports one. This is asked before loading, which
/// would run the constructors of any library in the folder, and crash on one that is cut short.
fn size_of_table(file: File) -> io::Result<Option<usize>> {
    let file = &ReadCache::new(file);
    let find = || {
        // The section headers are at the file's end.
        let sections = FileHeader64::<Endian>::parse(file)?.sections(Endian, file)?;
        let symbols = sections.symbols(Endian, file, SHT_DYNSYM)?;
        let names = sections
            .section(symbols.string_section())?
            .data(Endian, file)?;
        let names = StringTable::new(names, 0, names.len() as u64);
        let mut defined = symbols.iter().filter(|symbol| !symbol.is_undefined(Endian));
        let table = defined.find(|symbol| symbol.name(Endian, names) == Ok(SYMBOL.as_bytes()));
        object::Result::Ok(table.map(|table| table.st_size(Endian) as usize))
    };
    // The reader's errors do not tell a failed system call from a damaged file.
    Errno::clear();
    match find() {
        Err(_) if Errno::last_raw() != 0 => Err(io::Error::last_os_error()),
        size => Ok(size.ok().flatten().filter(|&size| size >= size_of::<u32>())),
    }
}

pub(in crate::kit) fn refused_by_loader(error: libloading::Error) -> Error {
    let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    Error::new(
        ErrorKind::Component,
        format!("the library cannot be loaded: {cause}"),
    )
}
