//! When the calls of a region ran, in constant room. From this a report tells whether threads and processes
//! were in a region at the same time or one after another.
//!
//! Beside the first beginning and the last end, a timeline notes at which of 256 evenly spaced moments a call
//! was under way. The moments are multiples of a power of two on the host's raw clock, so any two
//! timelines of a host can be compared.

#![forbid(unsafe_code)]

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const TICKS: i64 = 256;
/// The moments are at least 16 µs apart, so that few calls of an inner loop contain one.
const LEAST_SHIFT: u32 = 14;
/// Fewer moments inside calls say too little.
const ENOUGH_TICKS: u32 = 16;

/// Times are nanoseconds of [`raw_ns`](rpapi_os::clock::raw_ns).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Timeline {
    first: i64,
    last: i64,
    /// Bit `n` of the ticks is for the time `(first >> shift) + n << shift`.
    shift: u32,
    ticks: [u64; 4],
}

impl Timeline {
    /// How many words it takes in a record, and the places of two that each call looks at.
    pub(super) const WORDS: usize = 7;
    pub(super) const LAST: usize = 1;
    pub(super) const SHIFT: usize = 2;

    /// That of one call.
    pub fn of(first: i64, last: i64) -> Self {
        let (shift, ticks) = (LEAST_SHIFT, [0; 4]);
        let mut new = Self {
            first,
            last,
            shift,
            ticks,
        };
        new.add(first, last);
        new
    }

    /// From the first beginning to the last end.
    pub fn span(&self) -> i64 {
        self.last - self.first
    }

    pub(super) fn to_words(self) -> [i64; Self::WORDS] {
        let [a, b, c, d] = self.ticks.map(u64::cast_signed);
        [self.first, self.last, self.shift.into(), a, b, c, d]
    }

    /// `None` if the words are not those of a timeline.
    pub(super) fn from_words(words: [i64; Self::WORDS]) -> Option<Self> {
        let [first, last, shift, ticks @ ..] = words;
        let shift = u32::try_from(shift).ok()?;
        let is_sound = 0 <= first && first <= last && last < 1 << 61;
        (is_sound && (LEAST_SHIFT..=53).contains(&shift)).then_some(Self {
            first,
            last,
            shift,
            ticks: ticks.map(i64::cast_unsigned),
        })
    }

    /// Adds a call.
    pub fn add(&mut self, began: i64, ended: i64) {
        self.widen(began, ended, self.shift);
        for tick in (began >> self.shift) + 1..=ended >> self.shift {
            self.mark(tick);
        }
    }

    fn mark(&mut self, tick: i64) {
        if let bit @ 0..TICKS = tick - (self.first >> self.shift) {
            self.ticks[bit as usize / 64] |= 1 << (bit % 64);
        }
    }

    /// Spaces the moments at least by `shift`, and so that they reach over two more times.
    fn widen(&mut self, began: i64, ended: i64, mut shift: u32) {
        let earlier = *self;
        (self.first, self.last) = (self.first.min(began), self.last.max(ended));
        shift = shift.max(self.shift);
        while (self.last >> shift) - (self.first >> shift) >= TICKS {
            shift += 1;
        }
        if (self.first >> shift, shift) == (earlier.first >> earlier.shift, earlier.shift) {
            return;
        }
        (self.shift, self.ticks) = (shift, [0; 4]);
        let is_marked = |bit: &i64| earlier.ticks[*bit as usize / 64] >> (bit % 64) & 1 != 0;
        for bit in (0..TICKS).filter(is_marked) {
            let time = ((earlier.first >> earlier.shift) + bit) << earlier.shift;
            if time.trailing_zeros() >= shift {
                self.mark(time >> shift);
            }
        }
    }

    /// Both, with the same moments.
    fn aligned(mut self, mut other: Self) -> (Self, Self) {
        self.widen(other.first, other.last, other.shift);
        other.widen(self.first, self.last, self.shift);
        (self, other)
    }

    /// That of the calls of both.
    pub fn union(self, other: Self) -> Self {
        let (mut own, other) = self.aligned(other);
        (own.ticks.iter_mut().zip(other.ticks)).for_each(|(own, other)| *own |= other);
        own
    }

