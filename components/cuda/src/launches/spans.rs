//! Charges the GPU's work to the stretches of the program that asked for it, without waiting for the GPU.
//!
//! A span is a range of CUPTI's correlation ids, which number the calls of a process. Its records may come
//! before it ends or long after, and in any order.

#![forbid(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};

/// So many ended spans can still get records. A stream holds about a thousand launches that have not run.
const REMEMBERED: usize = 1 << 17;
/// Records are charged in batches, since each batch takes a pass over the recent spans.
const BATCH: usize = 4096;
/// Correlation ids have 32 bits and wrap. One is taken for an earlier call's if it is at most this far back.
const LOOK_BACK: u32 = 1 << 28;

/// The spans of a process, each with a `T` that takes the amounts which come after its end.
pub struct Spans<T> {
    /// The number of events.
    width: usize,
    /// The latest call that is known, as a correlation id that does not wrap.
    latest: u64,
    /// The sum of all that has been charged.
    charged: Vec<u64>,
    /// By the latest call before they began.
    open: BTreeMap<u64, Open>,
    /// Those that hold calls, in the order of their ends.
    ended: VecDeque<Ended<T>>,
    /// The last call of the spans that are no longer remembered.
    forgotten: u64,
    /// What has yet to be charged: the call, the event and the amount.
    arrivals: Vec<(u64, usize, u64)>,
    is_complete: bool,
}

struct Open {
    spans: usize,
    /// The part of `charged` that is for calls before them.
    earlier: Vec<u64>,
}

struct Ended<T> {
    after: u64,
    last: u64,
    target: T,
}

/// Takes a late amount of an event.
pub trait Target {
    /// `event` is its index.
    fn add(&self, event: usize, amount: u64);
}

impl<T: Target> Spans<T> {
    /// For so many events.
    pub fn new(width: usize) -> Self {
        let from_the_start = Open {
            spans: usize::MAX / 2,
            earlier: vec![0; width],
        };
        Self {
            width,
            latest: 0,
            charged: vec![0; width],
            open: [(0, from_the_start)].into(),
            ended: VecDeque::new(),
            forgotten: 0,
            arrivals: Vec::new(),
            is_complete: true,
        }
    }

    /// Hears of a call, and gives its place among all.
    pub fn hear(&mut self, correlation: u32) -> u64 {
        let back = (self.latest as u32).wrapping_sub(correlation);
        if back > LOOK_BACK {
            self.latest += u64::from(back.wrapping_neg());
            return self.latest;
        }
        self.latest.saturating_sub(back.into())
    }

    /// Begins a span. The result is for [`end`](Self::end), where 0 stands for any span that began before the
    /// first call.
    pub fn begin(&mut self) -> u64 {
        let new = || Open {
            spans: 0,
            earlier: self.charged.clone(),
        };
        self.open.entry(self.latest).or_insert_with(new).spans += 1;
        // Spans whose ends never come must not take memory without limit.
        if self.open.len() > REMEMBERED {
            self.open.pop_first();
        }
        self.latest
    }

    /// Ends a span, and gives what has been charged to it so far. `target` gets the rest.
    pub fn end(&mut self, after: u64, target: T) -> Option<Vec<u64>> {
        let open = self.open.get_mut(&after)?;
        let pairs = self.charged.iter().zip(&open.earlier);
        let amounts = pairs.map(|(all, earlier)| all - earlier).collect();
        open.spans -= 1;
        if open.spans == 0 {
            self.open.remove(&after);
        }
        if after < self.latest {
            if self.ended.len() == REMEMBERED {
                self.forgotten = self.ended.pop_front().map_or(0, |span| span.last);
            }
            self.ended.push_back(Ended {
                after,
                last: self.latest,
                target,
            });
        }
        Some(amounts)
    }

    /// Takes the amounts of a record, one for each event.
    pub fn take(&mut self, correlation: u32, amounts: impl Iterator<Item = u64>) {
        let call = self.hear(correlation);
        let amounts = amounts.enumerate().filter(|&(_, amount)| amount != 0);
        (self.arrivals).extend(amounts.map(|(event, amount)| (call, event, amount)));
        if self.arrivals.len() >= BATCH {
            self.charge();
        }
    }

