//! Recorders: a series of values of one size, with its length and five quantiles.
//!
//! Records lie in segments that double in size, never move and come from `mmap`. So recording
//! never copies what is there, and a signal handler can record even while it interrupts a record.

use crate::counter::Content;
use crate::fault::{Fault, Result};
use crate::handle::Handle;
use crate::slot::Slot;
use rpapi_os::heap::CBlock;
use rpapi_os::pages;
use rpapi_os::sync::{AtomicPtr, AtomicUsize};
use rpapi_sde_abi::Compare;
use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const SEGMENTS: usize = 36;
const FIRST_SEGMENT_BYTES: usize = 4096;
const PREFAULT_BYTES: usize = 128 << 10;
/// From here on, a huge page that is not filled wastes less than what is recorded already.
const HUGE_SEGMENT_BYTES: usize = 4 << 20;
/// With it, the size of the last segment still fits a `usize`.
const MAX_RECORD_BYTES: usize = 1 << 24;

/// How many quarters of the sorted series lie below the value.
#[derive(Clone, Copy)]
pub(crate) struct Quantile(usize);

impl Quantile {
    pub(crate) const ALL: [(&str, Self); 5] = [
        (":MIN", Self(0)),
        (":Q1", Self(1)),
        (":MED", Self(2)),
        (":Q3", Self(3)),
        (":MAX", Self(4)),
    ];

    fn rank(self, len: usize) -> usize {
        (len * self.0 / 4).min(len - 1)
    }
}

/// Everything but `len` is used only while some frame of this thread holds the slot's lock.
pub(crate) struct Recorder {
    pub(crate) record_size: usize,
    compare: Option<Compare>,
    /// The first segment holds 2 to this power of records.
    first_shift: u32,
    len: AtomicUsize,
    segments: [AtomicPtr<u8>; SEGMENTS],
    summary: RefCell<Summary>,
}

// SAFETY: `summary` is used only by the holder of the slot's lock.
unsafe impl Sync for Recorder {}

/// Where the quantiles of the first `len` records are.
#[derive(Default)]
struct Summary {
    resets: u64,
    len: usize,
    indices: [usize; 5],
}

fn recorder_in(content: &Content) -> Result<&Recorder> {
    match content {
        Content::Recorder(recorder) => Ok(recorder),
        _ => Err(Fault::BadHandle),
    }
}

/// # Safety
/// `size` bytes can be read at `value`.
#[inline]
pub(crate) unsafe fn record(handle: Handle, size: usize, value: *const u8) -> Result<()> {
    match Slot::lock(handle) {
        // SAFETY: the caller's promise, and the lock is held.
        Ok(counter) => unsafe { recorder_in(&counter.content)?.push(size, value) },
        Err(Fault::Interrupted) => {
            let counter = Slot::enter_handle(handle)?.ok_or(Fault::BadHandle)?;
            // SAFETY: the call that this one interrupted holds the lock, and cannot go on meanwhile.
            unsafe { recorder_in(&counter.content)?.push(size, value) }
        }
        Err(fault) => Err(fault),
    }
}

pub(crate) fn reset(handle: Handle) -> Result<()> {
    let counter = Slot::lock(handle)?;
    let recorder = recorder_in(&counter.content)?;
    recorder.len.store(0, Relaxed);
    recorder.summary.replace_with(|old| Summary {
        resets: old.resets + 1,
        ..Summary::default()
    });
    Ok(())
}

