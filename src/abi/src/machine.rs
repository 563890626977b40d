//! Descriptions of the machine and the process.

use core::ffi::{c_char, c_float, c_int, c_longlong, c_void};

use crate::{PAPI_HUGE_STR_LEN, PAPI_MAX_STR_LEN};

/// An address in the program.
pub type vptr_t = *mut c_void;

constants! {
    pub(crate) const MACHINE_GROUPS;

    /// CPU vendors: `vendor` in `PAPI_hw_info_t`. Those of Arm CPUs are the CPU's implementer code.
    Macros {
        /// None of the others.
        PAPI_VENDOR_UNKNOWN = 0;
        /// Intel.
        PAPI_VENDOR_INTEL = 1;
        /// AMD.
        PAPI_VENDOR_AMD = 2;
        /// IBM.
        PAPI_VENDOR_IBM = 3;
        /// Cray.
        PAPI_VENDOR_CRAY = 4;
        /// Sun.
        PAPI_VENDOR_SUN = 5;
        /// Freescale.
        PAPI_VENDOR_FREESCALE = 6;
        /// Any vendor of an Arm CPU.
        PAPI_VENDOR_ARM = 7;
        /// MIPS.
        PAPI_VENDOR_MIPS = 8;
        /// Arm itself.
        PAPI_VENDOR_ARM_ARM = 0x41;
        /// Broadcom.
        PAPI_VENDOR_ARM_BROADCOM = 0x42;
        /// Cavium.
        PAPI_VENDOR_ARM_CAVIUM = 0x43;
        /// Fujitsu.
        PAPI_VENDOR_ARM_FUJITSU = 0x46;
        /// HiSilicon.
        PAPI_VENDOR_ARM_HISILICON = 0x48;
        /// Applied Micro.
        PAPI_VENDOR_ARM_APM = 0x50;
        /// Qualcomm.
        PAPI_VENDOR_ARM_QUALCOMM = 0x51;
    }

    /// Bits of the `type` of a cache or TLB, and the sizes of the tables that hold them.
    Macros {
        /// The entry is unused.
        PAPI_MH_TYPE_EMPTY = 0x0;
        /// Holds instructions.
        PAPI_MH_TYPE_INST = 0x1;
        /// Holds data.
        PAPI_MH_TYPE_DATA = 0x2;
        /// Holds vectors.
        PAPI_MH_TYPE_VECTOR = 0x4;
        /// Holds decoded instructions.
        PAPI_MH_TYPE_TRACE = 0x8;
        /// Holds instructions and data.
        PAPI_MH_TYPE_UNIFIED = PAPI_MH_TYPE_INST | PAPI_MH_TYPE_DATA;
        /// Writes through, or the write policy is unknown.
        PAPI_MH_TYPE_WT = 0x00;
        /// Writes back.
        PAPI_MH_TYPE_WB = 0x10;
        /// The replacement policy is unknown.
        PAPI_MH_TYPE_UNKNOWN = 0x000;
        /// Replaces the least recently used line.
        PAPI_MH_TYPE_LRU = 0x100;
        /// Replaces a line that was not used recently.
        PAPI_MH_TYPE_PSEUDO_LRU = 0x200;
        /// Replaces the oldest line.
        PAPI_MH_TYPE_FIFO = 0x400;
        /// Holds address translations.
        PAPI_MH_TYPE_TLB = 0x1000;
        /// Holds prefetched lines.
        PAPI_MH_TYPE_PREF = 0x2000;
        /// Allocates a line on a read miss.
        PAPI_MH_TYPE_RD_ALLOC = 0x10000;
        /// Allocates a line on a write miss.
        PAPI_MH_TYPE_WR_ALLOC = 0x20000;
        /// Allocates a line on any miss.
        PAPI_MH_TYPE_RW_ALLOC = 0x40000;
        /// The maximum number of caches, and of TLBs, at one level.
        PAPI_MH_MAX_LEVELS = 6;
        /// The maximum number of levels.
        PAPI_MAX_MEM_HIERARCHY_LEVELS = 4;
    }

    /// Positions in the array that Fortran's `PAPIF_get_dmem_info` fills; see `PAPI_dmem_info_t`.
    Macros {
        /// The `peak` field.
        PAPIF_DMEM_VMPEAK = 1;
        /// The `size` field.
        PAPIF_DMEM_VMSIZE = 2;
        /// The `resident` field.
        PAPIF_DMEM_RESIDENT = 3;
        /// The `high_water_mark` field.
        PAPIF_DMEM_HIGH_WATER = 4;
        /// The `shared` field.
        PAPIF_DMEM_SHARED = 5;
        /// The `text` field.
        PAPIF_DMEM_TEXT = 6;
        /// The `library` field.
        PAPIF_DMEM_LIBRARY = 7;
        /// The `heap` field.
        PAPIF_DMEM_HEAP = 8;
        /// The `locked` field.
        PAPIF_DMEM_LOCKED = 9;
        /// The `stack` field.
        PAPIF_DMEM_STACK = 10;
        /// The `pagesize` field.
        PAPIF_DMEM_PAGESIZE = 11;
        /// The `pte` field.
        PAPIF_DMEM_PTE = 12;
        /// The length of the array.
        PAPIF_DMEM_MAXVAL = 12;
    }
}

