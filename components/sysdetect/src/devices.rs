//! Looks for the devices of each type.

use rpapi_engine::Result;
use rpapi_machine::{Cpu, Hardware, Vendor, try_hardware};

use crate::amd;
use crate::nvidia::{self, Gpu};

/// A type of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceType {
    /// CPUs.
    Cpu,
    /// NVIDIA's GPUs.
    Cuda,
    /// AMD's GPUs.
    Rocm,
}

/// What was found of one [`DeviceType`].
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    /// The maker's name.
    pub vendor_name: &'static str,
    /// PAPI's number for the maker; 0 if it has none.
    pub vendor_code: i32,
    /// The devices.
    pub devices: Devices,
}

/// The devices of one type.
#[derive(Clone, Copy, Debug)]
pub enum Devices {
    /// The CPUs, which count as one device however many sockets they fill.
    Cpu(&'static Hardware),
    /// NVIDIA's GPUs, in CUDA's order.
    Cuda(&'static [Gpu]),
    /// AMD's GPUs, in the order of the kernel's compute driver.
    Rocm(&'static [Gpu]),
    /// None was detected, for this reason.
    NotDetected(&'static str),
}

impl DeviceType {
    /// Every type, in the order of PAPI's ids.
    pub const ALL: &[Self] = &[Self::Cpu, Self::Cuda, Self::Rocm];

    /// Looks for devices of this type. Looking for NVIDIA's GPUs starts their driver.
    ///
    /// # Errors
    ///
    /// The process is out of descriptors or the kernel out of memory. A later call tries again.
    pub fn detect(self) -> Result<Detection> {
        Ok(match self {
            Self::Cpu => {
                let machine = try_hardware()?;
                Detection {
                    vendor_name: cpu_vendor_name(&machine.cpu),
                    vendor_code: machine.cpu.vendor.code(),
                    devices: Devices::Cpu(machine),
                }
            }
            Self::Cuda => Detection {
                vendor_name: "NVIDIA",
                vendor_code: 0,
                devices: nvidia::gpus().map_or_else(Devices::NotDetected, Devices::Cuda),
            },
            Self::Rocm => Detection {
                vendor_name: "AMD/ATI",
                vendor_code: 0,
                devices: match amd::gpus()? {
                    [] => Devices::NotDetected(
                        "Not detected: /sys/class/kfd has no GPU for ROCm; load the amdgpu driver",
                    ),
                    gpus => Devices::Rocm(gpus),
                },
            },
        })
    }
}

/// PAPI names the makers of Arm CPUs differently here than in its hardware information.
fn cpu_vendor_name(cpu: &Cpu) -> &str {
    match cpu.vendor {
        Vendor::Arm(0x41) => "Arm",
        Vendor::Arm(0x42) => "Broadcom",
        Vendor::Arm(0x43) => "Cavium",
        Vendor::Arm(0x46) => "Fujitsu",
        Vendor::Arm(0x48) => "Hisilicon",
        Vendor::Arm(0x50) => "Apm",
        Vendor::Arm(0x51) => "Qualcomm",
        _ => &cpu.vendor_name,
    }
}

impl Detection {
    /// The number of devices.
    pub fn count(&self) -> u32 {
        match self.devices {
            Devices::Cpu(_) => 1,
            Devices::Cuda(gpus) | Devices::Rocm(gpus) => gpus.len() as u32,
            Devices::NotDetected(_) => 0,
        }
    }

    /// That the devices were found, or why not.
    pub fn status(&self) -> &'static str {
        match self.devices {
            Devices::Cpu(_) | Devices::Cuda(_) | Devices::Rocm(_) => "Device Initialized",
            Devices::NotDetected(reason) => reason,
        }
    }
}
