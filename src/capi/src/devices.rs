//! The device-attribute calls.

use std::cell::Cell;
use std::ffi::{c_int, c_ulong, c_void};
use std::ptr;

use rpapi_abi::*;
use rpapi_highlevel::sysdetect::{Detection, DeviceType, Devices, Gpu, Sysdetect};
use rpapi_highlevel::{ComponentId, Error, ErrorKind, Result, Status};
use rpapi_machine::{Cache, Contents, Hardware, NumaNode};
use rpapi_os::fork::Gate;
use rpapi_os::intern;

use crate::arguments::{int, invalid, place};
use crate::boundary::initialized_entry;
use crate::system::associativity;

/// The value of an attribute.
pub(crate) enum Value {
    Number(c_int),
    Long(c_ulong),
    Text(&'static str),
}

thread_local! {
    /// The selection that this thread is listing, and the id of the next type to consider.
    static LISTING: Cell<(c_int, c_int)> = const { Cell::new((PAPI_DEV_TYPE_ENUM__FIRST, 0)) };
}

/// The id of the next type of device that `types` selects. The listing starts over after its end,
/// and when the selection changes.
pub(crate) fn next_type(types: c_int) -> Result<Option<c_int>> {
    if let Status::Disabled(reason) = ComponentId::named(Sysdetect::NAME)?.status() {
        return Err(reason);
    }
    let (listed, position) = LISTING.get();
    let start = if listed == types { position } else { 0 };
    let next = match types {
        PAPI_DEV_TYPE_ENUM__FIRST => Some(PAPI_DEV_TYPE_ID__CPU),
        _ => (start..int(DeviceType::ALL.len())).find(|id| types & 1 << id != 0),
    };
    LISTING.set((types, next.map_or(0, |id| id + 1)));
    Ok(next)
}

fn nth<T>(items: &[T], index: c_int) -> Option<&T> {
    items.get(usize::try_from(index).ok()?)
}

fn device_type(type_id: c_int) -> Result<&'static DeviceType> {
    nth(DeviceType::ALL, type_id)
        .ok_or_else(|| invalid("this handle is not from PAPI_enum_dev_type"))
}

fn detect(type_id: c_int) -> Result<Detection> {
    let device_type = device_type(type_id)?;
    let _gate = Gate::enter()?;
    device_type.detect()
}

fn no_such_attribute() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "this type of device has no such attribute",
    )
}

pub(crate) fn type_attribute(type_id: c_int, attribute: c_int) -> Result<Value> {
    // A program that only picks out the CPU's handle must not start a GPU's driver.
    if attribute == PAPI_DEV_TYPE_ATTR__INT_PAPI_ID {
        return device_type(type_id).map(|_| Value::Number(type_id));
    }
    let found = detect(type_id)?;
    Ok(match attribute {
        PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID => Value::Number(found.vendor_code),
        PAPI_DEV_TYPE_ATTR__INT_COUNT => Value::Number(int(found.count())),
        PAPI_DEV_TYPE_ATTR__CHAR_NAME => Value::Text(found.vendor_name),
        PAPI_DEV_TYPE_ATTR__CHAR_STATUS => Value::Text(found.status()),
        _ => return Err(no_such_attribute()),
    })
}

pub(crate) fn device_attribute(type_id: c_int, id: c_int, attribute: c_int) -> Result<Value> {
    match detect(type_id)?.devices {
        Devices::Cpu(machine) if attribute == PAPI_DEV_ATTR__CPU_CHAR_NAME => {
            Ok(Value::Text(&machine.cpu.model_name))
        }
        Devices::Cpu(machine) => cpu_number(machine, id, attribute).map(Value::Number),
        Devices::Cuda(gpus) => gpu_attribute(gpus, id, attribute, PAPI_DEV_ATTR__CUDA_ULONG_UID),
        Devices::Rocm(gpus) => gpu_attribute(gpus, id, attribute, PAPI_DEV_ATTR__ROCM_ULONG_UID),
        _ => Err(invalid(
            "there is no device of this type; its status attribute says why",
        )),
    }
}

/// `uid` is the vendor's attribute for the UID. That for the name follows it.
fn gpu_attribute(gpus: &'static [Gpu], id: c_int, attribute: c_int, uid: c_int) -> Result<Value> {
    let gpu = nth(gpus, id).ok_or_else(|| invalid("there is no GPU with this id"))?;
    match attribute.checked_sub(uid) {
        Some(0) => Ok(Value::Long(gpu.uid)),
        Some(1) => Ok(Value::Text(&gpu.name)),
        _ => {
            let found = gpu.attributes.iter().find(|it| it.id == attribute);
            let value = found.ok_or_else(no_such_attribute)?.value;
            Ok(Value::Number(value.cast_signed()))
        }
    }
}