    /// Of two timelines whose calls took these times, the share of the shorter time in which both were in a
    /// call. It is exact if they do not overlap, or have no gaps.
    ///
    /// Otherwise the moments decide, if `may_interleave` and there are enough of them. Failing that, the calls
    /// are taken to be spread evenly, and to coincide as far as they can.
    pub fn together(timed: [(Self, f64); 2], may_interleave: bool) -> f64 {
        let [(short, short_time), (long, long_time)] = match timed {
            [one, other] if other.1 < one.1 => [other, one],
            ordered => ordered,
        };
        let shared = (short.last.min(long.last) - short.first.max(long.first)) as f64;
        if shared <= 0.0 || short_time <= 0.0 {
            return 0.0;
        }
        let (fewer, more) = short.aligned(long);
        let count = |ticks: [u64; 4]| ticks.iter().map(|word| word.count_ones()).sum::<u32>();
        let both = std::array::from_fn(|index| fewer.ticks[index] & more.ticks[index]);
        let density = |it: Self, time: f64| time / (it.last - it.first) as f64;
        let likely = match count(fewer.ticks) {
            ticks if may_interleave && ticks >= ENOUGH_TICKS => {
                short_time * f64::from(count(both)) / f64::from(ticks)
            }
            _ => shared * density(short, short_time).min(density(long, long_time)),
        };
        // Neither can have been in a call outside its own span.
        let outside = |it: Self| (it.last - it.first) as f64 - shared;
        let least = (short_time - outside(short)).max(0.0) + (long_time - outside(long)).max(0.0);
        (likely.max(least - shared).min(shared) / short_time).min(1.0)
    }
}

/// The first beginning, the last end, the shift, and the bits in four hexadecimal words.
impl fmt::Display for Timeline {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self { first, last, .. }, [a, b, c, d]) = (self, self.ticks);
        write!(out, "{first} {last} {} {a:x} {b:x} {c:x} {d:x}", self.shift)
    }
}

impl FromStr for Timeline {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let word = |(index, text): (usize, &str)| match index {
            0..=Self::SHIFT => text.parse().ok(),
            _ => u64::from_str_radix(text, 16).ok().map(u64::cast_signed),
        };
        let words = text.splitn(Self::WORDS, ' ').enumerate().map(word);
        let words = words.collect::<Option<Vec<_>>>();
        (words.and_then(|words| Self::from_words(words.try_into().ok()?)))
            .ok_or("expected a timeline")
    }
}

impl From<Timeline> for String {
    fn from(timeline: Timeline) -> Self {
        timeline.to_string()
    }
}

impl TryFrom<String> for Timeline {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    /// Calls of `length` ms, one in each `period`, from `start` on.
    fn calls(start: i64, length: i64, period: i64, count: i64) -> (Timeline, f64) {
        let began = |call| (1_000_000 + start + call * period) * MS;
        let mut timeline = Timeline::of(began(0), began(0) + length * MS);
        (1..count).for_each(|call| timeline.add(began(call), began(call) + length * MS));
        (timeline, (count * length * MS) as f64)
    }

    #[test]
    fn single_calls_overlap_exactly_as_they_did() {
        let together =
            |start| Timeline::together([calls(0, 200, 0, 1), calls(start, 100, 0, 1)], true);
        assert_eq!(
            [50, 150, 175, 200, 900].map(together),
            [1.0, 0.5, 0.25, 0.0, 0.0]
        );
    }

    #[test]
    fn threads_that_take_turns_are_told_from_those_that_keep_step() {
        let together =
            |start| Timeline::together([calls(0, 3, 6, 500), calls(start, 3, 6, 500)], true);
        assert_eq!([0, 3].map(together), [1.0, 0.0]);
        assert!((0.5..0.8).contains(&together(1)));
    }

    #[test]
    fn ranks_that_overlap_are_taken_to_keep_step() {
        assert!(Timeline::together([calls(0, 3, 6, 500), calls(3, 3, 6, 500)], false) > 0.99);
    }

    #[test]
    fn a_union_keeps_its_gaps() {
        let (before, after) = (calls(0, 100, 0, 1), calls(200, 100, 0, 1));
        let around = (before.0.union(after.0), before.1 + after.1);
        assert_eq!(
            Timeline::together([around, calls(100, 100, 0, 1)], true),
            0.0
        );
    }

    #[test]
    fn the_text_reads_back_and_nonsense_does_not() {
        let (timeline, _) = calls(0, 3, 7, 99);
        assert_eq!(timeline.to_string().parse(), Ok(timeline));
        for text in ["", "5 4 14 0 0 0 0", "1 2 99 0 0 0 0", "1 2 14 0 0 0 0 0"] {
            assert!(text.parse::<Timeline>().is_err(), "{text}");
        }
    }
}