    /// Charges the records that have been taken. It must not run while a target is written otherwise.
    pub fn charge(&mut self) {
        self.arrivals.sort_unstable();
        for event in 0..self.width {
            let own = self.arrivals.iter().filter(|arrival| arrival.1 == event);
            let sums = own.scan(0, |sum, &(call, _, amount)| {
                *sum += amount;
                Some((call, *sum))
            });
            let sums: Vec<_> = sums.collect();
            let Some(&(first, _)) = sums.first() else {
                continue;
            };
            let up_to = |call| {
                let count = sums.partition_point(|&(own, _)| own <= call);
                sums[..count].last().map_or(0, |&(_, sum)| sum)
            };
            self.is_complete &= first > self.forgotten;
            self.charged[event] += up_to(u64::MAX);
            for (&after, open) in self.open.range_mut(first..) {
                open.earlier[event] += up_to(after);
            }
            for span in self.ended.iter().rev().take_while(|it| it.last >= first) {
                match up_to(span.last) - up_to(span.after) {
                    0 => {}
                    amount => span.target.add(event, amount),
                }
            }
        }
        self.arrivals.clear();
    }

    /// The sum of each event over all that has been charged.
    pub fn totals(&self) -> &[u64] {
        &self.charged
    }

    /// False once a record has come too late for its spans.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    impl Target for &Cell<u64> {
        fn add(&self, _: usize, amount: u64) {
            self.set(self.get() + amount);
        }
    }

    fn end<'a>(spans: &mut Spans<&'a Cell<u64>>, after: u64, target: &'a Cell<u64>) {
        target.add(0, spans.end(after, target).unwrap()[0]);
    }

    fn arrive(spans: &mut Spans<&Cell<u64>>, correlation: u32, amount: u64) {
        spans.take(correlation, [amount].into_iter());
        spans.charge();
    }

    /// Calls 1 to 4 each have a bit of their own. 2 and 3 are in `outer`, and 3 is also in `inner`.
    #[test]
    fn the_moment_of_a_record_does_not_matter() {
        const STEPS: [&str; 8] = ["1", "(", "2", "[", "3", "]", ")", "4"];
        for moments in 0..8_usize.pow(4) {
            let (outer, inner) = (Cell::new(0), Cell::new(0));
            let (mut spans, mut open) = (Spans::new(1), Vec::new());
            for (now, step) in STEPS.into_iter().enumerate() {
                match step {
                    "(" | "[" => open.push(spans.begin()),
                    "]" => end(&mut spans, open.pop().unwrap(), &inner),
                    ")" => end(&mut spans, open.pop().unwrap(), &outer),
                    call => _ = spans.hear(call.parse().unwrap()),
                }
                for (call, made) in (1..).zip([0, 2, 4, 7]) {
                    if now == made.max((moments >> (3 * (call - 1))) & 7) {
                        arrive(&mut spans, call, 1 << call);
                    }
                }
            }
            assert_eq!((outer.get(), inner.get()), (4 + 8, 8), "{moments:o}");
            assert_eq!(spans.totals(), [2 + 4 + 8 + 16]);
        }
    }

    #[test]
    fn correlation_ids_may_wrap() {
        let (target, mut spans) = (Cell::new(0), Spans::new(1));
        for correlation in [3 << 30, u32::MAX - 1] {
            spans.hear(correlation);
        }
        let after = spans.begin();
        spans.hear(5);
        end(&mut spans, after, &target);
        for (correlation, amount) in [(u32::MAX - 1, 1), (u32::MAX, 2), (5, 4), (6, 8)] {
            arrive(&mut spans, correlation, amount);
        }
        assert_eq!(target.get(), 2 + 4);
    }

    #[test]
    fn memory_is_bounded_and_a_record_that_comes_too_late_is_known() {
        let (short, long, mut spans) = (Cell::new(0), Cell::new(0), Spans::new(1));
        let start = spans.begin();
        for call in 1..=REMEMBERED as u32 + 1 {
            let after = spans.begin();
            spans.hear(call);
            end(&mut spans, after, &short);
        }
        arrive(&mut spans, 2, 1);
        assert!(spans.is_complete());
        arrive(&mut spans, 1, 1);
        assert!(!spans.is_complete());
        assert_eq!(spans.ended.len(), REMEMBERED);
        end(&mut spans, start, &long);
        assert_eq!((short.get(), long.get()), (1, 2));
    }
}
