//! Open regions that are not being recorded. They are remembered only so that their ends are not taken for
//! another's.

#![forbid(unsafe_code)]

use std::ops::Range;

/// How many a thread remembers. Those of one name in a row take one place.
const MAX_PLACES: usize = 4096;

/// Outermost first.
#[derive(Default)]
pub(super) struct Dropped(Vec<Place>);

struct Place {
    /// Stands for the end that they wait for.
    key: u64,
    /// How many recorded regions are open outside them.
    depth: usize,
    /// Whether they were recorded at first.
    were_given_up: bool,
    count: usize,
}

impl Dropped {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn count(&self, key: u64) -> usize {
        let places = self.0.iter().filter(|it| it.key == key);
        places.map(|it| it.count).sum()
    }

    /// Adds the innermost.
    #[cold]
    pub(super) fn add(&mut self, key: u64, depth: usize, were_given_up: bool) {
        match self.0.last_mut() {
            Some(last)
                if (last.key, last.depth, last.were_given_up) == (key, depth, were_given_up) =>
            {
                last.count += 1
            }
            _ => {
                // The outermost are the likeliest never to end.
                if self.0.len() >= MAX_PLACES {
                    self.0.drain(..MAX_PLACES / 2);
                }
                self.0.push(Place {
                    key,
                    depth,
                    were_given_up,
                    count: 1,
                });
            }
        }
    }

    /// Adds the recorded regions at some depths, given their keys.
    pub(super) fn give_up(&mut self, depths: Range<usize>, keys: impl Iterator<Item = u64>) {
        let outside = self.0.partition_point(|it| it.depth <= depths.start);
        let mut inner = self.0.split_off(outside).into_iter().peekable();
        for (depth, key) in depths.clone().zip(keys) {
            self.add(key, depths.start, true);
            while let Some(place) = inner.next_if(|it| it.depth == depth + 1) {
                let depth = depths.start;
                self.0.push(Place { depth, ..place });
            }
        }
        self.0.extend(inner.map(|place| Place {
            depth: place.depth - depths.len(),
            ..place
        }));
    }

    /// Hears that the recorded region at `depth` has ended.
    pub(super) fn close_up(&mut self, depth: usize) {
        let inner = self.0.iter_mut().rev().take_while(|it| it.depth > depth);
        inner.for_each(|it| it.depth -= 1);
    }

    /// Takes an end, unless the recorded region at `rival` began later, and says whether its region was given up.
    pub(super) fn end(&mut self, key: u64, rival: Option<usize>) -> Option<bool> {
        let inner = self.0.iter().enumerate().rev();
        let mut inner = inner.take_while(|(_, it)| Some(it.depth) > rival);
        let (index, &Place { were_given_up, .. }) = inner.find(|(_, it)| it.key == key)?;
        self.0[index].count -= 1;
        if self.0[index].count == 0 {
            self.0.remove(index);
        }
        Some(were_given_up)
    }
}
