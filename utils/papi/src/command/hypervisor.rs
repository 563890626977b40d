//! The names by which people know hypervisors.

/// How x86's CPUID signatures begin, and what Arm's firmware says.
const NAMES: [(&str, &str); 21] = [
    ("KVMKVMKVM", "KVM"),
    ("Linux KVM Hv", "KVM"),
    ("TCGTCGTCGTCG", "QEMU"),
    ("dummy-virt", "QEMU or KVM"),
    ("Microsoft", "Hyper-V"),
    ("VMware", "VMware"),
    ("XenVMMXenVMM", "Xen"),
    ("xen", "Xen"),
    ("VBoxVBoxVBox", "VirtualBox"),
    ("prl hyperv", "Parallels"),
    ("lrpepyh", "Parallels"),
    ("bhyve", "bhyve"),
    ("BHyVE", "bhyve"),
    ("ACRNACRNACRN", "ACRN"),
    ("QNXQVMBS", "QNX Hypervisor"),
    ("Apple VZ", "Apple's Virtualization framework"),
    ("Jailhouse", "Jailhouse"),
    ("OpenBSDVMM", "OpenBSD's vmm"),
    ("___ NVMM", "NetBSD's NVMM"),
    ("HAXMHAXMHAXM", "Intel HAXM"),
    ("UnisysSpar64", "Unisys s-Par"),
];

/// An unknown signature stands for itself.
pub(super) fn name(signature: &str) -> &str {
    let signature = signature.trim();
    match NAMES.iter().find(|(start, _)| signature.starts_with(start)) {
        Some((_, name)) => name,
        None if signature.is_empty() => "an unknown hypervisor",
        None => signature,
    }
}

#[test]
fn signatures_become_names() {
    for (signature, expected) in [
        ("KVMKVMKVM", "KVM"),
        ("Microsoft Hv", "Hyper-V"),
        ("Microsoft Corporation", "Hyper-V"),
        ("VMwareVMware", "VMware"),
        (" lrpepyh  vr", "Parallels"),
        ("bhyve bhyve ", "bhyve"),
        ("NewVisor", "NewVisor"),
        ("", "an unknown hypervisor"),
    ] {
        assert_eq!(name(signature), expected);
    }
}
