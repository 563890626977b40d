//! Descriptions of the machine and the process.
//!
//! Programs keep the pointers that they are given, so those structures are never freed.

use std::ffi::{c_char, c_int};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use rpapi_abi::*;
use rpapi_highlevel::{Error, Result};
use rpapi_machine::{Allocation, Associativity, Cache, Contents, Hardware};
use rpapi_os::fork::Gate;
use rpapi_os::objects::LoadedObject;

use crate::arguments::{bits, int, place, put_text};
use crate::boundary::{entry, initialized_entry};

/// Makes a structure once, and gives its address from then on.
fn once<T: Default>(
    address: &OnceLock<usize>,
    fill: impl FnOnce(&mut T) -> Result<()>,
) -> Result<*const T> {
    if let Some(&address) = address.get() {
        return Ok(address as *const T);
    }
    let _gate = Gate::enter()?;
    let mut structure = Box::default();
    fill(&mut structure)?;
    Ok(*address.get_or_init(|| Box::into_raw(structure) as usize) as *const T)
}

pub(crate) fn hardware() -> Result<*const PAPI_hw_info_t> {
    static ADDRESS: OnceLock<usize> = OnceLock::new();
    once(&ADDRESS, describe_hardware)
}

fn describe_hardware(out: &mut PAPI_hw_info_t) -> Result<()> {
    let hardware = rpapi_machine::try_hardware()?;
    let Hardware { cpu, topology, .. } = hardware;
    out.ncpu = int(topology.cpus_per_node);
    out.threads = int(topology.threads_per_core);
    out.cores = int(topology.cores_per_socket);
    out.sockets = int(topology.sockets);
    out.nnodes = int(topology.nodes.len());
    out.totalcpus = int(topology.cpus);
    out.vendor = cpu.vendor.code();
    put_text(&mut out.vendor_string, &cpu.vendor_name);
    put_text(&mut out.model_string, &cpu.model_name);
    (out.model, out.revision) = (int(cpu.model), cpu.revision as f32);
    (out.cpuid_family, out.cpuid_model, out.cpuid_stepping) =
        (int(cpu.family), int(cpu.model), int(cpu.stepping));
    (out.cpu_max_mhz, out.cpu_min_mhz) = (int(hardware.max_mhz), int(hardware.min_mhz));
    (out.mhz, out.clock_mhz) = (hardware.max_mhz as f32, out.cpu_max_mhz);
    out.virtualized = hardware.hypervisor.is_some().into();
    put_text(
        &mut out.virtual_vendor_string,
        hardware.hypervisor.as_deref().unwrap_or_default(),
    );
    describe_memory_hierarchy(&mut out.mem_hierarchy, hardware);
    Ok(())
}

fn describe_memory_hierarchy(out: &mut PAPI_mh_info_t, hardware: &Hardware) {
    for (level, number) in out.level.iter_mut().zip(1..) {
        let caches = hardware.caches.iter().filter(|cache| cache.level == number);
        for (place, cache) in level.cache.iter_mut().zip(caches) {
            *place = PAPI_mh_cache_info_t {
                r#type: contents(cache.contents) | policies(cache),
                size: int(cache.size),
                line_size: int(cache.line_size),
                num_lines: int(cache.lines()),
                associativity: associativity(cache.associativity),
            };
            out.levels = int(number);
        }
        let tlbs = hardware.tlbs.iter().filter(|tlb| tlb.level == number);
        for (place, tlb) in level.tlb.iter_mut().zip(tlbs) {
            *place = PAPI_mh_tlb_info_t {
                r#type: contents(tlb.contents),
                num_entries: int(tlb.entries),
                page_size: int(tlb.page_size),
                associativity: associativity(tlb.associativity),
            };
            out.levels = int(number);
        }
    }
}

