//! NVIDIA's GPUs, as the CUDA driver describes them.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::mem::ManuallyDrop;

use libloading::{Library, Symbol};
use once_cell::race::OnceBox;

const CUDA_ERROR_STUB_LIBRARY: c_int = 34;
const CUDA_ERROR_NO_DEVICE: c_int = 100;

/// A GPU that CUDA programs can use.
#[derive(Debug)]
#[non_exhaustive]
pub struct Gpu {
    /// The model's name.
    pub name: String,
    /// A number that is the same in every process, whatever the device's position is there.
    pub uid: u64,
    /// Threads in a warp.
    pub warp_size: u32,
    /// The most threads in a block.
    pub threads_per_block: u32,
    /// The most blocks on a multiprocessor.
    pub blocks_per_multiprocessor: u32,
    /// The most bytes of shared memory for a block.
    pub shared_memory_per_block: u32,
    /// The most bytes of shared memory for a multiprocessor.
    pub shared_memory_per_multiprocessor: u32,
    /// The longest sides of a block.
    pub block_sides: [u32; 3],
    /// The longest sides of a grid.
    pub grid_sides: [u32; 3],
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// Whether kernels can run at the same time.
    pub concurrent_kernels: bool,
    /// Whether host memory can be mapped.
    pub maps_host_memory: bool,
    /// Whether copies can overlap kernels.
    pub overlaps_copies: bool,
    /// Whether device and host share an address space.
    pub unified_addressing: bool,
    /// Whether managed memory works.
    pub managed_memory: bool,
    /// The major and minor compute capability.
    pub compute_capability: [u32; 2],
}

/// The GPUs in CUDA's order, or why there are none. Only success is remembered.
pub(crate) fn gpus() -> Result<&'static [Gpu], &'static str> {
    static GPUS: OnceBox<Vec<Gpu>> = OnceBox::new();
    Ok(GPUS.get_or_try_init(|| Driver::start()?.gpus().map(Box::new))?)
}

/// Never unloaded, since the driver runs threads of its own.
struct Driver(ManuallyDrop<Library>);

fn check(status: c_int) -> Result<(), &'static str> {
    match status {
        0 => Ok(()),
        CUDA_ERROR_NO_DEVICE => {
            Err("Not detected: NVIDIA's driver finds no GPU; check CUDA_VISIBLE_DEVICES")
        }
        CUDA_ERROR_STUB_LIBRARY => {
            Err("Not detected: libcuda.so.1 is the toolkit's stub; take it off LD_LIBRARY_PATH")
        }
        _ => Err("Not detected: NVIDIA's driver does not work; nvidia-smi may tell why"),
    }
}

/// Calls a function of the driver. The types must be those of its declaration in `cuda.h`.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let function: Symbol<unsafe extern "C" fn($($type),*) -> c_int> = $driver
            .0
            .get(stringify!($name))
            .map_err(|_| "Not detected: NVIDIA's driver is too old; CUDA 11.4 or later is needed")?;
        check(function($($argument),*))?
    }};
}

impl Driver {
    fn start() -> Result<Self, &'static str> {
        // SAFETY: loading NVIDIA's driver has no precondition.
        let library = unsafe { Library::new("libcuda.so.1") }
            .map_err(|_| "Not detected: NVIDIA's driver (libcuda.so.1) is not installed")?;
        let driver = Self(ManuallyDrop::new(library));
        // SAFETY: the declaration's types.
        unsafe { call!(driver, cuInit(0 => c_uint)) };
        Ok(driver)
    }

    fn gpus(&self) -> Result<Vec<Gpu>, &'static str> {
        let mut count = 0;
        // SAFETY: the declaration's types, and a live place for the result.
        unsafe { call!(self, cuDeviceGetCount(&mut count => &mut c_int)) };
        if count == 0 {
            check(CUDA_ERROR_NO_DEVICE)?;
        }
        (0..count).map(|ordinal| self.gpu(ordinal)).collect()
    }

    /// `attribute` is a `CUdevice_attribute`.
    fn attribute(&self, device: c_int, attribute: c_int) -> Result<u32, &'static str> {
        let mut value = 0;
        // SAFETY: the declaration's types, and a live place for the result.
        unsafe {
            call!(self, cuDeviceGetAttribute(&mut value => &mut c_int, attribute => c_int, device => c_int));
        }
        Ok(value.cast_unsigned())
    }

    fn gpu(&self, ordinal: c_int) -> Result<Gpu, &'static str> {
        const NAME_BYTES: c_int = 256;
        let (mut device, mut name, mut uuid) = (0, [0u8; NAME_BYTES as usize], [[0u8; 8]; 2]);
        // SAFETY: the declarations' types, and live places of the right sizes for the results.
        unsafe {
            call!(self, cuDeviceGet(&mut device => &mut c_int, ordinal => c_int));
            call!(self, cuDeviceGetName(name.as_mut_ptr().cast() => *mut c_char, NAME_BYTES => c_int, device => c_int));
            call!(self, cuDeviceGetUuid_v2(&mut uuid => &mut [[u8; 8]; 2], device => c_int));
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        let get = |attribute| self.attribute(device, attribute);
        Ok(Gpu {
            name: name.to_string_lossy().into_owned(),
            uid: u64::from_be_bytes(uuid[0]) ^ u64::from_be_bytes(uuid[1]),
            warp_size: get(10)?,
            threads_per_block: get(1)?,
            blocks_per_multiprocessor: get(106)?,
            shared_memory_per_block: get(8)?,
            shared_memory_per_multiprocessor: get(81)?,
            block_sides: [get(2)?, get(3)?, get(4)?],
            grid_sides: [get(5)?, get(6)?, get(7)?],
            multiprocessors: get(16)?,
            concurrent_kernels: get(31)? != 0,
            maps_host_memory: get(19)? != 0,
            overlaps_copies: get(15)? != 0,
            unified_addressing: get(41)? != 0,
            managed_memory: get(83)? != 0,
            compute_capability: [get(75)?, get(76)?],
        })
    }
}
