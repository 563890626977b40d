//! A list that one writer extends while others read it, without a lock.
//!
//! Its items are never freed: the report needs them at exit, and a forked child must not touch
//! the pages that it shares with its parent.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

pub(super) struct Chain<T: 'static>(OnceLock<&'static Link<T>>);

struct Link<T: 'static> {
    item: T,
    rest: Chain<T>,
}

/// The right to extend a chain.
pub(super) struct Tail<T: 'static>(&'static Chain<T>);

impl<T> Chain<T> {
    pub(super) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        let first = self.0.get().copied();
        std::iter::successors(first, |link| link.rest.0.get().copied()).map(|link| &link.item)
    }
}

impl<T> Tail<T> {
    /// The tail of an empty chain, which has no other.
    pub(super) const fn of(chain: &'static Chain<T>) -> Self {
        Self(chain)
    }

    pub(super) fn push(&mut self, item: T) -> &'static T {
        let rest = Chain::new();
        let link: &Link<T> = Box::leak(Box::new(Link { item, rest }));
        assert!(self.0.0.set(link).is_ok(), "a chain has one tail");
        self.0 = &link.rest;
        &link.item
    }
}
