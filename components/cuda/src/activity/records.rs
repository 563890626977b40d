//! What CUPTI's activity records say, and their running sums.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use cudarc::cupti::sys::{
    CUpti_ActivityKernel9 as KernelRecord, CUpti_ActivityKind as Kind,
    CUpti_ActivityMemcpy6 as CopyRecord, CUpti_ActivityMemcpyKind as CopyKind,
    CUpti_ActivityMemcpyPtoP4 as PeerRecord,
};

use super::{Direction, Quantity};

const KERNEL: u32 = Kind::CUPTI_ACTIVITY_KIND_KERNEL as u32;
const CONCURRENT_KERNEL: u32 = Kind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL as u32;
const COPY: u32 = Kind::CUPTI_ACTIVITY_KIND_MEMCPY as u32;
const PEER_COPY: u32 = Kind::CUPTI_ACTIVITY_KIND_MEMCPY2 as u32;

/// The sums may be needed before the driver can tell how many devices there are.
const MAX_DEVICES: usize = 256;

/// A kernel or a copy that a GPU has carried out.
pub struct Record {
    /// The number of the GPU.
    pub device: usize,
    /// That of the call to the driver which asked for it.
    pub correlation: u32,
    details: Details,
}

/// What a GPU has worked on.
#[derive(Clone, Copy, Debug)]
pub enum Work<'a> {
    /// A kernel, by its mangled name.
    Kernel(&'a [u8]),
    /// A copy, by its direction, such as `htod`.
    Copy(&'static str),
}

enum Details {
    Kernel {
        /// Null, or a C string that CUPTI shares among all records of the kernel.
        name: *const c_char,
        time: Option<u64>,
    },
    Copy {
        direction: Direction,
        copies: u64,
        bytes: u64,
    },
}

/// Sums that only grow, over the life of the process.
pub(super) struct Sums {
    devices: Vec<DeviceSums>,
    /// Grows whenever records go missing.
    losses: AtomicU64,
}

#[derive(Default)]
struct DeviceSums {
    quantities: [AtomicU64; Quantity::COUNT],
    /// Kernels whose records came without times.
    untimed: AtomicU64,
}

impl Record {
    /// `None` if the record is cut short, and `Some(None)` if it is of no interest. The records grow
    /// with each release, but keep these fields in place; they are read as integers, since their
    /// enums grow too.
    ///
    /// # Safety
    /// `bytes` begins with a record of CUPTI's, which vouches for the kernel's name.
    pub(super) unsafe fn parse(bytes: &[u8], has_batches: bool) -> Option<Option<Self>> {
        macro_rules! field {
            ($read:ident, $record:ident.$field:ident) => {
                $read(bytes, offset_of!($record, $field))?
            };
        }
        macro_rules! record {
            ($record:ident, $details:expr) => {
                Self {
                    device: field!(u32_at, $record.deviceId) as usize,
                    correlation: field!(u32_at, $record.correlationId),
                    details: $details,
                }
            };
        }
        Some(Some(match u32_at(bytes, 0)? {
            KERNEL | CONCURRENT_KERNEL => {
                let start = field!(u64_at, KernelRecord.start);
                let time = field!(u64_at, KernelRecord.end).checked_sub(start);
                let name = field!(u64_at, KernelRecord.name) as *const c_char;
                let time = time.filter(|_| start != 0);
                record!(KernelRecord, Details::Kernel { name, time })
            }
            COPY => {
                let kind = *bytes.get(offset_of!(CopyRecord, copyKind))?;
                let Some(direction) = direction_of(kind) else {
                    return Some(None);
                };
                let copies = match has_batches {
                    true => field!(u64_at, CopyRecord.copyCount).max(1),
                    false => 1,
                };
                let size = field!(u64_at, CopyRecord.bytes);
                record!(
                    CopyRecord,
                    Details::Copy {
                        direction,
                        copies,
                        bytes: size
                    }
                )
            }
            PEER_COPY => {
                let (direction, size) = (Direction::ToPeer, field!(u64_at, PeerRecord.bytes));
                record!(
                    PeerRecord,
                    Details::Copy {
                        direction,
                        copies: 1,
                        bytes: size
                    }
                )
            }
            // Another tool in the process may have enabled other kinds.
            _ => return Some(None),
        }))
    }

    /// What it is a record of.
    pub fn work(&self) -> Work<'_> {
        match self.details {
            Details::Kernel { name, .. } if name.is_null() => Work::Kernel(b""),
            Details::Kernel { name, .. } => {
                // SAFETY: CUPTI keeps the name for as long as records may refer to it.
                Work::Kernel(unsafe { CStr::from_ptr(name) }.to_bytes())
            }
            Details::Copy { direction, .. } => Work::Copy(direction.words().0),
        }
    }

    pub(super) fn amounts(&self) -> [(Quantity, u64); 2] {
        match self.details {
            Details::Kernel { time, .. } => [
                (Quantity::Launches, 1),
                (Quantity::KernelTime, time.unwrap_or(0)),
            ],
            Details::Copy {
                direction,
                copies,
                bytes,
            } => [
                (Quantity::Copies(direction), copies),
                (Quantity::Bytes(direction), bytes),
            ],
        }
    }

    /// Whether it is of a kernel that CUPTI could not time.
    pub fn is_untimed(&self) -> bool {
        matches!(self.details, Details::Kernel { time: None, .. })
    }
}