/// A copy of the record at a quantile, or null if there are none.
pub(crate) fn copy_quantile(handle: Handle, quantile: Quantile) -> Result<*mut c_void> {
    let counter = Slot::lock(handle)?;
    let recorder = recorder_in(&counter.content)?;
    let (len, size) = (recorder.len(), recorder.record_size);
    let resets = recorder.summary.borrow().resets;
    if len == 0 {
        return Ok(ptr::null_mut());
    }
    if recorder.summary.borrow().len == len {
        let record = recorder.address(recorder.summary.borrow().indices[quantile.0]);
        // SAFETY: the index is below `len`.
        return unsafe { CBlock::copy_of(record, size) }
            .map(CBlock::into_raw)
            .ok_or(Fault::NoMemory);
    }
    let (copy, compare) = (
        recorder.copy_first(len)?,
        recorder.compare.ok_or(Fault::NotANumber)?,
    );
    // The producer goes on recording while the copy is searched.
    drop(counter);
    let record = |index: usize| copy.start().wrapping_add(index * size);
    // SAFETY: both are records, and unregistering waits for a read of a quantile to end.
    let order =
        |&a: &usize, &b: &usize| unsafe { compare(record(a).cast(), record(b).cast()) }.cmp(&0);
    let indices = select_quantiles(len, order)?;
    if let Ok(counter) = Slot::lock(handle) {
        let mut summary = recorder_in(&counter.content)?.summary.borrow_mut();
        if summary.resets == resets {
            *summary = Summary {
                resets,
                len,
                indices,
            };
        }
    }
    // SAFETY: the index is below `len`.
    unsafe { CBlock::copy_of(record(indices[quantile.0]), size) }
        .map(CBlock::into_raw)
        .ok_or(Fault::NoMemory)
}

/// The indices of the five quantiles among `0..len`, in linear time.
fn select_quantiles(
    len: usize,
    mut order: impl FnMut(&usize, &usize) -> std::cmp::Ordering,
) -> Result<[usize; 5]> {
    let mut indices = Vec::new();
    indices.try_reserve_exact(len)?;
    indices.extend(0..len);
    let mut settled = 0;
    Ok(Quantile::ALL.map(|(_, quantile)| {
        let rank = quantile.rank(len);
        let found = *indices[settled..]
            .select_nth_unstable_by(rank - settled, &mut order)
            .1;
        settled = rank;
        found
    }))
}

impl Recorder {
    pub(crate) fn new(record_size: usize, compare: Option<Compare>) -> Result<Self> {
        if !(1..=MAX_RECORD_BYTES).contains(&record_size) {
            return Err(Fault::BadSize);
        }
        Ok(Self {
            record_size,
            compare,
            first_shift: (FIRST_SEGMENT_BYTES / record_size).max(1).ilog2(),
            len: AtomicUsize::new(0),
            segments: [const { AtomicPtr::new(ptr::null_mut()) }; SEGMENTS],
            summary: RefCell::default(),
        })
    }

    pub(crate) fn is_ordered(&self) -> bool {
        self.compare.is_some()
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    fn capacity(&self, segment: usize) -> usize {
        1 << (segment as u32 + self.first_shift)
    }

    /// The segment of a record, and its position there.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let shifted = index + self.capacity(0);
        let segment = (shifted.ilog2() - self.first_shift) as usize;
        (segment, shifted - self.capacity(segment))
    }

    fn address(&self, index: usize) -> *mut u8 {
        let (segment, position) = self.locate(index);
        self.segments[segment]
            .load(Acquire)
            .wrapping_add(position * self.record_size)
    }

    /// # Safety
    /// `size` bytes can be read at `value`, and this thread holds the slot's lock.
    #[inline]
    unsafe fn push(&self, size: usize, value: *const u8) -> Result<()> {
        if size != self.record_size {
            return Err(Fault::BadSize);
        }
        let place = loop {
            let index = self.len();
            let (segment, position) = self.locate(index);
            let mut start = self
                .segments
                .get(segment)
                .ok_or(Fault::NoMemory)?
                .load(Acquire);
            if start.is_null() {
                start = self.map_segment(segment)?;
            }
            if (position * size) % PREFAULT_BYTES < size {
                self.prefault(start, segment, position * size);
            }
            // This fails if a signal handler has recorded meanwhile.
            let claim = self
                .len
                .compare_exchange(index, index + 1, Relaxed, Relaxed);
            if claim.is_ok() {
                break start.wrapping_add(position * size);
            }
        };
        // SAFETY: the place is within its segment and was claimed for this record. The usual size
        // is spelled out so that it compiles to one move.
        unsafe {
            match size {
                8 => ptr::copy_nonoverlapping(value, place, 8),
                _ => ptr::copy_nonoverlapping(value, place, size),
            }
        }
        Ok(())
    }

