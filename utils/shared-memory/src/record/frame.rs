//! What a node stands for, in one word.

const OFFSET_BITS: u32 = 40;
/// The addresses that a frame can hold are below this.
pub(crate) const ADDRESSES: u64 = 1 << (OFFSET_BITS - 1);
const NO_OFFSET: u64 = (1 << OFFSET_BITS) - 1;
const LABELS: [Label; 4] = [
    Label::Placeholder,
    Label::Kernel,
    Label::Array,
    Label::Python,
];

/// A text that the tree holds once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(pub(crate) u32);

impl Name {
    /// Its number has no more.
    pub const BITS: u32 = u64::BITS - OFFSET_BITS;

    /// As a number, which an atomic can hold. None is 0.
    pub fn to_raw(name: Option<Self>) -> u32 {
        name.map_or(0, |name| name.0)
    }

    /// What [`to_raw`](Self::to_raw) was called on.
    pub fn from_raw(raw: u32) -> Option<Self> {
        (raw != 0).then_some(Self(raw))
    }
}

/// One step of a call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// An instruction: the sampled one, or the last byte of a call.
    Code {
        /// The file's build id in hexadecimal, a space, and its path; or that of [`LooseCode`](super::LooseCode).
        module: Name,
        /// The address that the file gives the instruction.
        address: u64,
    },
    /// Something that is known by its name.
    Named(Label, Name),
}

/// The kinds of frame that are no code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// What stands in for frames, such as `<omp idle>`.
    Placeholder,
    /// A GPU's kernel, under its mangled name.
    Kernel,
    /// An array of Global Arrays.
    Array,
    /// A line of Python: its number, its function and its file, with null bytes between them.
    Python,
}

impl Frame {
    /// Stands in for one that has yet to be named.
    pub const UNKNOWN: Self = Self::Named(Label::Placeholder, Name(0));

    #[inline]
    pub(crate) fn pack(self) -> u64 {
        let (Name(name), offset) = match self {
            Self::Code { module, address } => (module, address % ADDRESSES),
            Self::Named(label, name) => (name, NO_OFFSET - label as u64),
        };
        u64::from(name) << OFFSET_BITS | offset
    }

    pub(crate) fn unpack(word: u64) -> Self {
        let (name, address) = (Name((word >> OFFSET_BITS) as u32), word & NO_OFFSET);
        match LABELS.get((NO_OFFSET - address) as usize) {
            Some(&label) => Self::Named(label, name),
            None => Self::Code {
                module: name,
                address,
            },
        }
    }
}