records! {
    pub(crate) const MACHINE_RECORDS;

    /// Where an executable or shared library is mapped in memory. Each end is one past the last byte.
    struct PAPI_address_map_t as _papi_address_map {
        /// The file.
        name: [c_char; PAPI_HUGE_STR_LEN as usize],
        /// The start of its code.
        text_start: vptr_t,
        /// The end of its code.
        text_end: vptr_t,
        /// The start of its initialised data.
        data_start: vptr_t,
        /// The end of its initialised data.
        data_end: vptr_t,
        /// The start of its zeroed data.
        bss_start: vptr_t,
        /// The end of its zeroed data.
        bss_end: vptr_t,
    }

    /// The running executable.
    struct PAPI_exe_info_t as _papi_program_info {
        /// Its path.
        fullname: [c_char; PAPI_HUGE_STR_LEN as usize],
        /// Its file name and addresses.
        address_info: PAPI_address_map_t,
    }

    /// The loaded shared libraries.
    struct PAPI_shlib_info_t as _papi_shared_lib_info {
        /// One entry for each.
        map: *mut PAPI_address_map_t,
        /// The number of entries.
        count: c_int,
    }

    /// One TLB.
    struct PAPI_mh_tlb_info_t as _papi_mh_tlb_info {
        /// `PAPI_MH_TYPE_` bits.
        r#type: c_int,
        /// The translations that it holds.
        num_entries: c_int,
        /// The size of its pages in bytes.
        page_size: c_int,
        /// Its associativity; `SHRT_MAX` if it is fully associative.
        associativity: c_int,
    }

    /// One cache.
    struct PAPI_mh_cache_info_t as _papi_mh_cache_info {
        /// `PAPI_MH_TYPE_` bits.
        r#type: c_int,
        /// Its size in bytes.
        size: c_int,
        /// The size of a line in bytes.
        line_size: c_int,
        /// The lines that it holds.
        num_lines: c_int,
        /// Its associativity; `SHRT_MAX` if it is fully associative.
        associativity: c_int,
    }

    /// One level of the memory hierarchy.
    struct PAPI_mh_level_t as _papi_mh_level_info {
        /// Its TLBs, then empty entries.
        tlb: [PAPI_mh_tlb_info_t; PAPI_MH_MAX_LEVELS as usize],
        /// Its caches, then empty entries.
        cache: [PAPI_mh_cache_info_t; PAPI_MH_MAX_LEVELS as usize],
    }

    /// The memory hierarchy.
    struct PAPI_mh_info_t as _papi_mh_info {
        /// The number of levels in use.
        levels: c_int,
        /// The levels, nearest the CPU first.
        level: [PAPI_mh_level_t; PAPI_MAX_MEM_HIERARCHY_LEVELS as usize],
    }

    /// The machine.
    struct PAPI_hw_info_t as _papi_hw_info {
        /// CPUs in a NUMA node.
        ncpu: c_int,
        /// Hardware threads in a core.
        threads: c_int,
        /// Cores in a socket.
        cores: c_int,
        /// Sockets in the machine.
        sockets: c_int,
        /// NUMA nodes in the machine.
        nnodes: c_int,
        /// CPUs in the machine.
        totalcpus: c_int,
        /// A `PAPI_VENDOR_` value.
        vendor: c_int,
        /// The name of the CPU's vendor.
        vendor_string: [c_char; PAPI_MAX_STR_LEN as usize],
        /// The CPU's model number.
        model: c_int,
        /// The CPU's model name.
        model_string: [c_char; PAPI_MAX_STR_LEN as usize],
        /// The CPU's revision.
        revision: c_float,
        /// The family on x86, the architecture on Arm.
        cpuid_family: c_int,
        /// The model on x86, the part number on Arm.
        cpuid_model: c_int,
        /// The stepping on x86, the variant on Arm.
        cpuid_stepping: c_int,
        /// The highest frequency in MHz.
        cpu_max_mhz: c_int,
        /// The lowest frequency in MHz.
        cpu_min_mhz: c_int,
        /// The caches and TLBs.
        mem_hierarchy: PAPI_mh_info_t,
        /// Whether this is a virtual machine.
        virtualized: c_int,
        /// The hypervisor's name.
        virtual_vendor_string: [c_char; PAPI_MAX_STR_LEN as usize],
        /// The hypervisor's version.
        virtual_vendor_version: [c_char; PAPI_MAX_STR_LEN as usize],
        /// An older form of `cpu_max_mhz`.
        mhz: c_float,
        /// An older form of `cpu_max_mhz`.
        clock_mhz: c_int,
        /// Zeros.
        reserved: [c_int; 8],
    }

    /// The memory that the process uses, in KiB except for `pagesize`.
    struct PAPI_dmem_info_t as _dmem_t {
        /// The peak size of the address space.
        peak: c_longlong,
        /// The address space.
        size: c_longlong,
        /// The resident set size.
        resident: c_longlong,
        /// The peak resident set size.
        high_water_mark: c_longlong,
        /// Resident memory that may be shared with other processes.
        shared: c_longlong,
        /// The executable's code.
        text: c_longlong,
        /// The code of shared libraries.
        library: c_longlong,
        /// Private data.
        heap: c_longlong,
        /// Memory that is locked in RAM.
        locked: c_longlong,
        /// The main thread's stack.
        stack: c_longlong,
        /// The size of a page in bytes.
        pagesize: c_longlong,
        /// Page tables.
        pte: c_longlong,
    }
}