    #[cold]
    fn prefault(&self, start: *mut u8, segment: usize, offset: usize) {
        let offset = offset - offset % PREFAULT_BYTES;
        let bytes = PREFAULT_BYTES.min(self.capacity(segment) * self.record_size - offset);
        if bytes > FIRST_SEGMENT_BYTES {
            pages::prefault(start.wrapping_add(offset), bytes);
        }
    }

    #[cold]
    fn map_segment(&self, segment: usize) -> Result<*mut u8> {
        let bytes = self.capacity(segment) * self.record_size;
        let start = pages::map(bytes).ok_or(Fault::NoMemory)?;
        if bytes >= HUGE_SEGMENT_BYTES {
            pages::prefer_huge(start, bytes);
        }
        let link = &self.segments[segment];
        match link.compare_exchange(ptr::null_mut(), start.as_ptr(), Release, Acquire) {
            Ok(_) => Ok(start.as_ptr()),
            Err(mapped_by_handler) => {
                // SAFETY: nothing else knows this mapping.
                unsafe { pages::unmap(start, bytes) };
                Ok(mapped_by_handler)
            }
        }
    }

    /// Call with the slot's lock held.
    pub(crate) fn copy_all(&self) -> Result<CBlock> {
        self.copy_first(self.len())
    }

    fn copy_first(&self, len: usize) -> Result<CBlock> {
        let copy = CBlock::new(len * self.record_size).ok_or(Fault::NoMemory)?;
        let mut done = 0;
        while done < len {
            let count = self.capacity(self.locate(done).0).min(len - done);
            // SAFETY: `done` starts a segment, whose first `count` records are written.
            unsafe {
                let target = copy.start().add(done * self.record_size);
                ptr::copy_nonoverlapping(self.address(done), target, count * self.record_size);
            }
            done += count;
        }
        Ok(copy)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        for (segment, start) in self.segments.iter().enumerate() {
            if let Some(start) = NonNull::new(start.load(Acquire)) {
                // SAFETY: this is the whole of a mapping that only the recorder used.
                unsafe { pages::unmap(start, self.capacity(segment) * self.record_size) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selection_agrees_with_sorting() {
        for len in 1..200 {
            let values: Vec<usize> = (0..len).map(|index| index * 7919 % 101).collect();
            let mut sorted = values.clone();
            sorted.sort_unstable();
            let found = select_quantiles(len, |&a, &b| values[a].cmp(&values[b])).unwrap();
            let ranks = [0, len / 4, len / 2, len * 3 / 4, len - 1];
            assert_eq!(
                found.map(|index| values[index]),
                ranks.map(|rank| sorted[rank])
            );
        }
    }

    #[test]
    fn records_of_any_size_survive_segment_boundaries() {
        for size in [1, 3, 8, 24, 5000] {
            let recorder = Recorder::new(size, None).unwrap();
            let bytes: Vec<u8> = (0..size * (70_000 / size))
                .map(|index| (index % 251) as u8)
                .collect();
            for record in bytes.chunks(size) {
                // SAFETY: the record has this size, and no other thread has the recorder.
                unsafe { recorder.push(size, record.as_ptr()) }.unwrap();
            }
            let copy = recorder.copy_all().unwrap();
            // SAFETY: the copy holds every record.
            let copied = unsafe { std::slice::from_raw_parts(copy.start(), bytes.len()) };
            assert_eq!(copied, bytes);
        }
    }
}
