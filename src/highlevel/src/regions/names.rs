//! The names of one thread's regions, each of which is copied once and numbered.

#![forbid(unsafe_code)]

use rpapi_engine::Result;
use rustc_hash::FxHashMap;

use super::chain::{Chain, Tail};
use super::room::{self, LINK_BYTES, out_of_memory};

/// The copies, in the order of their numbers. They outlast the thread.
pub(super) type NameList = Chain<Box<[u8]>>;

pub(super) struct Names {
    tail: Tail<Box<[u8]>>,
    numbers: FxHashMap<&'static [u8], u32>,
}

impl Names {
    /// The one writer of an empty list.
    pub(super) fn of(list: &'static NameList) -> Self {
        Self {
            tail: Tail::of(list),
            numbers: FxHashMap::default(),
        }
    }

    /// The copy of a name, and its number.
    #[inline(always)]
    pub(super) fn find(&self, name: &[u8]) -> Option<(&'static [u8], u32)> {
        (self.numbers.get_key_value(name)).map(|(&name, &number)| (name, number))
    }

    /// Like [`find`](Self::find), for a name that is new.
    #[cold]
    pub(super) fn add(&mut self, name: &[u8]) -> Result<(&'static [u8], u32)> {
        let mut copy = Vec::new();
        let fits =
            copy.try_reserve_exact(name.len()).is_ok() && self.numbers.try_reserve(1).is_ok();
        if !fits || !room::exists_to_keep(LINK_BYTES) {
            return Err(out_of_memory());
        }
        copy.extend_from_slice(name);
        let (name, number) = (self.tail.push(copy.into()), self.numbers.len() as u32);
        self.numbers.insert(name, number);
        Ok((name, number))
    }
}