fn policies(cache: &Cache) -> c_int {
    let allocation = match cache.allocation {
        Some(Allocation::Read) => PAPI_MH_TYPE_RD_ALLOC,
        Some(Allocation::Write) => PAPI_MH_TYPE_WR_ALLOC,
        Some(Allocation::ReadWrite) => PAPI_MH_TYPE_RW_ALLOC,
        _ => 0,
    };
    allocation | bits([(cache.write_back, PAPI_MH_TYPE_WB)])
}

fn contents(contents: Contents) -> c_int {
    match contents {
        Contents::Instructions => PAPI_MH_TYPE_INST,
        Contents::Data => PAPI_MH_TYPE_DATA,
        _ => PAPI_MH_TYPE_UNIFIED,
    }
}

pub(crate) fn associativity(associativity: Associativity) -> c_int {
    match associativity {
        Associativity::Ways(ways) => int(ways),
        Associativity::Full => i16::MAX.into(),
        _ => 0,
    }
}

fn address_map(object: &LoadedObject, name: &Path) -> PAPI_address_map_t {
    let ends = |range: &Range<usize>| (range.start as vptr_t, range.end as vptr_t);
    let mut map = PAPI_address_map_t::default();
    (map.text_start, map.text_end) = ends(&object.text);
    (map.data_start, map.data_end) = ends(&object.data);
    (map.bss_start, map.bss_end) = ends(&object.bss);
    put_path(&mut map.name, name);
    map
}

/// Stores a path in a zeroed field. It need not be UTF-8. Programs open it, so one that does not fit is
/// left out.
fn put_path(field: &mut [c_char; PAPI_HUGE_STR_LEN as usize], path: &Path) {
    let [room @ .., _terminator] = field;
    let bytes = path.as_os_str().as_bytes();
    if bytes.len() <= room.len() {
        for (place, &byte) in room.iter_mut().zip(bytes) {
            *place = byte as c_char;
        }
    }
}

pub(crate) fn executable() -> Result<*const PAPI_exe_info_t> {
    static ADDRESS: OnceLock<usize> = OnceLock::new();
    once(&ADDRESS, |out: &mut PAPI_exe_info_t| {
        let program = rpapi_os::objects::executable()?;
        let fits = program.path.as_os_str().len() < out.fullname.len();
        let link = Path::new("/proc/self/exe");
        put_path(&mut out.fullname, if fits { &program.path } else { link });
        let name = program.path.file_name().unwrap_or_default();
        out.address_info = address_map(&program, name.as_ref());
        Ok(())
    })
}

/// A list is made only for an arrangement of libraries that is new, so that a program that loads
/// and unloads the same ones does not grow.
pub(crate) fn shared_libraries() -> Result<*const PAPI_shlib_info_t> {
    static LISTS: Mutex<Vec<(Vec<LoadedObject>, usize)>> = Mutex::new(Vec::new());
    let _gate = Gate::enter()?;
    let libraries = rpapi_os::objects::shared_libraries()?;
    let mut lists = rpapi_os::lock(&LISTS);
    if let Some((_, address)) = lists.iter().rfind(|(listed, _)| *listed == libraries) {
        return Ok(*address as *const _);
    }
    let maps = libraries
        .iter()
        .map(|library| address_map(library, &library.path));
    let maps = Vec::leak(maps.collect());
    let list = Box::into_raw(Box::new(PAPI_shlib_info_t {
        map: maps.as_mut_ptr(),
        count: int(maps.len()),
    }));
    lists.push((libraries, list as usize));
    Ok(list)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_hardware_info() -> *const PAPI_hw_info_t {
    initialized_entry(hardware)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_executable_info() -> *const PAPI_exe_info_t {
    initialized_entry(executable)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_shared_lib_info() -> *const PAPI_shlib_info_t {
    initialized_entry(shared_libraries)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_dmem_info(out: *mut PAPI_dmem_info_t) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let out = unsafe { place(out) }?;
        let _gate = Gate::enter()?;
        *out = rpapi_machine::memory_use()
            .map_err(|cause| Error::system("cannot read /proc/self/status", &cause))?;
        Ok(())
    })
}
