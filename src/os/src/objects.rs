//! Where the executable and the shared libraries lie in memory.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::{env, fs, io, slice};

use nix::libc;
pub use nix::libc::{PF_R, PF_X, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};

use crate::Result;
use crate::file::if_present;
use crate::process::page_size;

/// A segment of a loaded object.
pub type ProgramHeader = libc::Elf64_Phdr;

/// An executable or shared library in memory. A part that it lacks is the empty range `0..0`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadedObject {
    /// Its file, with links resolved.
    pub path: PathBuf,
    /// The pages that hold its code.
    pub text: Range<usize>,
    /// Its initialised writable data.
    pub data: Range<usize>,
    /// Its zeroed data.
    pub bss: Range<usize>,
}

/// The running executable.
pub fn executable() -> Result<LoadedObject> {
    let object = loaded_objects().into_iter().next().unwrap_or_default();
    let path = executable_path(object.text.start)?;
    Ok(LoadedObject { path, ..object })
}

/// The file of the program, whose code is at `address`.
pub fn executable_path(address: usize) -> Result<PathBuf> {
    // SAFETY: any number may be asked for.
    let loader = unsafe { libc::getauxval(libc::AT_BASE) };
    // If the loader was run as a command, the kernel takes that for the program.
    let maps = (loader == 0).then(|| if_present(fs::read("/proc/self/maps")));
    let maps = maps.transpose()?.flatten().unwrap_or_default();
    let mut lines = maps.split(|&byte| byte == b'\n');
    if let Some(path) = lines.find_map(|line| file_in(line, address)) {
        return Ok(path);
    }
    Ok(if_present(env::current_exe())?.unwrap_or_else(path_as_started))
}

/// The path that `execve` was given.
pub fn path_as_started() -> PathBuf {
    // SAFETY: this entry of the auxiliary vector is null or a C string that lasts as long as the process.
    unsafe { path_from(libc::getauxval(libc::AT_EXECFN) as *const c_char) }
}

/// The path in a line of `/proc/self/maps`, if the line has that address.
fn file_in(line: &[u8], address: usize) -> Option<PathBuf> {
    let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
    (addresses_in(fields)?.contains(&address)).then(|| OsStr::from_bytes(path).into())
}

/// The range with which such a line begins.
fn addresses_in(line: &[u8]) -> Option<Range<usize>> {
    let mut numbers = str::from_utf8(line).ok()?.split(['-', ' ']);
    let mut next = || usize::from_str_radix(numbers.next()?, 16).ok();
    Some(next()?..next()?)
}

/// A copy of the kernel's vDSO, which is that of every process.
pub fn vdso() -> io::Result<Vec<u8>> {
    let maps = fs::read_to_string("/proc/self/maps")?;
    let line = maps.lines().find(|line| line.ends_with(" [vdso]"));
    let place = line.and_then(|line| addresses_in(line.as_bytes()));
    let place = place.ok_or_else(|| io::Error::other("this kernel has none"))?;
    let mut bytes = vec![0; place.len()];
    fs::File::open("/proc/self/mem")?.read_exact_at(&mut bytes, place.start as u64)?;
    Ok(bytes)
}

/// The shared libraries that are loaded now and have code, in the order of their addresses.
pub fn shared_libraries() -> Result<Vec<LoadedObject>> {
    let mut libraries: Vec<_> = loaded_objects().into_iter().skip(1).collect();
    // The kernel's vDSO has a name but no file.
    libraries.retain(|library| {
        !library.text.is_empty() && library.path.as_os_str().as_bytes().contains(&b'/')
    });
    for library in &mut libraries {
        if let Some(resolved) = if_present(library.path.canonicalize())? {
            library.path = resolved;
        }
    }
    libraries.sort_unstable_by_key(|library| library.text.start);
    Ok(libraries)
}

fn loaded_objects() -> Vec<LoadedObject> {
    let mut objects = Vec::new();
    each_object(|bias, name, segments| {
        let path = OsStr::from_bytes(name.to_bytes()).into();
        objects.push(describe(path, bias as usize, segments));
    });
    objects
}

/// Calls `visit`, which must not panic, for each loaded object, the executable first, with the loader's
/// list locked. It gets what is added to the file's addresses in memory, the name, and the segments.
pub fn each_object(mut visit: impl FnMut(u64, &CStr, &[ProgramHeader])) {
    each_object_from(|_| 0, &mut visit);
}

