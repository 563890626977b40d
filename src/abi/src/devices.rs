//! The constants of the device-attribute calls.

use core::ffi::c_int;

/// A `PAPI_DEV_TYPE_ATTR__` value.
pub type PAPI_dev_type_attr_e = c_int;
/// A `PAPI_DEV_ATTR__` value.
pub type PAPI_dev_attr_e = c_int;

constants! {
    pub(crate) const DEVICE_GROUPS;

    /// Types of device.
    NamedEnum("PAPI_dev_type_id_e") {
        /// CPUs.
        PAPI_DEV_TYPE_ID__CPU = 0;
        /// NVIDIA's GPUs.
        PAPI_DEV_TYPE_ID__CUDA = 1;
        /// AMD's GPUs.
        PAPI_DEV_TYPE_ID__ROCM = 2;
        /// The number of types.
        PAPI_DEV_TYPE_ID__MAX_NUM = 3;
    }

    /// Bits that select types of device in `PAPI_enum_dev_type`.
    Enum {
        /// The first type.
        PAPI_DEV_TYPE_ENUM__FIRST = 0;
        /// CPUs.
        PAPI_DEV_TYPE_ENUM__CPU = 1;
        /// NVIDIA's GPUs.
        PAPI_DEV_TYPE_ENUM__CUDA = 2;
        /// AMD's GPUs.
        PAPI_DEV_TYPE_ENUM__ROCM = 4;
        /// Every type.
        PAPI_DEV_TYPE_ENUM__ALL = 7;
    }

    /// Attributes for `PAPI_get_dev_type_attr`. INT fills an `int` and CHAR a `const char *`.
    NamedEnum("PAPI_dev_type_attr_e") {
        /// A `PAPI_DEV_TYPE_ID__` value.
        PAPI_DEV_TYPE_ATTR__INT_PAPI_ID = 0;
        /// The vendor's number.
        PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID = 1;
        /// The vendor's name.
        PAPI_DEV_TYPE_ATTR__CHAR_NAME = 2;
        /// The number of devices.
        PAPI_DEV_TYPE_ATTR__INT_COUNT = 3;
        /// Whether the devices were found, and if not, why.
        PAPI_DEV_TYPE_ATTR__CHAR_STATUS = 4;
    }

    /// Attributes for `PAPI_get_dev_attr`. UINT and ULONG fill those types, CHAR a `const char *`.
    NamedEnum("PAPI_dev_attr_e") {
        /// The model name.
        PAPI_DEV_ATTR__CPU_CHAR_NAME = 0;
        /// Bytes in the level 1 instruction cache.
        PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE = 1;
        /// Bytes in the level 1 data cache.
        PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_SIZE = 2;
        /// Bytes in the level 2 cache.
        PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_SIZE = 3;
        /// Bytes in the level 3 cache.
        PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_SIZE = 4;
        /// Bytes in a line of the level 1 instruction cache.
        PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_SIZE = 5;
        /// Bytes in a line of the level 1 data cache.
        PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_SIZE = 6;
        /// Bytes in a line of the level 2 cache.
        PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_LINE_SIZE = 7;
        /// Bytes in a line of the level 3 cache.
        PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_LINE_SIZE = 8;
        /// Lines in the level 1 instruction cache.
        PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_LINE_COUNT = 9;
        /// Lines in the level 1 data cache.
        PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_COUNT = 10;
        /// Lines in the level 2 cache.
        PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_LINE_COUNT = 11;
        /// Lines in the level 3 cache.
        PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_LINE_COUNT = 12;
        /// Associativity of the level 1 instruction cache.
        PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_ASSOC = 13;
        /// Associativity of the level 1 data cache.
        PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_ASSOC = 14;
        /// Associativity of the level 2 cache.
        PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_ASSOC = 15;
        /// Associativity of the level 3 cache.
        PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_ASSOC = 16;
        /// Sockets in the machine.
        PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT = 17;
        /// NUMA nodes in the machine.
        PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT = 18;
        /// Cores in a socket.
        PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT = 19;
        /// Hardware threads in the machine.
        PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT = 20;
        /// The CPU's family.
        PAPI_DEV_ATTR__CPU_UINT_FAMILY = 21;
        /// The CPU's model.
        PAPI_DEV_ATTR__CPU_UINT_MODEL = 22;
        /// The CPU's stepping.
        PAPI_DEV_ATTR__CPU_UINT_STEPPING = 23;
        /// MiB of memory in the NUMA node `id`.
        PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE = 24;
        /// The NUMA node of the hardware thread `id`.
        PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY = 25;
        /// Hardware threads in the NUMA node `id`.
        PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA = 26;
        /// The device's unique id.
        PAPI_DEV_ATTR__CUDA_ULONG_UID = 27;
        /// The device's name.
        PAPI_DEV_ATTR__CUDA_CHAR_DEVICE_NAME = 28;
        /// Threads in a warp.
        PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE = 29;
        /// The maximum shared memory for a block.
        PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_BLK = 30;
        /// The maximum shared memory for a multiprocessor.
        PAPI_DEV_ATTR__CUDA_UINT_SHM_PER_SM = 31;
        /// The maximum x dimension of a block.
        PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_X = 32;
        /// The maximum y dimension of a block.
        PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Y = 33;
        /// The maximum z dimension of a block.
        PAPI_DEV_ATTR__CUDA_UINT_BLK_DIM_Z = 34;
        /// The maximum x dimension of a grid.
        PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_X = 35;
        /// The maximum y dimension of a grid.
        PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Y = 36;
        /// The maximum z dimension of a grid.
        PAPI_DEV_ATTR__CUDA_UINT_GRD_DIM_Z = 37;
        /// The maximum number of threads in a block.
        PAPI_DEV_ATTR__CUDA_UINT_THR_PER_BLK = 38;
        /// Multiprocessors in the device.
        PAPI_DEV_ATTR__CUDA_UINT_SM_COUNT = 39;
        /// Whether kernels can run at the same time.
        PAPI_DEV_ATTR__CUDA_UINT_MULTI_KERNEL = 40;
        /// Whether host memory can be mapped.
        PAPI_DEV_ATTR__CUDA_UINT_MAP_HOST_MEM = 41;
        /// Whether copies can overlap kernels.
        PAPI_DEV_ATTR__CUDA_UINT_MEMCPY_OVERLAP = 42;
        /// Whether device and host share an address space.
        PAPI_DEV_ATTR__CUDA_UINT_UNIFIED_ADDR = 43;
        /// Whether managed memory works.
        PAPI_DEV_ATTR__CUDA_UINT_MANAGED_MEM = 44;
        /// The major compute capability.
        PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MAJOR = 45;
        /// The minor compute capability.
        PAPI_DEV_ATTR__CUDA_UINT_COMP_CAP_MINOR = 46;
        /// The maximum number of blocks on a multiprocessor.
        PAPI_DEV_ATTR__CUDA_UINT_BLK_PER_SM = 47;
        /// The device's unique id.
        PAPI_DEV_ATTR__ROCM_ULONG_UID = 48;
        /// The device's name.
        PAPI_DEV_ATTR__ROCM_CHAR_DEVICE_NAME = 49;
        /// Work-items in a wavefront.
        PAPI_DEV_ATTR__ROCM_UINT_WAVEFRONT_SIZE = 50;
        /// The maximum number of work-items in a work-group.
        PAPI_DEV_ATTR__ROCM_UINT_WORKGROUP_SIZE = 51;
        /// The maximum number of wavefronts on a compute unit.
        PAPI_DEV_ATTR__ROCM_UINT_WAVE_PER_CU = 52;
        /// The maximum shared memory for a work-group.
        PAPI_DEV_ATTR__ROCM_UINT_SHM_PER_WG = 53;
        /// The maximum x dimension of a work-group.
        PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_X = 54;
        /// The maximum y dimension of a work-group.
        PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Y = 55;
        /// The maximum z dimension of a work-group.
        PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Z = 56;
        /// The maximum x dimension of a grid.
        PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_X = 57;
        /// The maximum y dimension of a grid.
        PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Y = 58;
        /// The maximum z dimension of a grid.
        PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Z = 59;
        /// Compute units in the device.
        PAPI_DEV_ATTR__ROCM_UINT_CU_COUNT = 60;
        /// SIMD units in a compute unit.
        PAPI_DEV_ATTR__ROCM_UINT_SIMD_PER_CU = 61;
        /// The major compute capability.
        PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MAJOR = 62;
        /// The minor compute capability.
        PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MINOR = 63;
    }
}
