//! Real and virtual time. Every clock may be read in a signal handler.

pub use nix::time::ClockId;

/// Reading cannot fail, because every Linux has the clocks used here.
#[inline]
fn read_ns(clock: ClockId) -> i64 {
    (clock.now()).map_or(0, |time| time.tv_sec() * 1_000_000_000 + time.tv_nsec())
}

/// Nanoseconds since 1970 by the wall clock, which jumps when the system's time is set.
#[inline]
pub fn real_ns() -> i64 {
    read_ns(ClockId::CLOCK_REALTIME)
}

/// Nanoseconds since some moment in the past, by a clock that never jumps.
#[inline]
pub fn monotonic_ns() -> i64 {
    read_ns(ClockId::CLOCK_MONOTONIC)
}

/// Like [`monotonic_ns`], at the rate of the hardware's clock, which NTP does not adjust.
#[inline]
pub fn raw_ns() -> i64 {
    read_ns(ClockId::CLOCK_MONOTONIC_RAW)
}

/// Nanoseconds for which the calling thread has run, in the program and in the kernel.
#[inline]
pub fn virtual_ns() -> i64 {
    read_ns(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// Nanoseconds for which all threads of the process have run. Those that are running just now are
/// behind by up to a tick of the kernel's.
pub fn process_ns() -> i64 {
    read_ns(ClockId::CLOCK_PROCESS_CPUTIME_ID)
}

/// The calling thread's CPU time in user mode, and in both modes. Usually the kernel adds a whole [tick](tick_ns)
/// to them for whatever it finds running, so they are samples themselves.
pub const TICKS_OF_THREAD: [ClockId; 2] = [ClockId::from_raw(-3), ClockId::from_raw(-4)];

/// What those say of user mode and of the kernel.
pub fn ticks_ns() -> [i64; 2] {
    let [user, both] = TICKS_OF_THREAD.map(read_ns);
    [user, both - user]
}

/// The period of the scheduler's tick.
pub fn tick_ns() -> u64 {
    let resolution = ClockId::CLOCK_MONOTONIC_COARSE.res();
    resolution.map_or(4_000_000, |time| time.tv_nsec() as u64)
}

/// Like [`monotonic_ns`], but it runs on while the machine is suspended.
pub fn boot_ns() -> i64 {
    read_ns(ClockId::CLOCK_BOOTTIME)
}

/// `seconds` since 1970 as local time, in the form `20240131-235959`.
pub fn local_timestamp(seconds: i64) -> String {
    // SAFETY: all zeroes is a valid `tm`, and both arguments outlive the call.
    let time = unsafe {
        let mut time: nix::libc::tm = std::mem::zeroed();
        nix::libc::localtime_r(&seconds, &mut time);
        time
    };
    let (year, month, day) = (time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    let (hour, minute, second) = (time.tm_hour, time.tm_min, time.tm_sec);
    format!("{year}{month:02}{day:02}-{hour:02}{minute:02}{second:02}")
}
