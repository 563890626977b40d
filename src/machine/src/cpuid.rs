//! What the `cpuid` instruction tells about an x86 machine.

#![forbid(unsafe_code)]

use crate::caches::Associativity::{self, Full, Unknown, Ways};
use crate::caches::Contents::{self, Data, Instructions, Unified};
use crate::caches::Tlb;
use crate::cpu::{Cpu, Vendor};

const HYPERVISOR_LEAVES: u32 = 0x4000_0000;
const EXTENDED_LEAVES: u32 = 0x8000_0000;

const PAGE_4K: u32 = 4 << 10;
const PAGE_2M: u32 = 2 << 20;
const PAGE_4M: u32 = 4 << 20;
const PAGE_1G: u32 = 1 << 30;

/// What the bytes of leaf 2 stand for on Intel's CPUs from Nehalem until leaf 0x18 took over: the byte, then
/// level, contents, page size, entries and associativity.
const TLB_DESCRIPTORS: &[(u8, u32, Contents, u32, u32, Associativity)] = &[
    (0x03, 1, Data, PAGE_4K, 64, Ways(4)),
    (0x55, 1, Instructions, PAGE_2M, 7, Full),
    (0x5a, 1, Data, PAGE_2M, 32, Ways(4)),
    (0x61, 1, Instructions, PAGE_4K, 48, Full),
    (0x63, 1, Data, PAGE_2M, 32, Ways(4)),
    (0x63, 1, Data, PAGE_1G, 4, Ways(4)),
    (0x6a, 1, Data, PAGE_4K, 64, Ways(8)),
    (0x6b, 2, Data, PAGE_4K, 256, Ways(8)),
    (0x6c, 2, Data, PAGE_2M, 128, Ways(8)),
    (0x6d, 2, Data, PAGE_1G, 16, Full),
    (0x76, 1, Instructions, PAGE_2M, 8, Full),
    (0xa0, 1, Data, PAGE_4K, 32, Full),
    (0xb0, 1, Instructions, PAGE_4K, 128, Ways(4)),
    (0xb2, 1, Instructions, PAGE_4K, 64, Ways(4)),
    (0xb5, 1, Instructions, PAGE_4K, 64, Ways(8)),
    (0xb6, 1, Instructions, PAGE_4K, 128, Ways(8)),
    (0xc1, 2, Unified, PAGE_4K, 1024, Ways(8)),
    (0xc1, 2, Unified, PAGE_2M, 1024, Ways(8)),
    (0xc3, 2, Unified, PAGE_4K, 1536, Ways(6)),
    (0xc3, 2, Unified, PAGE_2M, 1536, Ways(6)),
    (0xc3, 2, Unified, PAGE_1G, 16, Ways(4)),
    (0xca, 2, Unified, PAGE_4K, 512, Ways(4)),
];

/// The CPU without the name of its model. That takes two `cpuid`s, each of which a hypervisor traps.
pub fn x86_signature() -> Cpu {
    Cpuid::NATIVE.signature()
}

/// Gives `eax`, `ebx`, `ecx` and `edx` for a leaf and subleaf. Tests put another CPU's answers here.
pub(crate) struct Cpuid(fn(u32, u32) -> [u32; 4]);

impl Cpuid {
    pub(crate) const NATIVE: Self = Self(|leaf, subleaf| {
        let registers = std::arch::x86_64::__cpuid_count(leaf, subleaf);
        [registers.eax, registers.ebx, registers.ecx, registers.edx]
    });

    /// Zeros for a leaf past the last of its range, for which the CPU would repeat another leaf.
    fn leaf(&self, leaf: u32, subleaf: u32) -> [u32; 4] {
        let [last, ..] = self.0(leaf & EXTENDED_LEAVES, 0);
        if leaf <= last {
            self.0(leaf, subleaf)
        } else {
            [0; 4]
        }
    }

    pub(crate) fn cpu(&self) -> Cpu {
        let words = [2, 3, 4].map(|leaf| self.leaf(EXTENDED_LEAVES + leaf, 0));
        Cpu {
            model_name: text(words.as_flattened()),
            ..self.signature()
        }
    }

