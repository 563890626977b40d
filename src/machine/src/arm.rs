//! What Linux tells about an Arm machine.

#![forbid(unsafe_code)]

use crate::cpu::{Cpu, Vendor};
use crate::kernel_files::{KernelFiles, field};

/// Implementer code, PAPI's name for it, and the name used in model names.
const IMPLEMENTERS: &[(u8, &str, &str)] = &[
    (0x41, "ARM_ARM", "ARM"),
    (0x42, "ARM_BROADCOM", "Broadcom"),
    (0x43, "ARM_CAVIUM", "Cavium"),
    (0x46, "ARM_FUJITSU", "Fujitsu"),
    (0x48, "ARM_HISILICON", "HiSilicon"),
    (0x4e, "ARM_NVIDIA", "NVIDIA"),
    (0x50, "ARM_APM", "Applied Micro"),
    (0x51, "ARM_QUALCOMM", "Qualcomm"),
    (0x61, "ARM_APPLE", "Apple"),
    (0x6d, "ARM_MICROSOFT", "Microsoft"),
    (0xc0, "ARM_AMPERE", "Ampere"),
];

/// Implementer code, part number and name. An Arm CPU does not know its own name.
const PARTS: &[(u8, u32, &str)] = &[
    (0x41, 0xd03, "Cortex A53"),
    (0x41, 0xd05, "Cortex A55"),
    (0x41, 0xd07, "Cortex A57"),
    (0x41, 0xd08, "Cortex A72"),
    (0x41, 0xd0b, "Cortex A76"),
    (0x41, 0xd0c, "Neoverse N1"),
    (0x41, 0xd40, "Neoverse V1"),
    (0x41, 0xd41, "Cortex A78"),
    (0x41, 0xd49, "Neoverse N2"),
    (0x41, 0xd4f, "Neoverse V2"),
    (0x41, 0xd84, "Neoverse V3"),
    (0x41, 0xd8e, "Neoverse N3"),
    (0x42, 0x516, "ThunderX2"),
    (0x43, 0x0af, "ThunderX2"),
    (0x46, 0x001, "A64FX"),
    (0x48, 0xd01, "Kunpeng 920"),
    (0xc0, 0xac3, "AmpereOne"),
];

/// The first CPU in `/proc/cpuinfo`.
pub(crate) fn read_cpu(files: &KernelFiles) -> Cpu {
    let cpuinfo = files.text("proc/cpuinfo").unwrap_or_default();
    let number = |key| {
        let text = field(&cpuinfo, key)?;
        text.strip_prefix("0x")
            .map_or(text.parse(), |hex| u32::from_str_radix(hex, 16))
            .ok()
    };
    let (Some(implementer), Some(part)) = (number("CPU implementer"), number("CPU part")) else {
        return Cpu::default();
    };
    let implementer = implementer as u8;
    let (_, vendor_name, maker) = IMPLEMENTERS
        .iter()
        .find(|known| known.0 == implementer)
        .unwrap_or(&(0, "ARM", "ARM"));
    Cpu {
        vendor: Vendor::Arm(implementer),
        vendor_name: vendor_name.to_string(),
        model_name: match PARTS
            .iter()
            .find(|known| (known.0, known.1) == (implementer, part))
        {
            Some((_, _, name)) => format!("{maker} {name}"),
            None => format!("{maker} part {part:#05x}"),
        },
        family: number("CPU architecture").unwrap_or(0),
        model: part,
        stepping: number("CPU variant").unwrap_or(0),
        revision: number("CPU revision").unwrap_or(0),
    }
}

/// What the firmware says of a hypervisor. An Arm CPU does not tell a program whether there is one.
pub(crate) fn read_hypervisor(files: &KernelFiles) -> Option<String> {
    let from_smbios = || {
        let product = files.text("sys/class/dmi/id/product_name")?;
        let is_virtual = product.contains("Virtual Machine") || product.starts_with("VMware");
        is_virtual.then(|| files.text("sys/class/dmi/id/sys_vendor").unwrap_or(product))
    };
    let from_device_tree = || {
        let board = files.text("proc/device-tree/compatible")?;
        board
            .contains("linux,dummy-virt")
            .then(|| "dummy-virt".to_owned())
    };
    files
        .text("sys/hypervisor/type")
        .or_else(from_smbios)
        .or_else(from_device_tree)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel_files::SampleTree;

    fn cpu(implementer: &str, part: &str) -> Cpu {
        let cpuinfo = format!(
            "processor\t: 0\nBogoMIPS\t: 50.00\nCPU implementer\t: {implementer}\nCPU architecture: 8\n\
             CPU variant\t: 0x3\nCPU part\t: {part}\nCPU revision\t: 1\n\nprocessor\t: 1\nCPU part\t: 0xd03"
        );
        read_cpu(&SampleTree::new().add("proc/cpuinfo", &cpuinfo).files())
    }

    #[test]
    fn a_known_part_has_its_name() {
        let cpu = cpu("0x41", "0xd0c");
        assert_eq!(
            (cpu.vendor.code(), &*cpu.vendor_name, &*cpu.model_name),
            (0x41, "ARM_ARM", "ARM Neoverse N1")
        );
        assert_eq!(
            [cpu.family, cpu.model, cpu.stepping, cpu.revision],
            [8, 0xd0c, 3, 1]
        );
    }

    #[test]
    fn an_unknown_part_is_named_by_its_number() {
        assert_eq!(cpu("0x46", "0x07f").model_name, "Fujitsu part 0x07f");
        assert_eq!(cpu("0x99", "0x001").vendor, Vendor::Arm(0x99));
    }

    #[test]
    fn only_virtual_products_count_as_hypervisors() {
        let tree = SampleTree::new();
        tree.add("sys/class/dmi/id/sys_vendor", "QEMU")
            .add("sys/class/dmi/id/product_name", "Rack Server");
        assert_eq!(read_hypervisor(&tree.files()), None);
        tree.add("sys/class/dmi/id/product_name", "KVM Virtual Machine");
        assert_eq!(read_hypervisor(&tree.files()).as_deref(), Some("QEMU"));
    }
}