/// `id` is the position of a NUMA node or hardware thread where the attribute is about one, so that
/// programs can count up to the totals even where the kernel's numbers have gaps.
fn cpu_number(machine: &Hardware, id: c_int, attribute: c_int) -> Result<c_int> {
    let Hardware { cpu, topology, .. } = machine;
    let node =
        || nth(&topology.nodes, id).ok_or_else(|| invalid("there is no NUMA node with this id"));
    Ok(match attribute {
        PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE..=PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_ASSOC => {
            cache_number(&machine.caches, attribute)
        }
        PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT => int(topology.sockets),
        PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT => int(topology.nodes.len()),
        PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT => int(topology.cores_per_socket),
        PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT => int(topology.cpus),
        PAPI_DEV_ATTR__CPU_UINT_FAMILY => int(cpu.family),
        PAPI_DEV_ATTR__CPU_UINT_MODEL => int(cpu.model),
        PAPI_DEV_ATTR__CPU_UINT_STEPPING => int(cpu.stepping),
        PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE => int(node()?.memory_bytes.unwrap_or(0) >> 20),
        PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA => int(node()?.cpus.len()),
        PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY => node_of_thread(&topology.nodes, id)?,
        _ => return Err(no_such_attribute()),
    })
}

/// The attributes run through the four caches for each of four properties. A cache that is absent
/// or unknown gives 0.
fn cache_number(caches: &[Cache], attribute: c_int) -> c_int {
    const CACHES: [(u32, Contents); 4] = [
        (1, Contents::Instructions),
        (1, Contents::Data),
        (2, Contents::Unified),
        (3, Contents::Unified),
    ];
    let position = (attribute - PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE) as usize;
    let cache = caches
        .iter()
        .find(|cache| (cache.level, cache.contents) == CACHES[position % CACHES.len()]);
    cache.map_or(0, |cache| {
        let properties = [
            int(cache.size),
            int(cache.line_size),
            int(cache.lines()),
            associativity(cache.associativity),
        ];
        properties[position / CACHES.len()]
    })
}

fn node_of_thread(nodes: &[NumaNode], thread: c_int) -> Result<c_int> {
    let placed = nodes
        .iter()
        .zip(0..)
        .flat_map(|(node, position)| node.cpus.iter().map(move |&cpu| (cpu, position)));
    let mut placed: Vec<(u32, c_int)> = placed.collect();
    placed.sort_unstable();
    let &(_, node) =
        nth(&placed, thread).ok_or_else(|| invalid("there is no hardware thread with this id"))?;
    Ok(node)
}

/// A handle is its type's id plus one, so none is null and none is ever dereferenced.
fn type_of(handle: *mut c_void) -> c_int {
    int(handle.addr().wrapping_sub(1))
}

/// # Safety
/// `out` is null, or points to the type that the attribute's name gives.
unsafe fn store(value: Value, out: *mut c_void) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match value {
            Value::Number(number) => *place(out.cast::<c_int>())? = number,
            Value::Long(number) => *place(out.cast::<c_ulong>())? = number,
            // Programs keep these, and there are only a few.
            Value::Text(text) => *place(out.cast())? = intern(&format!("{text}\0")).as_ptr(),
        }
    }
    Ok(())
}

/// The end of the listing is `PAPI_EINVAL`, but no error to tell of.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_enum_dev_type(types: c_int, handle: *mut *mut c_void) -> c_int {
    initialized_entry(|| {
        // SAFETY: the entry point's contract.
        let handle = unsafe { place(handle) }?;
        let next = next_type(types)?;
        *handle = ptr::without_provenance_mut(next.map_or(0, |id| id as usize + 1));
        Ok(next.map_or(PAPI_EINVAL, |_| PAPI_OK))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_dev_type_attr(
    handle: *mut c_void,
    attribute: PAPI_dev_type_attr_e,
    out: *mut c_void,
) -> c_int {
    // SAFETY: the entry point's contract.
    initialized_entry(|| unsafe { store(type_attribute(type_of(handle), attribute)?, out) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_dev_attr(
    handle: *mut c_void,
    id: c_int,
    attribute: PAPI_dev_attr_e,
    out: *mut c_void,
) -> c_int {
    // SAFETY: the entry point's contract.
    initialized_entry(|| unsafe { store(device_attribute(type_of(handle), id, attribute)?, out) })
}