    fn signature(&self) -> Cpu {
        let [_, ebx, ecx, edx] = self.0(0, 0);
        let vendor_name = text(&[ebx, edx, ecx]);
        let [signature, ..] = self.0(1, 0);
        let (family, model, stepping) = (
            bits(signature, 8, 4),
            bits(signature, 4, 4),
            bits(signature, 0, 4),
        );
        Cpu {
            vendor: match vendor_name.as_str() {
                "GenuineIntel" => Vendor::Intel,
                "AuthenticAMD" => Vendor::Amd,
                _ => Vendor::Unknown,
            },
            vendor_name,
            model_name: String::new(),
            family: if family == 0xf {
                family + bits(signature, 20, 8)
            } else {
                family
            },
            model: if family >= 6 {
                bits(signature, 16, 4) << 4 | model
            } else {
                model
            },
            stepping,
            revision: stepping,
        }
    }

    pub(crate) fn hypervisor(&self) -> Option<String> {
        let [_, _, features, _] = self.0(1, 0);
        (bits(features, 31, 1) == 1).then(|| text(&self.0(HYPERVISOR_LEAVES, 0)[1..]))
    }

    /// AMD's leaves come last, because hypervisors fill them with made-up values on Intel's CPUs too.
    pub(crate) fn tlbs(&self) -> Vec<Tlb> {
        [Self::intel_tlbs, Self::older_intel_tlbs, Self::amd_tlbs]
            .into_iter()
            .map(|read| read(self))
            .find(|tlbs| !tlbs.is_empty())
            .unwrap_or_default()
    }

    fn amd_tlbs(&self) -> Vec<Tlb> {
        let mut tlbs = Vec::new();
        for level in [1, 2] {
            let [large, small, ..] = self.leaf(EXTENDED_LEAVES + 4 + level, 0);
            // A page of 4 MiB takes two of the entries for large pages.
            for (page_size, register, entries_per_page) in [
                (PAGE_4M, large, 2),
                (PAGE_2M, large, 1),
                (PAGE_4K, small, 1),
            ] {
                for (contents, half) in [
                    (Instructions, bits(register, 0, 16)),
                    (Data, bits(register, 16, 16)),
                ] {
                    let (entries, associativity) = match (level, bits(half, 8, 8)) {
                        (1, 0xff) => (bits(half, 0, 8), Full),
                        (1, ways) => (bits(half, 0, 8), Ways(ways)),
                        _ => (
                            bits(half, 0, 12),
                            amd_level_2_associativity(bits(half, 12, 4)),
                        ),
                    };
                    if entries > 0 {
                        let entries = entries * self.amd_tlb_scale(level) / entries_per_page;
                        tlbs.push(Tlb {
                            level,
                            contents,
                            page_size,
                            entries,
                            associativity,
                        });
                    }
                }
            }
        }
        tlbs
    }

    /// From Zen 5 on, the second level is too large for its field and is given in units of 32 entries.
    fn amd_tlb_scale(&self, level: u32) -> u32 {
        let is_scaled = level == 2 && bits(self.leaf(EXTENDED_LEAVES + 0x21, 0)[0], 14, 1) == 1;
        if is_scaled { 32 } else { 1 }
    }

    fn intel_tlbs(&self) -> Vec<Tlb> {
        const MAX_SUBLEAF: u32 = 64;
        let mut tlbs = Vec::new();
        let [last_subleaf, ..] = self.leaf(0x18, 0);
        for subleaf in 0..=last_subleaf.min(MAX_SUBLEAF) {
            let [_, geometry, sets, kind] = self.leaf(0x18, subleaf);
            let contents = match bits(kind, 0, 5) {
                // 4 serves only loads, 5 only stores.
                1 | 4 | 5 => Data,
                2 => Instructions,
                3 => Unified,
                _ => continue,
            };
            let ways = bits(geometry, 16, 16);
            let associativity = if bits(kind, 8, 1) == 1 {
                Full
            } else {
                Ways(ways)
            };
            for (position, page_size) in [(0, PAGE_4K), (1, PAGE_2M), (3, PAGE_1G)] {
                if bits(geometry, position, 1) == 1 {
                    let (level, entries) = (bits(kind, 5, 3), ways.saturating_mul(sets));
                    tlbs.push(Tlb {
                        level,
                        contents,
                        page_size,
                        entries,
                        associativity,
                    });
                }
            }
        }
        tlbs
    }

    fn older_intel_tlbs(&self) -> Vec<Tlb> {
        let mut registers = self.leaf(2, 0);
        // The lowest byte is a count, and a register with its top bit set holds no descriptors.
        registers[0] &= !0xff;
        let bytes = registers
            .into_iter()
            .filter(|&register| bits(register, 31, 1) == 0)
            .flat_map(u32::to_le_bytes);
        bytes
            .flat_map(|byte| {
                TLB_DESCRIPTORS
                    .iter()
                    .filter(move |descriptor| descriptor.0 == byte)
            })
            .map(
                |&(_, level, contents, page_size, entries, associativity)| Tlb {
                    level,
                    contents,
                    page_size,
                    entries,
                    associativity,
                },
            )
            .collect()
    }
}

