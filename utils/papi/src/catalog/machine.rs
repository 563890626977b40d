//! The machine, as the heading of every listing shows it.

use anyhow::{Context, Result};
use rpapi_highlevel::{Capabilities, ComponentId};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Machine {
    pub(crate) papi_version: String,
    pub(crate) operating_system: String,
    pub(crate) vendor: &'static str,
    pub(crate) vendor_code: i32,
    pub(crate) model_name: &'static str,
    pub(crate) family: u32,
    pub(crate) model: u32,
    pub(crate) stepping: u32,
    pub(crate) revision: u32,
    pub(crate) max_mhz: u32,
    pub(crate) min_mhz: u32,
    pub(crate) cpus: u32,
    pub(crate) threads_per_core: u32,
    pub(crate) cores_per_socket: u32,
    pub(crate) sockets: u32,
    pub(crate) cpus_per_numa_node: u32,
    pub(crate) numa_nodes: usize,
    pub(crate) hypervisor: Option<&'static str>,
    pub(crate) hardware_counters: usize,
    pub(crate) multiplexed_counters: usize,
    pub(crate) user_space_reads: bool,
    /// Why the CPU's events, or some of them, cannot be counted, and how to mend that.
    pub(crate) limitation: Option<String>,
}

impl Machine {
    pub(crate) fn probe() -> Result<Self> {
        let hardware = rpapi_machine::try_hardware().context("cannot describe the machine")?;
        let (cpu, topology) = (&hardware.cpu, &hardware.topology);
        let kernel = rpapi_os::process::uname().context("cannot name the kernel")?;
        let counting = ComponentId::at(0)?
            .capabilities()
            .unwrap_or_else(|error| Capabilities {
                limitation: Some(error.to_string()),
                ..Capabilities::default()
            });
        Ok(Self {
            papi_version: papi_version(),
            operating_system: format!(
                "{} {}",
                kernel.sysname().to_string_lossy(),
                kernel.release().to_string_lossy()
            ),
            vendor: &cpu.vendor_name,
            vendor_code: cpu.vendor.code(),
            model_name: &cpu.model_name,
            family: cpu.family,
            model: cpu.model,
            stepping: cpu.stepping,
            revision: cpu.revision,
            max_mhz: hardware.max_mhz,
            min_mhz: hardware.min_mhz,
            cpus: topology.cpus,
            threads_per_core: topology.threads_per_core,
            cores_per_socket: topology.cores_per_socket,
            sockets: topology.sockets,
            cpus_per_numa_node: topology.cpus_per_node,
            numa_nodes: topology.nodes.len(),
            hypervisor: hardware.hypervisor.as_deref(),
            hardware_counters: counting.counters,
            multiplexed_counters: counting.multiplexed_counters,
            user_space_reads: counting.user_reads,
            limitation: counting.limitation,
        })
    }

    /// Says on standard error why a listing is short, for the layouts that have no place for it.
    pub(crate) fn remark_on_limitation(&self) {
        if let Some(limitation) = &self.limitation {
            crate::remark(format_args!("Note: {limitation}"));
        }
    }
}

/// The version of PAPI that `libpapi.so` and the header stand in for.
pub(crate) fn papi_version() -> String {
    let [major, minor, revision, increment] = rpapi_abi::v7_2::PAPI_VERSION.to_be_bytes();
    format!("{major}.{minor}.{revision}.{increment}")
}
