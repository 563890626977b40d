//! Histograms of the addresses at which an event overflows, as `profil(3)` makes them.

use std::ptr::NonNull;

use rpapi_engine::overflow::Request;
use rpapi_engine::{Error, ErrorKind, Result};

/// The scale at which each byte of code has a bucket of its own.
const BYTE_SCALE: u32 = 0x2_0000;
/// With a start of 0, the scale of a region that takes the samples which no other region does.
const CATCH_ALL_SCALE: u32 = 2;

/// The width of a histogram's counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bucket {
    /// `u16`.
    #[default]
    Bits16,
    /// `u32`.
    Bits32,
    /// `u64`.
    Bits64,
}

impl Bucket {
    fn bytes(self) -> usize {
        match self {
            Self::Bits16 => 2,
            Self::Bits32 => 4,
            Self::Bits64 => 8,
        }
    }
}

/// How samples are counted. A count that reaches its bucket's limit stays there.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The width of the counts.
    pub bucket: Bucket,
    /// Drop a random quarter of the samples.
    pub random: bool,
    /// Drop samples more often the fuller their bucket is, so that it takes longer to fill.
    pub compress: bool,
}

/// A range of code and the program's buffer for its counts.
#[derive(Debug)]
pub struct Region {
    buffer: NonNull<u8>,
    bytes: usize,
    start: usize,
    scale: u32,
}

// SAFETY: the caller of `Region::new` promised that the buffer may be written by the sampled thread.
unsafe impl Send for Region {}

impl Region {
    /// The code from `start` on, with `scale / 0x20000` buckets for each byte, as far as `bytes`
    /// bytes of buckets reach. A start of 0 with a scale of 2 makes one bucket for all the samples
    /// that fall in no other region.
    ///
    /// # Safety
    /// `buffer` must stay valid for reading and writing `bytes` bytes, and at least one bucket if it
    /// is the catch-all, for as long as the set that it profiles is running or being stopped.
    pub unsafe fn new(buffer: *mut u8, bytes: usize, start: usize, scale: u32) -> Result<Self> {
        let invalid = |message| Error::new(ErrorKind::InvalidArgument, message);
        let buffer = NonNull::new(buffer).ok_or(invalid("a profile's buffer is null"))?;
        if !(CATCH_ALL_SCALE..=BYTE_SCALE).contains(&scale) {
            return Err(invalid("a profile's scale must be from 2 to 0x20000"));
        }
        Ok(Self {
            buffer,
            bytes,
            start,
            scale,
        })
    }

    fn is_catch_all(&self) -> bool {
        self.start == 0 && self.scale == CATCH_ALL_SCALE
    }

    /// The offset of the bucket for `address`.
    fn offset(&self, address: usize, bucket: Bucket) -> Option<usize> {
        let distance = address.checked_sub(self.start)? as u128;
        let index = distance * u128::from(self.scale) / u128::from(BYTE_SCALE);
        (index < (self.bytes / bucket.bytes()) as u128).then(|| index as usize * bucket.bytes())
    }
}

struct Histogram {
    regions: Vec<Region>,
    options: Options,
    random: u64,
}

impl Histogram {
    /// The bucket for `address`: that of the region which starts nearest below it and reaches it.
    fn bucket(&self, address: usize) -> Option<*mut u8> {
        let ordinary = self.regions.iter().filter(|region| !region.is_catch_all());
        let reaching = ordinary
            .filter_map(|region| Some((region, region.offset(address, self.options.bucket)?)));
        // Programs written for `sprofil` give the catch-all's size in buckets: 1.
        let catch_all = || {
            self.regions
                .iter()
                .find(|region| region.is_catch_all() && region.bytes > 0)
        };
        let nearest = reaching.max_by_key(|(region, _)| region.start);
        let (region, offset) = nearest.or_else(|| Some((catch_all()?, 0)))?;
        Some(region.buffer.as_ptr().wrapping_add(offset))
    }

