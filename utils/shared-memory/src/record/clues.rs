//! What processes leave in the tree so that `papi` can name code whose file is gone, or that never had one.

use super::frame::ADDRESSES;
use super::{Frame, Name, Tree};

/// Something that is left once.
#[derive(Clone, Copy)]
pub enum Clue {
    /// Those of a module, in the lines of a perf map: the address and the size in hexadecimal, and the symbol.
    Functions(Name),
    /// What a process with loose code had mapped, as in `/proc/PID/maps`.
    Mappings(u32),
    /// The functions that its JIT has listed for debuggers, in the lines of a perf map.
    Compiled(u32),
}

impl Clue {
    pub(super) fn key(self) -> u64 {
        match self {
            Self::Functions(Name(module)) => module.into(),
            Self::Mappings(process) => 1 << 32 | u64::from(process),
            Self::Compiled(process) => 2 << 32 | u64::from(process),
        }
    }
}

/// A part of a process's memory, which stands in as the module of code that lies in none, such as a JIT's.
#[derive(Clone, Copy)]
pub struct LooseCode {
    /// The id of the process, and of the one that started its program and may have forked since.
    pub processes: [u32; 2],
    /// What is added to a frame's address.
    pub start: u64,
}

impl LooseCode {
    /// No file's name begins with it.
    const MARK: u32 = 0;

    /// From the text of a module's name, if that is of this kind.
    pub fn named(text: &[u8]) -> Option<Self> {
        let words: [[u8; 4]; 4] = text.as_chunks().0.try_into().ok()?;
        let [mark, own, first, part] = words.map(u32::from_ne_bytes);
        (mark == Self::MARK).then(|| Self {
            processes: [own, first],
            start: u64::from(part).wrapping_mul(ADDRESSES),
        })
    }
}

impl Tree<'_> {
    /// The frame for an address in [`LooseCode`]. If there is no room it is `None`.
    pub fn loose_code(&self, [own, first]: [u32; 2], address: u64) -> Option<Frame> {
        let words = [LooseCode::MARK, own, first, (address / ADDRESSES) as u32];
        Some(Frame::Code {
            module: self.name(words.map(u32::to_ne_bytes).as_flattened())?,
            address: address % ADDRESSES,
        })
    }
}
