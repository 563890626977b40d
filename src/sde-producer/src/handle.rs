//! Handles look like pointers but are numbers, so a stale or foreign one is never followed.

#![forbid(unsafe_code)]

use crate::fault::{Fault, Result};

const INDEX_BITS: u32 = 24;
const GENERATION_BITS: u32 = 32;
pub(crate) const MAX_INDEX: u32 = (1 << INDEX_BITS) - 1;

/// The top byte of a handle. No address has one of these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Library = 0xd1,
    Created,
    Recorder,
    CountingSet,
    /// A counter that its producer does not act on through a handle.
    Passive,
}

/// A kind, a generation and an index into a table. An index gets a new generation with each use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle(pub(crate) u64);

impl Handle {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn new(kind: Kind, generation: u32, index: u32) -> Self {
        let upper = (kind as u64) << GENERATION_BITS | u64::from(generation);
        Self(upper << INDEX_BITS | u64::from(index))
    }

    /// Checks that what a caller passed at least claims to be of `kind`.
    pub(crate) fn from_c(pointer: rpapi_sde_abi::Handle, kind: Kind) -> Result<Self> {
        let handle = Self(pointer.addr() as u64);
        handle.is(kind).then_some(handle).ok_or(Fault::BadHandle)
    }

    pub(crate) fn to_c(self) -> rpapi_sde_abi::Handle {
        std::ptr::without_provenance_mut(self.0 as usize)
    }

    pub(crate) fn is(self, kind: Kind) -> bool {
        self.0 >> (GENERATION_BITS + INDEX_BITS) == kind as u64
    }

    pub(crate) fn generation(self) -> u32 {
        (self.0 >> INDEX_BITS) as u32
    }

    pub(crate) fn index(self) -> u32 {
        self.0 as u32 & MAX_INDEX
    }
}

const _: () = assert!(usize::BITS == 64, "a handle needs 64 bits");
