//! The buffers that CUPTI fills with records. It asks for them and returns them on any thread.

use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use cudarc::cupti::sys::{CUpti_ActivityFlag, CUpti_ActivityKind, CUptiResult};
use cudarc::driver::sys::CUcontext;
use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::{clock, heap};

use super::records::{Record, Sums};
use crate::lock;
use crate::nvidia::Cupti;

/// About a thousand kernels. CUPTI keeps a buffer while any record in it is incomplete, so one
/// that fills soon comes back soon even if other threads never cease to launch.
const SIZE: usize = 256 << 10;
const SUCCESS: u32 = CUptiResult::CUPTI_SUCCESS as u32;
/// CUPTI's version in CUDA 12.8.
const FIRST_WITH_BATCHES: u32 = 26;

/// CUPTI's callbacks take no argument of ours.
static BUFFERS: OnceLock<Buffers> = OnceLock::new();

pub(super) struct Buffers {
    pub(super) cupti: &'static Cupti,
    pub(super) sums: Sums,
    /// Is shown each record.
    pub(super) listener: OnceLock<fn(&Record)>,
    /// Whether a record can stand for a batch of copies, as from CUDA 12.8 on.
    has_batches: bool,
    /// Whether a [probe](Self::probe) was seen to work while the records were surely ours.
    can_probe: OnceLock<bool>,
    lent: Mutex<Lent>,
}

#[derive(Default)]
struct Lent {
    /// How many buffers were ever lent.
    count: u64,
    /// How often CUPTI has called us, to ask for a buffer or to return one.
    calls: u64,
    /// The address and the serial number of each that CUPTI has now.
    out: Vec<(usize, u64)>,
}

/// A moment, by which the buffers that were lent before it are known.
#[derive(Clone, Copy)]
pub(super) struct Mark(u64);

impl Buffers {
    pub(super) fn get_or_make(cupti: &'static Cupti) -> Result<&'static Self> {
        let mut version = 0;
        // SAFETY: the pointer is valid for writing.
        let status = unsafe { (cupti.api.cuptiGetVersion)(&mut version) };
        cupti.check("cuptiGetVersion", status)?;
        Ok(BUFFERS.get_or_init(|| Self {
            cupti,
            sums: Sums::new(),
            listener: OnceLock::new(),
            has_batches: version >= FIRST_WITH_BATCHES,
            can_probe: OnceLock::new(),
            lent: Mutex::default(),
        }))
    }

    pub(super) fn get() -> Option<&'static Self> {
        BUFFERS.get()
    }

