//! AMD's GPUs, as the kernel's compute driver describes them.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::path::Path;

use once_cell::race::OnceBox;
use rpapi_abi::*;
use rpapi_engine::Result;
use rpapi_os::file::{names_in, text};

use crate::{Attribute, Gpu};

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
/// The driver does not tell these limits. They are those that ROCm's runtime gives for an MI200.
const WORKGROUP: Option<u32> = Some(1024);
const GRID: Option<u32> = Some(u32::MAX);

/// The GPUs in the driver's order. Those that a cgroup withholds cannot be read, and are left out.
pub(crate) fn gpus() -> Result<&'static [Gpu]> {
    static GPUS: OnceBox<Vec<Gpu>> = OnceBox::new();
    let find = || {
        let mut nodes = names_in(NODES.as_ref())?;
        nodes.sort_by_key(|name| name.parse::<u32>().ok());
        let mut gpus = Vec::new();
        for node in nodes {
            let properties = text(Path::new(NODES).join(node).join("properties"))?;
            gpus.extend(properties.as_deref().and_then(gpu));
        }
        Result::Ok(Box::new(gpus))
    };
    Ok(GPUS.get_or_try_init(find)?)
}

/// From lines such as `simd_count 440`. A CPU is a node too, but has no SIMD units.
fn gpu(properties: &str) -> Option<Gpu> {
    let properties: BTreeMap<_, _> = properties
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect();
    let number = |name| properties.get(name)?.parse::<u32>().ok();
    let simds = number("simd_count").filter(|&count| count > 0)?;
    let per_unit = number("simd_per_cu");
    let product = |one: Option<u32>, other: Option<u32>| one?.checked_mul(other?);
    let version = number("gfx_target_version").filter(|&version| version > 0);
    let parts = version.map(|it| (it / 10_000, it / 100 % 100, it % 100));
    #[rustfmt::skip]
    let known: [(c_int, &str, Option<u32>); 14] = [
        (PAPI_DEV_ATTR__ROCM_UINT_WAVEFRONT_SIZE, "Wavefront size", number("wave_front_size")),
        (PAPI_DEV_ATTR__ROCM_UINT_SIMD_PER_CU, "SIMD per compute unit", per_unit),
        (PAPI_DEV_ATTR__ROCM_UINT_WORKGROUP_SIZE, "Max threads per workgroup", WORKGROUP),
        (PAPI_DEV_ATTR__ROCM_UINT_WAVE_PER_CU, "Max waves per compute unit", product(number("max_waves_per_simd"), per_unit)),
        (PAPI_DEV_ATTR__ROCM_UINT_SHM_PER_WG, "Max shared memory per workgroup", product(number("lds_size_in_kb"), Some(1024))),
        (PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_X, "Max workgroup dim x", WORKGROUP),
        (PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Y, "Max workgroup dim y", WORKGROUP),
        (PAPI_DEV_ATTR__ROCM_UINT_WG_DIM_Z, "Max workgroup dim z", WORKGROUP),
        (PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_X, "Max grid dim x", GRID),
        (PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Y, "Max grid dim y", GRID),
        (PAPI_DEV_ATTR__ROCM_UINT_GRD_DIM_Z, "Max grid dim z", GRID),
        (PAPI_DEV_ATTR__ROCM_UINT_CU_COUNT, "Compute unit count", per_unit.and_then(|it| simds.checked_div(it))),
        (PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MAJOR, "Compute capability", parts.map(|it| it.0)),
        (PAPI_DEV_ATTR__ROCM_UINT_COMP_CAP_MINOR, "Compute capability", parts.map(|it| it.1)),
    ];
    let attributes = known
        .into_iter()
        .filter_map(|(id, label, value)| value.map(|value| Attribute { id, label, value }));
    let uid = properties.get("unique_id").and_then(|it| it.parse().ok());
    Some(Gpu {
        name: parts.map_or("unknown".into(), |(major, minor, step)| {
            format!("gfx{major}{minor:x}{step:x}")
        }),
        uid: uid.unwrap_or(0),
        attributes: attributes.collect(),
    })
}
