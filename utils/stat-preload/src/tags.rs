//! Which end closes a region. Each kind of marker has tags of its own, so that none ends another's region.

#![forbid(unsafe_code)]

use std::hash::{BuildHasher, Hash};

use rpapi_highlevel::regions::recorder::Tag;
use rustc_hash::FxBuildHasher;

pub(crate) const ROCTX: Tag = Tag(2);
pub(crate) const KOKKOS_REGION: Tag = Tag(3);
pub(crate) const KOKKOS_KERNEL: Tag = Tag(4);

/// Above every address, and below the shared tags.
const FIRST_IDENTIFIED: u64 = 1 << 62;

/// For what is pushed in a domain. NVTX's default domain is null, and the others lie far above the constants.
pub(crate) fn of_domain<T>(domain: *const T) -> Tag {
    Tag((domain.addr() as u64).saturating_add(1))
}

/// For a region that is ended by an identifier of the program's.
pub(crate) fn of_identifier(identifier: impl Hash) -> Tag {
    Tag(FIRST_IDENTIFIED | (FxBuildHasher.hash_one(identifier) % FIRST_IDENTIFIED))
}