impl Sums {
    pub(super) fn new() -> Self {
        Self {
            devices: (0..MAX_DEVICES).map(|_| DeviceSums::default()).collect(),
            losses: AtomicU64::new(0),
        }
    }

    pub(super) fn get(&self, device: usize, quantity: Quantity) -> u64 {
        self.devices[device].quantities[quantity.index()].load(SeqCst)
    }

    /// How many kernels and how many copies there have been, on all devices.
    pub(super) fn records(&self) -> (u64, u64) {
        let sum = |quantity| {
            (0..MAX_DEVICES)
                .map(|it| self.get(it, quantity))
                .sum::<u64>()
        };
        let copies = Direction::ALL.map(|way| sum(Quantity::Copies(way)));
        (sum(Quantity::Launches), copies.iter().sum())
    }

    pub(super) fn untimed(&self, device: usize) -> u64 {
        self.devices[device].untimed.load(SeqCst)
    }

    pub(super) fn losses(&self) -> u64 {
        self.losses.load(SeqCst)
    }

    pub(super) fn note_loss(&self) {
        self.losses.fetch_add(1, SeqCst);
    }

    pub(super) fn add(&self, record: &Record) {
        let Some(device) = self.devices.get(record.device) else {
            return self.note_loss();
        };
        for (quantity, amount) in record.amounts() {
            device.quantities[quantity.index()].fetch_add(amount, SeqCst);
        }
        device.untimed.fetch_add(record.is_untimed().into(), SeqCst);
    }
}

/// A CUDA array is device memory. A copy from the host to the host has no direction.
fn direction_of(kind: u8) -> Option<Direction> {
    use CopyKind::*;
    let directions = [
        (CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, Direction::ToDevice),
        (CUPTI_ACTIVITY_MEMCPY_KIND_HTOA, Direction::ToDevice),
        (CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, Direction::ToHost),
        (CUPTI_ACTIVITY_MEMCPY_KIND_ATOH, Direction::ToHost),
        (CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, Direction::Within),
        (CUPTI_ACTIVITY_MEMCPY_KIND_ATOA, Direction::Within),
        (CUPTI_ACTIVITY_MEMCPY_KIND_ATOD, Direction::Within),
        (CUPTI_ACTIVITY_MEMCPY_KIND_DTOA, Direction::Within),
        (CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, Direction::ToPeer),
    ];
    let mut directions = directions.into_iter();
    directions.find_map(|(known, direction)| (known as u32 == kind.into()).then_some(direction))
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}