    fn record(&mut self, address: usize, samples: u64) {
        let Some(bucket) = self.bucket(address) else {
            return;
        };
        let (bytes, mut count) = (self.options.bucket.bytes(), [0; 8]);
        // SAFETY: the bucket lies in a buffer that the caller of `Region::new` vouched for.
        unsafe { bucket.copy_to_nonoverlapping(count.as_mut_ptr(), bytes) };
        let (count, limit) = (u64::from_le_bytes(count), u64::MAX >> (64 - 8 * bytes));
        let kept = self.thinned(samples, count as f64 / limit as f64);
        let count = count.saturating_add(kept).min(limit).to_le_bytes();
        // SAFETY: as above.
        unsafe { bucket.copy_from_nonoverlapping(count.as_ptr(), bytes) };
    }

    /// How many of `samples` to count in a bucket that is filled to `fullness`.
    fn thinned(&mut self, samples: u64, fullness: f64) -> u64 {
        let Options {
            random, compress, ..
        } = self.options;
        if !random && !compress {
            return samples;
        }
        let share = if random { 0.75 } else { 1.0 } * if compress { 1.0 - fullness } else { 1.0 };
        // A linear congruential generator: one from a library might lock or allocate.
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let rounding = (self.random >> 11) as f64 / (1_u64 << 53) as f64;
        (samples as f64 * share + rounding) as u64
    }
}

const _: () = assert!(
    cfg!(target_endian = "little"),
    "buckets are read as little-endian"
);

/// A request, for [`SetHandle::watch`](crate::SetHandle::watch), to count one sample in `regions`
/// for each `threshold` events.
pub fn request(regions: Vec<Region>, threshold: i64, options: Options) -> Result<Request> {
    if regions.is_empty() {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            "a profile needs at least one region",
        ));
    }
    let mut histogram = Histogram {
        regions,
        options,
        random: 1,
    };
    // SAFETY: recording neither locks nor allocates, and does not use the set.
    unsafe {
        Request::record(threshold, move |sample| {
            histogram.record(sample.address(), sample.times)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn region<T>(buffer: &mut [T], start: usize, scale: u32) -> Region {
        // SAFETY: each test keeps its buffers until it has recorded all that it will.
        unsafe {
            Region::new(
                buffer.as_mut_ptr().cast(),
                size_of_val(buffer),
                start,
                scale,
            )
        }
        .unwrap()
    }

    fn record(regions: Vec<Region>, options: Options, samples: &[(usize, u64)]) {
        let mut histogram = Histogram {
            regions,
            options,
            random: 1,
        };
        samples
            .iter()
            .for_each(|&(address, count)| histogram.record(address, count));
    }

    #[test]
    fn samples_go_to_the_nearest_region_or_the_catch_all() {
        let (mut wide, mut narrow, mut rest) = ([0_u16; 4], [0_u16; 2], [0_u16; 1]);
        let regions = vec![
            region(&mut rest, 0, 2),
            region(&mut narrow, 104, 0x2_0000),
            region(&mut wide, 100, 0x8000),
        ];
        let samples = [
            (99, 1),
            (103, 2),
            (105, 3),
            (106, 4),
            (115, 70_000),
            (116, 5),
            (usize::MAX, 6),
        ];
        record(regions, Options::default(), &samples);
        assert_eq!((wide, narrow, rest), ([2, 4, 0, u16::MAX], [0, 3], [12]));
    }

    #[test]
    fn wide_buckets_hold_more() {
        let mut counts = [0_u64; 2];
        let options = Options {
            bucket: Bucket::Bits64,
            ..Options::default()
        };
        record(
            vec![region(&mut counts, 8, 0x1_0000)],
            options,
            &[(11, 1 << 40), (12, 1)],
        );
        assert_eq!(counts, [0, 1 << 40]);
    }

    #[test]
    fn thinning_drops_the_expected_share() {
        let thinned = |options| {
            let mut count = [0_u16];
            record(
                vec![region(&mut count, 0, 2)],
                options,
                &vec![(1, 1); 65_535],
            );
            f64::from(count[0]) / 65_535.0
        };
        assert!(
            (thinned(Options {
                random: true,
                ..Options::default()
            }) - 0.75)
                .abs()
                < 0.01
        );
        assert!(
            (thinned(Options {
                compress: true,
                ..Options::default()
            }) - 0.632)
                .abs()
                < 0.01
        );
    }
}
