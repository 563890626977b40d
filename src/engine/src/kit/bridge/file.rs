//! Loads another PAPI so that its calls of its own functions do not end in ours.
//!
//! `RTLD_DEEPBIND` would do that too, but sanitizers end a program that uses it, and it parts a library from the
//! program's `malloc`. So the few references are bound again here.

use std::ffi::{CStr, c_char, c_void};
use std::fs::{self, File};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::NativeEndian as Endian;
use object::elf::{FileHeader64, SHT_DYNSYM};
use object::read::ReadCache;
use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use rpapi_kit::{Error, ErrorKind, Result};
use rpapi_os::{loader, pages};

use crate::kit::plugins::refused_by_loader;

const INITIALIZER: &CStr = c"PAPI_library_init";
/// These are meant for us.
const HIDDEN_VARIABLES: [&CStr; 4] = [
    c"PAPI_DISABLE_COMPONENTS",
    c"PAPI_USER_EVENTS_FILE",
    c"PAPI_CSV_EVENT_FILE",
    c"PAPI_VERBOSE",
];

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *mut c_char;
}

/// Addresses in the file.
struct Contents {
    initializer: usize,
    /// Each word that refers to one of its `PAPI_` symbols, and that symbol; or to `getenv`.
    references: Vec<(usize, Option<usize>)>,
    is_ours: bool,
}

/// # Safety
/// `name` is a C string.
unsafe extern "C" fn filtered_getenv(name: *const c_char) -> *mut c_char {
    // SAFETY: the caller's promise.
    unsafe {
        match HIDDEN_VARIABLES.contains(&CStr::from_ptr(name)) {
            true => std::ptr::null_mut(),
            false => getenv(name),
        }
    }
}

/// The library is never unloaded.
pub(super) fn open(path: &Path) -> Result<ManuallyDrop<Library>> {
    let refusal = |message| Error::new(ErrorKind::Component, message);
    let unreadable = |cause| {
        Error::system(
            "the file cannot be read; name the libpapi.so of a PAPI 7",
            &cause,
        )
    };
    let path = fs::canonicalize(path).map_err(unreadable)?;
    // Loading would run the constructors of any library, and crash on one that is cut short.
    let file = path
        .is_file()
        .then(|| File::open(&path))
        .transpose()
        .map_err(unreadable)?;
    let contents = file.and_then(contents_of);
    let contents = contents.ok_or(refusal(
        "this is no PAPI, or it is damaged; name the libpapi.so of a PAPI 7",
    ))?;
    if contents.is_ours {
        return Err(refusal("this is rpapi's own library; name PAPI's"));
    }
    // SAFETY: the user vouches for the library by naming it.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) };
    let library = ManuallyDrop::new(library.map_err(refused_by_loader)?);
    // SAFETY: the address of a symbol is a pointer.
    let initializer =
        *unsafe { library.get::<*mut c_void>(INITIALIZER) }.map_err(refused_by_loader)?;
    if loader::is_defined(INITIALIZER)
        && loader::global_symbol(INITIALIZER).is_some_and(|it| it.as_ptr() == initializer)
    {
        return Err(refusal(
            "the program uses this library itself; run it on rpapi's libpapi, or name a copy of the file",
        ));
    }
    let base = initializer.addr().wrapping_sub(contents.initializer);
    for (place, symbol) in contents.references {
        let word = initializer.with_addr(base + place).cast::<usize>();
        let target = symbol.map_or(filtered_getenv as *const () as usize, |it| base + it);
        // SAFETY: the loader has written this aligned word of the library's data, and the new target has the type of the old.
        unsafe {
            pages::allow_writing(word.cast())
                .map_err(|cause| Error::system("the library cannot be bound to itself", &cause))?;
            AtomicUsize::from_ptr(word).store(target, Ordering::Relaxed);
        }
    }
    Ok(library)
}

/// `None` unless it is a whole library that defines PAPI's functions.
fn contents_of(file: File) -> Option<Contents> {
    let file = &ReadCache::new(file);
    let sections = FileHeader64::<Endian>::parse(file)
        .ok()?
        .sections(Endian, file)
        .ok()?;
    let symbols = sections.symbols(Endian, file, SHT_DYNSYM).ok()?;
    let name_of = |symbol| symbols.symbol_name(Endian, symbol).unwrap_or_default();
    let mut defined = symbols.iter().filter(|symbol| !symbol.is_undefined(Endian));
    let initializer = defined
        .find(|&symbol| name_of(symbol) == INITIALIZER.to_bytes())?
        .st_value(Endian) as usize;
    let mut references = Vec::new();
    for relocation in sections
        .iter()
        .filter_map(|section| section.rela(Endian, file).ok()?)
        .flat_map(|it| it.0)
    {
        let Some(symbol) = relocation
            .symbol(Endian, false)
            .and_then(|it| symbols.symbol(it).ok())
        else {
            continue;
        };
        let own = symbol
            .st_value(Endian)
            .wrapping_add_signed(relocation.r_addend(Endian)) as usize;
        let target = match name_of(symbol) {
            b"getenv" => None,
            name if name.starts_with(b"PAPI_") && !symbol.is_undefined(Endian) => Some(own),
            _ => continue,
        };
        references.push((relocation.r_offset(Endian) as usize, target));
    }
    let constants = sections
        .section_by_name(Endian, b".rodata")
        .and_then(|it| it.1.data(Endian, file).ok());
    let is_ours = constants
        .unwrap_or_default()
        .windows(11)
        .any(|it| it == b"PAPI_BRIDGE");
    Some(Contents {
        initializer,
        references,
        is_ours,
    })
}