    /// Has the process's records come here, unless another tool is using them. No kind may be enabled by us.
    pub(super) fn register(&self) -> Result<()> {
        if self.may_go_elsewhere() && self.are_kernels_traced() {
            let message = "another tool in this process, such as PyTorch's profiler, is tracing \
                           the GPU, and CUPTI allows only one; stop that tool first";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        self.take_over()
    }

    /// As [`register`](Self::register), for CUPTI's subscriber, which no other tool should have come before.
    pub(super) fn take_over(&self) -> Result<()> {
        extern "C" fn now() -> u64 {
            clock::real_ns().cast_unsigned()
        }
        let cupti = self.cupti;
        // SAFETY: the callbacks keep CUPTI's contract, and their code is never unloaded.
        unsafe {
            let status = (cupti.api.cuptiActivityRegisterCallbacks)(Some(lend), Some(take_back));
            cupti.check("cuptiActivityRegisterCallbacks", status)?;
            // This is CUPTI's default. PyTorch's profiler leaves a clock behind that counts the CPU's cycles.
            cupti.clocks.as_ref().map_or(Ok(()), |clocks| {
                let status = (clocks.cuptiActivityRegisterTimestampCallback)(Some(now));
                cupti.check("cuptiActivityRegisterTimestampCallback", status)
            })
        }
    }

    /// False if the records are known to go to nobody, or to us.
    fn may_go_elsewhere(&self) -> bool {
        let calls = self.calls();
        match self.can_probe.get() {
            // SAFETY: it only fails if no callbacks are registered.
            None => (unsafe { (self.cupti.api.cuptiActivityFlushAll)(0) }) == SUCCESS,
            Some(true) => self.probe().is_err() || self.calls() == calls,
            Some(false) => true,
        }
    }

    /// CUPTI cannot be asked this either, but it refuses one kind of kernel record while the other is enabled.
    fn are_kernels_traced(&self) -> bool {
        let (api, kind) = (
            &self.cupti.api,
            CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_KERNEL,
        );
        // SAFETY: some callbacks are registered.
        unsafe {
            let status = (api.cuptiActivityEnable)(kind);
            if status == SUCCESS {
                (api.cuptiActivityDisable)(kind);
            }
            status == CUptiResult::CUPTI_ERROR_NOT_COMPATIBLE as u32
        }
    }

    pub(super) fn calls(&self) -> u64 {
        lock(&self.lent).calls
    }

    /// Call this right after [`register`](Self::register). NVIDIA does not promise that devices
    /// can be dumped again and again, and a false alarm would make these events useless.
    pub(super) fn try_out_probe(&self) {
        let is_answered = |_| {
            let calls = self.calls();
            matches!(self.probe(), Ok(true)) && self.calls() != calls
        };
        self.can_probe.get_or_init(|| (0..2).all(is_answered));
    }

    /// Notes a loss if the records go to another tool. CUPTI cannot be asked who gets them, and an
    /// idle GPU is just as silent. So if there was no call since the first `calls`, one is provoked.
    pub(super) fn check_receiver(&self, calls: u64) -> Result<()> {
        let is_silent = || self.calls() == calls;
        if self.can_probe.get() == Some(&true) && is_silent() && self.probe()? && is_silent() {
            self.sums.note_loss();
        }
        Ok(())
    }

    /// Whether there was no call since the first `calls`, and no probe can tell why.
    pub(super) fn is_doubtful(&self, calls: u64) -> bool {
        self.can_probe.get() == Some(&false) && self.calls() == calls
    }

    /// Has CUPTI deliver a record of each device. Returns whether it agreed to.
    fn probe(&self) -> Result<bool> {
        let kind = CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_DEVICE;
        // SAFETY: some callbacks are registered.
        let is_dumped = self.cupti.dumps.as_ref().is_some_and(|dumps| unsafe {
            let status = (dumps.cuptiActivityEnableAndDump)(kind);
            (self.cupti.api.cuptiActivityDisable)(kind);
            status == SUCCESS
        });
        self.flush(false).map(|()| is_dumped)
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(lock(&self.lent).count)
    }

    pub(super) fn are_back(&self, Mark(mark): Mark) -> bool {
        lock(&self.lent)
            .out
            .iter()
            .all(|&(_, serial)| serial >= mark)
    }

    /// Gives up on the buffers that have not come back.
    pub(super) fn write_off(&self, Mark(mark): Mark) {
        lock(&self.lent).out.retain(|&(_, serial)| serial >= mark);
        self.sums.note_loss();
    }

    /// Asks for the buffers whose records are complete, or if `forced`, for all.
    pub(super) fn flush(&self, forced: bool) -> Result<()> {
        let flag = CUpti_ActivityFlag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED as u32;
        let (cupti, mut dropped) = (self.cupti, 0);
        // SAFETY: the callbacks are registered, and the pointer is valid for writing.
        unsafe {
            let status = (cupti.api.cuptiActivityFlushAll)(if forced { flag } else { 0 });
            cupti.check("cuptiActivityFlushAll", status)?;
            let status = (cupti.api.cuptiActivityGetNumDroppedRecords)(null_mut(), 0, &mut dropped);
            cupti.check("cuptiActivityGetNumDroppedRecords", status)?;
        }
        if dropped > 0 {
            self.sums.note_loss();
        }
        Ok(())
    }

    /// # Safety
    /// CUPTI has returned `buffer` with `length` bytes of records.
    unsafe fn add_records(&self, buffer: *mut u8, length: usize) {
        const NO_MORE: u32 = CUptiResult::CUPTI_ERROR_MAX_LIMIT_REACHED as u32;
        let mut record = null_mut();
        loop {
            // SAFETY: the caller's promise; `record` is null or the one found last.
            match unsafe {
                (self.cupti.api.cuptiActivityGetNextRecord)(buffer, length, &mut record)
            } {
                SUCCESS => {
                    // SAFETY: the caller's promise.
                    let bytes = unsafe { std::slice::from_raw_parts(buffer, length) };
                    let offset = record.addr().wrapping_sub(buffer.addr());
                    // SAFETY: CUPTI has found a record there.
                    unsafe { self.add(bytes.get(offset..).unwrap_or_default()) };
                }
                NO_MORE => return,
                _ => return self.sums.note_loss(),
            }
        }
    }

    /// # Safety
    /// `bytes` begins with a record of CUPTI's.
    unsafe fn add(&self, bytes: &[u8]) {
        // SAFETY: the caller's promise.
        match unsafe { Record::parse(bytes, self.has_batches) } {
            None => self.sums.note_loss(),
            Some(None) => {}
            Some(Some(record)) => {
                self.sums.add(&record);
                self.listener.get().inspect(|listener| listener(&record));
            }
        }
    }
}

/// The memory is malloc's, which is what a tool that takes our place will give it back to.
unsafe extern "C" fn lend(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    // SAFETY: CUPTI's pointers are valid for writing, and malloc's alignment is enough for it.
    // Given a null buffer, it drops records and counts them.
    let memory = unsafe {
        let memory = heap::malloc(SIZE).cast::<u8>();
        (*buffer, *size, *most_records) = (memory, if memory.is_null() { 0 } else { SIZE }, 0);
        memory
    };
    if let Some(buffers) = BUFFERS.get().filter(|_| !memory.is_null()) {
        let Lent { count, calls, out } = &mut *lock(&buffers.lent);
        *calls += 1;
        out.push((memory.addr(), *count));
        *count += 1;
    }
}

unsafe extern "C" fn take_back(_: CUcontext, _: u32, buffer: *mut u8, _: usize, length: usize) {
    let Some(buffers) = BUFFERS.get().filter(|_| !buffer.is_null()) else {
        return;
    };
    if length > 0 {
        // SAFETY: CUPTI's contract with this callback.
        unsafe { buffers.add_records(buffer, length) };
    }
    // Only now does it count as back. One that another tool lent is not ours to free.
    let Lent { calls, out, .. } = &mut *lock(&buffers.lent);
    *calls += 1;
    if let Some(index) = out
        .iter()
        .position(|&(address, _)| address == buffer.addr())
    {
        out.swap_remove(index);
        // SAFETY: it came from malloc, and CUPTI is done with it.
        unsafe { heap::free(buffer.cast()) };
    }
}