fn amd_level_2_associativity(code: u32) -> Associativity {
    match code {
        1..=4 => Ways(code),
        0x5 => Ways(6),
        0x6 => Ways(8),
        0x8 => Ways(16),
        0xa => Ways(32),
        0xb => Ways(48),
        0xc => Ways(64),
        0xd => Ways(96),
        0xe => Ways(128),
        0xf => Full,
        _ => Unknown,
    }
}

fn bits(register: u32, lowest: u32, count: u32) -> u32 {
    register >> lowest & ((1 << count) - 1)
}

fn text(registers: &[u32]) -> String {
    let bytes: Vec<u8> = registers
        .iter()
        .flat_map(|register| register.to_le_bytes())
        .take_while(|&byte| byte != 0)
        .collect();
    String::from_utf8_lossy(&bytes).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tlb(
        level: u32,
        contents: Contents,
        page_size: u32,
        entries: u32,
        associativity: Associativity,
    ) -> Tlb {
        Tlb {
            level,
            contents,
            page_size,
            entries,
            associativity,
        }
    }

    #[test]
    fn skylake_describes_its_tlbs_in_leaf_2() {
        let skylake = Cpuid(|leaf, _| match leaf {
            0 => [0x16, 0x756e_6547, 0x6c65_746e, 0x4965_6e69],
            1 => [0x0005_0654, 0, 0x7ffe_fbff, 0],
            2 => [0x7603_6301, 0x00f0_b5ff, 0, 0x00c3_0000],
            EXTENDED_LEAVES => [EXTENDED_LEAVES + 8, 0, 0, 0],
            0x18 => panic!("this leaf is past the last"),
            _ => [0; 4],
        });
        let cpu = skylake.cpu();
        assert_eq!(
            (cpu.vendor, cpu.family, cpu.model, cpu.stepping),
            (Vendor::Intel, 6, 85, 4)
        );
        assert_eq!(skylake.hypervisor(), None);
        let tlbs = skylake.tlbs();
        assert_eq!(tlbs.len(), 8);
        assert!(tlbs.contains(&tlb(1, Data, PAGE_4K, 64, Ways(4))));
        assert!(tlbs.contains(&tlb(2, Unified, PAGE_2M, 1536, Ways(6))));
    }

    #[test]
    fn newer_intel_cpus_describe_them_in_leaf_0x18() {
        let cpuid = Cpuid(|leaf, subleaf| match (leaf, subleaf) {
            (0, _) => [0x20, 0, 0, 0],
            (0x18, 0) => [2, 0, 0, 0],
            (0x18, 1) => [0, 0x0008_0001, 32, 0x4022],
            (0x18, 2) => [0, 0x0010_000c, 1, 0x4125],
            _ => [0; 4],
        });
        assert_eq!(
            cpuid.tlbs(),
            [
                tlb(1, Instructions, PAGE_4K, 256, Ways(8)),
                tlb(1, Data, PAGE_1G, 16, Full)
            ]
        );
    }

    #[test]
    fn zen_3_under_kvm() {
        let zen = Cpuid(|leaf, _| match leaf {
            0 => [0x10, 0x6874_7541, 0x444d_4163, 0x6974_6e65],
            1 => [0x00a0_0f11, 0, 1 << 31, 0],
            HYPERVISOR_LEAVES => [0, 0x4b4d_564b, 0x564b_4d56, 0x4d],
            EXTENDED_LEAVES => [EXTENDED_LEAVES + 0x20, 0, 0, 0],
            0x8000_0005 => [0xff40_ff40, 0xff40_ff40, 0, 0],
            0x8000_0006 => [0x4800_2200, 0x6800_4200, 0, 0],
            _ => [0; 4],
        });
        let cpu = zen.cpu();
        assert_eq!(
            (cpu.vendor, cpu.family, cpu.model, cpu.stepping),
            (Vendor::Amd, 25, 1, 1)
        );
        assert_eq!(zen.hypervisor().as_deref(), Some("KVMKVMKVM"));
        let tlbs = zen.tlbs();
        assert_eq!(tlbs.len(), 12);
        assert_eq!(tlbs[0], tlb(1, Instructions, PAGE_4M, 32, Full));
        assert_eq!(tlbs[11], tlb(2, Data, PAGE_4K, 2048, Ways(8)));
    }
}
