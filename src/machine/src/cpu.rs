//! The make and model of the CPU.

#![forbid(unsafe_code)]

/// Who made a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vendor {
    /// Intel.
    Intel,
    /// AMD.
    Amd,
    /// The maker of an Arm CPU, by its implementer code.
    Arm(u8),
    /// Another.
    #[default]
    Unknown,
}

impl Vendor {
    /// PAPI's number for the vendor.
    pub fn code(self) -> i32 {
        match self {
            Self::Unknown => 0,
            Self::Intel => 1,
            Self::Amd => 2,
            Self::Arm(implementer) => implementer.into(),
        }
    }
}

/// The make and model of a CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cpu {
    /// Who made it.
    pub vendor: Vendor,
    /// PAPI's name for the maker, such as `GenuineIntel` or `ARM_ARM`.
    pub vendor_name: String,
    /// The name of the model.
    pub model_name: String,
    /// The family on x86, the architecture on Arm.
    pub family: u32,
    /// The model on x86, the part number on Arm.
    pub model: u32,
    /// The stepping on x86, the variant on Arm.
    pub stepping: u32,
    /// The stepping on x86, the revision on Arm.
    pub revision: u32,
}
