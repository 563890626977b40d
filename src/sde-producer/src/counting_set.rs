//! Counting sets: how often each distinct element was inserted and not removed.

use crate::counter::Content;
use crate::fault::{Fault, Result, check_heap};
use crate::handle::Handle;
use crate::hash_table::{self, HashTable};
use crate::slot::Slot;
use rpapi_os::heap::CBlock;
use rustc_hash::FxBuildHasher;
use std::cell::RefCell;
use std::ffi::c_void;
use std::hash::BuildHasher;
use std::ptr;

/// `cset_list_object_t`.
#[repr(C)]
struct ListNode {
    count: u32,
    type_id: u32,
    type_size: usize,
    element: *mut c_void,
    next: *mut ListNode,
}

/// What makes an element distinct: its type and its leading bytes.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) type_id: u32,
    pub(crate) bytes: &'a [u8],
}

impl Key<'_> {
    #[inline(always)]
    fn hash(self) -> u64 {
        match self.word() {
            Some(word) => FxBuildHasher.hash_one((self.type_id, word)),
            None => FxBuildHasher.hash_one((self.type_id, self.bytes)),
        }
    }

    /// Most keys are a pointer or a `long long`, which can be hashed and compared in a register.
    #[inline(always)]
    fn word(self) -> Option<u64> {
        self.bytes.try_into().ok().map(u64::from_ne_bytes)
    }
}

struct Element {
    count: u64,
    type_id: u32,
    key_len: usize,
    /// The key's [`word`](Key::word), if it has one.
    word: u64,
    /// As first inserted.
    bytes: Box<[u8]>,
}

impl Element {
    #[inline(always)]
    fn key(&self) -> Key<'_> {
        Key {
            type_id: self.type_id,
            bytes: &self.bytes[..self.key_len],
        }
    }

    #[inline(always)]
    fn has(&self, key: Key) -> bool {
        let same_bytes = || match key.word() {
            Some(word) => self.word == word,
            None => self.key().bytes == key.bytes,
        };
        self.type_id == key.type_id && self.key_len == key.bytes.len() && same_bytes()
    }
}

struct Table(HashTable<Element>);

/// Used only by the holder of the slot's lock.
pub(crate) struct CountingSet(RefCell<Table>);

#[inline]
fn with_table(handle: Handle, act: impl FnOnce(&mut Table) -> Result<()>) -> Result<()> {
    match &Slot::lock(handle)?.content {
        Content::CountingSet(set) => act(&mut set.0.borrow_mut()),
        _ => Err(Fault::BadHandle),
    }
}

/// `key` is the start of `element`.
#[inline]
pub(crate) fn insert(handle: Handle, key: Key, element: &[u8]) -> Result<()> {
    let hash = key.hash();
    with_table(handle, |table| table.insert(key, hash, element))
}

/// Removing what is not there is no error: a tracker of allocations starts after some were made.
pub(crate) fn remove(handle: Handle, key: Key) -> Result<()> {
    with_table(handle, |table| {
        table.remove(key);
        Ok(())
    })
}

impl Table {
    #[inline]
    fn insert(&mut self, key: Key, hash: u64, element: &[u8]) -> Result<()> {
        match self.0.find_mut(hash, |known| known.has(key)) {
            Some(known) => known.count += 1,
            None => self.insert_new(key, element)?,
        }
        Ok(())
    }

    #[cold]
    fn insert_new(&mut self, key: Key, element: &[u8]) -> Result<()> {
        check_heap()?;
        let hash = |element: &Element| element.key().hash();
        self.0.try_reserve(1, hash)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(element.len())?;
        bytes.extend_from_slice(element);
        let element = Element {
            count: 1,
            type_id: key.type_id,
            key_len: key.bytes.len(),
            word: key.word().unwrap_or(0),
            bytes: bytes.into(),
        };
        self.0.insert_unique(key.hash(), element, hash);
        Ok(())
    }

    fn remove(&mut self, key: Key) {
        if let Ok(mut known) = self.0.find_entry(key.hash(), |known| known.has(key)) {
            known.get_mut().count -= 1;
            if known.get().count == 0 {
                known.remove();
            }
        }
    }
}

impl CountingSet {
    pub(crate) fn new() -> Self {
        Self(RefCell::new(Table(hash_table::new())))
    }

    /// A list in which every node and every element is a block of its own; null if the set is
    /// empty. Call with the slot's lock held.
    pub(crate) fn copy_to_list(&self) -> Result<*mut c_void> {
        let Table(table) = &*self.0.borrow();
        // All the memory first, so that a failure leaves nothing behind.
        let mut blocks = Vec::new();
        blocks.try_reserve_exact(table.len())?;
        for element in table {
            // SAFETY: the bytes are a slice.
            let copy = unsafe { CBlock::copy_of(element.bytes.as_ptr(), element.bytes.len()) };
            let node = CBlock::new(size_of::<ListNode>());
            blocks.push(node.zip(copy).ok_or(Fault::NoMemory)?);
        }
        let mut head = ptr::null_mut();
        for (element, (node, copy)) in table.iter().zip(blocks) {
            let contents = ListNode {
                count: u32::try_from(element.count).unwrap_or(u32::MAX),
                type_id: element.type_id,
                type_size: element.bytes.len(),
                element: copy.into_raw(),
                next: head,
            };
            head = node.into_raw().cast::<ListNode>();
            // SAFETY: the block has a node's size and alignment.
            unsafe { head.write(contents) };
        }
        Ok(head.cast())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn agrees_with_a_map() {
        let mut table = CountingSet::new().0.into_inner();
        let mut model = BTreeMap::<(u32, Vec<u8>), u64>::new();
        for step in 0..50_000_u64 {
            let random = step.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
            let bytes = (random % 3001).to_le_bytes();
            let key = Key {
                type_id: (random % 2) as u32,
                bytes: &bytes[..[2, 3, 8][random as usize % 5 % 3]],
            };
            let count = model.entry((key.type_id, key.bytes.to_vec())).or_default();
            if random % 7 < 4 {
                table.insert(key, key.hash(), &bytes).unwrap();
                *count += 1;
            } else {
                table.remove(key);
                *count = count.saturating_sub(1);
            }
        }
        model.retain(|_, count| *count > 0);
        let found = table
            .0
            .iter()
            .map(|it| ((it.type_id, it.bytes[..it.key_len].to_vec()), it.count));
        assert_eq!(found.collect::<BTreeMap<_, _>>(), model);
        assert_eq!(table.0.len(), model.len());
    }
}