/// Like [`each_object`], but `first` is told how often objects have been unloaded, and says how many to pass over.
/// Returns how many there are.
pub fn each_object_from(
    first: impl FnOnce(u64) -> usize,
    mut visit: impl FnMut(u64, &CStr, &[ProgramHeader]),
) -> usize {
    type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info);

    unsafe extern "C" fn call(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the visitor that is given below.
        unsafe { (*to.cast::<Visitor<'_>>())(&*info) };
        0
    }

    let (mut first, mut skipped, mut count) = (Some(first), 0, 0);
    let mut visitor: Visitor<'_> = &mut |info| {
        skipped = first.take().map_or(skipped, |first| first(info.dlpi_subs));
        count += 1;
        if count > skipped {
            // SAFETY: the name is null or a C string, and there are as many segments as it says.
            let (name, segments) = unsafe {
                let name =
                    (info.dlpi_name.as_ref()).map_or(c"", |_| CStr::from_ptr(info.dlpi_name));
                (
                    name,
                    slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                )
            };
            visit(info.dlpi_addr, name, segments);
        }
    };
    // SAFETY: the callback's pointer is to a `Visitor` that outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visitor).cast()) };
    count
}

/// The name by which the loader knows the library that has `address`.
pub fn library_at(address: usize) -> Option<PathBuf> {
    let mut found = None;
    each_object(|bias, name, segments| {
        if holds(bias, segments, address as u64) && !name.is_empty() {
            found = Some(OsStr::from_bytes(name.to_bytes()).into());
        }
    });
    found
}

/// Whether an object with these segments has `address` in memory.
pub fn holds(bias: u64, segments: &[ProgramHeader], address: u64) -> bool {
    segments.iter().any(|segment| {
        let offset = address.wrapping_sub(bias.wrapping_add(segment.p_vaddr));
        segment.p_type == PT_LOAD && offset < segment.p_memsz
    })
}

/// Keeps the library that holds this code loaded for good. It may need the loader's lock, which a
/// constructor has already.
pub fn stay_loaded() {
    let (here, mut own_name) = (stay_loaded as *const () as u64, None);
    each_object(|bias, name, segments| {
        // The executable has no name.
        if holds(bias, segments, here) && !name.is_empty() && !is_linked_to_stay(bias, segments) {
            own_name = Some(name.to_owned());
        }
    });
    if let Some(name) = own_name {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: the name is a C string, and with RTLD_NOLOAD nothing is loaded.
        unsafe { libc::dlopen(name.as_ptr(), flags) };
    }
}

/// Whether a loaded object was linked with `-z nodelete`, which spares it the cost of a `dlopen`.
fn is_linked_to_stay(bias: u64, segments: &[ProgramHeader]) -> bool {
    const DT_FLAGS_1: u64 = 0x6fff_fffb;
    const DF_1_NODELETE: u64 = 8;
    let dynamic = segments.iter().filter(|it| it.p_type == libc::PT_DYNAMIC);
    let mut entries = dynamic.flat_map(|segment| {
        let start = bias.wrapping_add(segment.p_vaddr) as *const [u64; 2];
        // SAFETY: the segment of a loaded object is in memory, and is an array of tags with their values.
        unsafe { slice::from_raw_parts(start, segment.p_memsz as usize / size_of::<[u64; 2]>()) }
    });
    entries.any(|&[tag, value]| tag == DT_FLAGS_1 && value & DF_1_NODELETE != 0)
}

/// # Safety
///
/// `text` is null or a C string.
unsafe fn path_from(text: *const c_char) -> PathBuf {
    if text.is_null() {
        return PathBuf::new();
    }
    // SAFETY: the caller's promise.
    OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()).into()
}

/// ELF lists loadable segments in the order of their addresses.
fn describe(path: PathBuf, base: usize, headers: &[ProgramHeader]) -> LoadedObject {
    let mut object = LoadedObject {
        path,
        ..LoadedObject::default()
    };
    let extend = |range: &mut Range<usize>, start, end| {
        *range = if range.end == 0 { start } else { range.start }..end;
    };
    let page = page_size();
    for segment in headers
        .iter()
        .filter(|header| header.p_type == libc::PT_LOAD)
    {
        let start = base.wrapping_add(segment.p_vaddr as usize);
        let (end_in_file, end) = (
            start + segment.p_filesz as usize,
            start + segment.p_memsz as usize,
        );
        if segment.p_flags & libc::PF_X != 0 {
            extend(
                &mut object.text,
                start / page * page,
                end.next_multiple_of(page),
            );
        }
        if segment.p_flags & libc::PF_W != 0 {
            if end_in_file > start {
                extend(&mut object.data, start, end_in_file);
                // Zeros at the end of an earlier segment were only padding.
                object.bss = 0..0;
            }
            if end > end_in_file {
                extend(&mut object.bss, end_in_file, end);
            }
        }
    }
    object
}
