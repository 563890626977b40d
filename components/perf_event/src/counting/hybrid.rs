//! Reads a thread that moves between the types of core of a hybrid CPU without system calls.
//!
//! An event has a group for each type, of which only one runs at a time.

#![forbid(unsafe_code)]

use super::group::Group;

/// One unbroken stay of the owning thread on a core. Throughout it the groups of the other types
/// rest, so the kernel is asked for their counts once, and reads make no further system call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stay {
    core_type: u32,
    /// The sequence number of a running group's page, which changes when the thread leaves.
    sequence: u64,
}

impl Stay {
    pub(super) fn present(groups: &mut [Group]) -> Option<Self> {
        groups.iter_mut().find_map(|group| {
            Some(Self {
                core_type: group.key().core_type?,
                sequence: group.sequence()?,
            })
        })
    }

    pub(super) fn leaves_at_rest(self, group: &Group) -> bool {
        group.is_mapped()
            && group
                .key()
                .core_type
                .is_some_and(|own| own != self.core_type)
    }
}
