//! Finds a registry's entries by the hash of their name. `counting_set` says why this is no `HashMap`.

#![forbid(unsafe_code)]

use std::collections::TryReserveError;

const END: u32 = u32::MAX;
/// The link of an entry that is in no chain.
const ABSENT: u32 = END - 1;

pub(crate) struct NameIndex {
    /// The first entry of each chain. A power of two of them, once there is an entry.
    heads: Vec<u32>,
    /// For each entry: its hash, and the next entry in its chain.
    links: Vec<(u32, u32)>,
}

impl NameIndex {
    pub(crate) const fn new() -> Self {
        Self {
            heads: Vec::new(),
            links: Vec::new(),
        }
    }

    fn bucket(&self, hash: u32) -> usize {
        hash as usize & self.heads.len().wrapping_sub(1)
    }

    fn chain(&self, bucket: usize) -> impl Iterator<Item = u32> {
        let present = |entry: u32| (entry != END).then_some(entry);
        let first = self.heads.get(bucket).copied().and_then(present);
        std::iter::successors(first, move |&entry| present(self.links[entry as usize].1))
    }

    pub(crate) fn candidates(&self, hash: u32) -> impl Iterator<Item = u32> {
        self.chain(self.bucket(hash))
            .filter(move |&entry| self.links[entry as usize].0 == hash)
    }

    /// Prepares for one more entry.
    pub(crate) fn make_room(&mut self) -> Result<(), TryReserveError> {
        self.links.try_reserve(1)?;
        if self.links.len() >= self.heads.len() {
            let (mut heads, count) = (Vec::new(), (self.heads.len() * 4).max(16));
            heads.try_reserve_exact(count)?;
            heads.resize(count, END);
            self.heads = heads;
            // In the order of the entries, which is far quicker than following the chains.
            for other in 0..self.links.len() {
                if self.links[other].1 != ABSENT {
                    self.link(self.links[other].0, other as u32);
                }
            }
        }
        Ok(())
    }

    /// `entry` was removed, or is the next new one and has [room](Self::make_room).
    pub(crate) fn insert(&mut self, hash: u32, entry: u32) {
        if entry as usize == self.links.len() {
            self.links.push((hash, ABSENT));
        }
        self.link(hash, entry);
    }

    fn link(&mut self, hash: u32, entry: u32) {
        let bucket = self.bucket(hash);
        self.links[entry as usize] = (hash, std::mem::replace(&mut self.heads[bucket], entry));
    }

    /// `entry` is in the index.
    pub(crate) fn remove(&mut self, entry: u32) {
        let (hash, next) = self.links[entry as usize];
        let bucket = self.bucket(hash);
        let before = self
            .chain(bucket)
            .take_while(|&other| other != entry)
            .last();
        match before {
            Some(before) => self.links[before as usize].1 = next,
            None => self.heads[bucket] = next,
        }
        self.links[entry as usize].1 = ABSENT;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_is_present_through_growth_and_removal() {
        let (mut index, hash) = (NameIndex::new(), |entry: u32| entry % 97 * 64);
        for entry in 0..1000 {
            index.make_room().unwrap();
            index.insert(hash(entry), entry);
            if entry % 3 == 2 {
                index.remove(entry - 1);
            }
        }
        index.insert(hash(4), 4);
        for entry in 0..999 {
            let found = index.candidates(hash(entry)).any(|other| other == entry);
            assert_eq!(found, entry % 3 != 1 || entry == 4, "entry {entry}");
        }
    }
}
