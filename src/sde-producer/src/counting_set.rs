//! Counting sets: how often each distinct element was inserted and not removed.
//!
//! The table is chained by hand because hashbrown's points into the middle of its allocation, which
//! valgrind reports as a possible leak in every program that exits with a set alive.

use crate::c_heap::Block;
use crate::counter::Source;
use crate::fault::{Fault, Result, check_heap};
use crate::handle::Handle;
use crate::slot::Slot;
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
    fn hash(&self) -> usize {
        let hashing = foldhash::fast::FixedState::with_seed(0);
        match self.word() {
            Some(word) => hashing.hash_one((word, self.type_id)) as usize,
            None => hashing.hash_one((self.bytes, self.type_id)) as usize,
        }
    }

    /// Most keys are a pointer or a `long long`, which can be hashed and compared in a register.
    #[inline(always)]
    fn word(&self) -> Option<u64> {
        self.bytes.try_into().ok().map(u64::from_ne_bytes)
    }
}

type Link = Option<Box<Element>>;

struct Element {
    next: Link,
    hash: usize,
    count: u64,
    type_id: u32,
    key_len: usize,
    /// The key's [`word`](Key::word), if it has one.
    word: u64,
    /// As first inserted.
    bytes: Box<[u8]>,
}

impl Element {
    /// `Box::new` would abort a program that is out of memory.
    fn boxed(self) -> Result<Box<Self>> {
        let mut one = Vec::new();
        one.try_reserve_exact(1)?;
        one.push(self);
        // SAFETY: a slice of one element has that element's layout.
        Ok(unsafe { Box::from_raw(Box::into_raw(one.into_boxed_slice()).cast()) })
    }

    #[inline(always)]
    fn has(&self, key: Key, hash: usize) -> bool {
        let same_bytes = || match key.word() {
            Some(word) => self.word == word,
            None => self.hash == hash && self.bytes[..self.key_len] == *key.bytes,
        };
        self.type_id == key.type_id && self.key_len == key.bytes.len() && same_bytes()
    }
}

struct Table {
    /// A power of two of them.
    buckets: Vec<Link>,
    len: usize,
}

/// Used only by the holder of the slot's lock.
pub(crate) struct CountingSet(RefCell<Table>);

#[inline]
fn with_table(handle: Handle, act: impl FnOnce(&mut Table) -> Result<()>) -> Result<()> {
    match &Slot::lock(handle)?.source {
        Source::CountingSet(set) => act(&mut set.0.borrow_mut()),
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
    /// The link that holds the key, or the empty one that ends its chain.
    #[inline(always)]
    fn find(&mut self, key: Key, hash: usize) -> &mut Link {
        let bucket = hash & (self.buckets.len() - 1);
        let mut link = &mut self.buckets[bucket];
        while link.as_ref().is_some_and(|element| !element.has(key, hash)) {
            if let Some(element) = link {
                link = &mut element.next;
            }
        }
        link
    }

    #[inline]
    fn insert(&mut self, key: Key, hash: usize, element: &[u8]) -> Result<()> {
        match self.find(key, hash) {
            Some(known) => known.count += 1,
            None => self.insert_new(key.type_id, key.bytes.len(), hash, element)?,
        }
        Ok(())
    }

    #[cold]
    fn insert_new(
        &mut self,
        type_id: u32,
        key_len: usize,
        hash: usize,
        element: &[u8],
    ) -> Result<()> {
        check_heap()?;
        let key = Key {
            type_id,
            bytes: &element[..key_len],
        };
        let link = self.find(key, hash);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(element.len())?;
        bytes.extend_from_slice(element);
        let bytes = bytes.into();
        *link = Some(Element::boxed(Element {
            next: None,
            hash,
            count: 1,
            type_id,
            key_len,
            word: key.word().unwrap_or(0),
            bytes,
        })?);
        self.len += 1;
        if self.len * 4 > self.buckets.len() {
            self.grow();
        }
        Ok(())
    }

    fn remove(&mut self, key: Key) {
        let link = self.find(key, key.hash());
        match link {
            Some(element) if element.count > 1 => element.count -= 1,
            Some(element) => {
                *link = element.next.take();
                self.len -= 1;
            }
            None => {}
        }
    }

    /// Without the memory for it, the chains just get longer.
    #[cold]
    fn grow(&mut self) {
        let (mut buckets, count) = (Vec::new(), self.buckets.len() * 2);
        if buckets.try_reserve_exact(count).is_err() {
            return;
        }
        buckets.resize_with(count, Link::default);
        for mut chain in std::mem::replace(&mut self.buckets, buckets) {
            while let Some(mut element) = chain {
                let bucket = &mut self.buckets[element.hash & (count - 1)];
                chain = std::mem::replace(&mut element.next, bucket.take());
                *bucket = Some(element);
            }
        }
    }

    fn elements(&self) -> impl Iterator<Item = &Element> {
        self.buckets.iter().flat_map(|chain| {
            std::iter::successors(chain.as_deref(), |element| element.next.as_deref())
        })
    }
}

impl CountingSet {
    pub(crate) fn new() -> Self {
        Self(RefCell::new(Table {
            buckets: (0..8).map(|_| None).collect(),
            len: 0,
        }))
    }

    /// A list in which every node and every element is a block of its own; null if the set is
    /// empty. Call with the slot's lock held.
    pub(crate) fn copy_to_list(&self) -> Result<*mut c_void> {
        let table = self.0.borrow();
        // All the memory first, so that a failure leaves nothing behind.
        let mut blocks = Vec::new();
        blocks.try_reserve_exact(table.len)?;
        for element in table.elements() {
            // SAFETY: the bytes are a slice.
            let copy = unsafe { Block::copy_of(element.bytes.as_ptr(), element.bytes.len()) }?;
            blocks.push((Block::new(size_of::<ListNode>())?, copy));
        }
        let mut head = ptr::null_mut();
        for (element, (node, copy)) in table.elements().zip(blocks) {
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
            .elements()
            .map(|it| ((it.type_id, it.bytes[..it.key_len].to_vec()), it.count));
        assert_eq!(found.collect::<BTreeMap<_, _>>(), model);
        assert_eq!(table.len, model.len());
    }
}
