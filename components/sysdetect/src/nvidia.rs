//! NVIDIA's GPUs, as the CUDA driver describes them.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::mem::ManuallyDrop;

use libloading::{Library, Symbol};
use once_cell::race::OnceBox;
use rpapi_abi::*;

const CUDA_ERROR_STUB_LIBRARY: c_int = 34;
const CUDA_ERROR_NO_DEVICE: c_int = 100;

/// A GPU that programs can compute on.
#[derive(Debug)]
pub struct Gpu {
    /// The model's name.
    pub name: String,
    /// A number that is the same in every process, whatever the device's position is there.
    pub uid: u64,
    /// Its limits and abilities, in the order in which `papi_hardware_avail` shows them.
    pub attributes: Vec<Attribute>,
}

/// One number that the driver gives for a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    /// Its `PAPI_dev_attr_e`.
    pub id: c_int,
    /// What it is, in a few words.
    pub label: &'static str,
    /// The number; for an ability, 0 or 1.
    pub value: u32,
}

impl Attribute {
    /// Whether it says only that the GPU can do something, or cannot.
    pub fn is_ability(self) -> bool {
        (PAPI_DEV_ATTR__CUDA_UINT_MULTI_KERNEL..=PAPI_DEV_ATTR__CUDA_UINT_MANAGED_MEM)
            .contains(&self.id)
    }
}

/// PAPI's id, the driver's `CUdevice_attribute`, and the label.
#[rustfmt::skip]
const ATTRIBUTES: [(c_int, c_int, &str); 19] = [
    (PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE, 10, "Warp size"),
    (PAPI_DEV_ATTR__CUDA_UINT_THR_PER_BLK, 1, "Max threads per block"),
    (PAPI_DEV_ATTR__CUDA_UINT_BLK_PER_SM, 106, "Max blocks per multiprocessor"),
    (PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_BLK, 8, "Max shared memory per block"),
    (PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_SM, 81, "Max shared memory per multiprocessor"),
    (PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_X, 2, "Max block dim x"),
    (PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Y, 3, "Max block dim y"),
    (PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Z, 4, "Max block dim z"),
    (PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_X, 5, "Max grid dim x"),
    (PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Y, 6, "Max grid dim y"),
    (PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Z, 7, "Max grid dim z"),
    (PAPI_DEV_ATTR__CUDA_UINT_SM_COUNT, 16, "Multiprocessor count"),
    (PAPI_DEV_ATTR__CUDA_UINT_MULTI_KERNEL, 31, "Multiple kernels per context"),
    (PAPI_DEV_ATTR__CUDA_UINT_MAP_HOST_MEM, 19, "Can map host memory"),
    (PAPI_DEV_ATTR__CUDA_UINT_MEMCPY_OVERLAP, 15, "Can overlap compute and data transfer"),
    (PAPI_DEV_ATTR__CUDA_UINT_UNIFIED_ADDR, 41, "Has unified addressing"),
    (PAPI_DEV_ATTR__CUDA_UINT_MANAGED_MEM, 83, "Has managed memory"),
    (PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MAJOR, 75, "Compute capability"),
    (PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MINOR, 76, "Compute capability"),
];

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
        let mut attributes = Vec::new();
        for (id, attribute, label) in ATTRIBUTES {
            let mut value = 0;
            // SAFETY: the declaration's types but for the result's sign, and a live place for that.
            unsafe {
                call!(self, cuDeviceGetAttribute(&mut value => &mut u32, attribute => c_int, device => c_int));
            }
            let mut found = Attribute { id, label, value };
            if found.is_ability() {
                found.value = value.min(1);
            }
            attributes.push(found);
        }
        Ok(Gpu {
            name: name.to_string_lossy().into_owned(),
            uid: u64::from_be_bytes(uuid[0]) ^ u64::from_be_bytes(uuid[1]),
            attributes,
        })
    }
}
