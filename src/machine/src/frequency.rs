//! The CPU's highest frequency. The clocks need it in signal handlers, so nothing here locks or allocates.

use std::arch::asm;
use std::ffi::CStr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_os::clock::monotonic_ns;
use rpapi_os::thread::keeping_errno;

use crate::kernel_files::field;

/// The frequency in MHz; never zero, and the same at every call.
#[inline]
pub(crate) fn max_mhz() -> u32 {
    static MHZ: AtomicU32 = AtomicU32::new(0);
    match MHZ.load(Relaxed) {
        0 => {
            let found = find();
            MHZ.compare_exchange(0, found, Relaxed, Relaxed)
                .err()
                .unwrap_or(found)
        }
        known => known,
    }
}

#[cold]
fn find() -> u32 {
    let mut buffer = [0; 512];
    let cpufreq = c"/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq";
    keeping_errno(|| {
        from_cpufreq(read_start(cpufreq, &mut buffer))
            .or_else(|| from_cpuinfo(read_start(c"/proc/cpuinfo", &mut buffer)))
            .unwrap_or_else(measure)
    })
}

/// As much of a file as fits; nothing if it cannot be read.
fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a str {
    str::from_utf8(rpapi_os::file::read_start(path, buffer)).unwrap_or("")
}

pub(crate) fn from_cpufreq(khz: &str) -> Option<u32> {
    Some(khz.trim().parse::<u32>().ok()? / 1000).filter(|&mhz| mhz > 0)
}

/// The decimal point shows that the end of the buffer has not cut the number short.
fn from_cpuinfo(cpuinfo: &str) -> Option<u32> {
    field(cpuinfo, "cpu MHz")?
        .split_once('.')?
        .0
        .parse()
        .ok()
        .filter(|&mhz| mhz > 0)
}

/// Times additions that each wait for the one before, and so take a cycle each. This is for machines whose
/// kernel does not know the frequency, as in most Arm virtual machines.
fn measure() -> u32 {
    const TRIALS: usize = 3;
    const LONG_ENOUGH_NS: u64 = 20_000;
    const MAX_ROUNDS: u64 = 1 << 18;
    let mut rounds = 64;
    let mut trial = || loop {
        let start = monotonic_ns();
        add_in_sequence(rounds);
        let elapsed_ns = (monotonic_ns() - start) as u64;
        if elapsed_ns >= LONG_ENOUGH_NS || rounds >= MAX_ROUNDS {
            break rounds * ADDITIONS_PER_ROUND * 1000 / elapsed_ns.max(LONG_ENOUGH_NS);
        }
        rounds *= 2;
    };
    // An interruption can only slow a trial, so the fastest is the truest.
    let mhz = (0..TRIALS).map(|_| trial()).fold(0, u64::max);
    believable(mhz)
}

/// A rate below any 64-bit CPU's is that of an emulator, whose additions say nothing about its cycles.
/// There a cycle is taken to be a nanosecond, as it is on QEMU's cycle counter.
fn believable(measured_mhz: u64) -> u32 {
    match measured_mhz {
        ..400 => 1000,
        mhz => ((mhz + 5) / 10 * 10) as u32,
    }
}

const ADDITIONS_PER_ROUND: u64 = 500;

/// Adds registers, because some CPUs add small constants in no time. `rounds` is at least 1.
fn add_in_sequence(rounds: u64) {
    macro_rules! repeat {
        ($addition:literal, $($count_down:literal),+) => {
            // SAFETY: the loop changes only its two registers and the flags.
            unsafe {
                asm!(
                    "2:", ".rept {additions}", $addition, ".endr", $($count_down),+,
                    additions = const ADDITIONS_PER_ROUND,
                    sum = inout(reg) 1_u64 => _,
                    rounds = inout(reg) rounds => _,
                    options(nostack),
                )
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    repeat!("add {sum}, {sum}", "dec {rounds}", "jnz 2b");
    #[cfg(target_arch = "aarch64")]
    repeat!(
        "add {sum}, {sum}, {sum}",
        "subs {rounds}, {rounds}, 1",
        "b.ne 2b"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_positive_frequencies_are_taken() {
        assert_eq!(from_cpufreq("3500000\n"), Some(3500));
        assert_eq!(from_cpufreq("0\n"), None);
        assert_eq!(
            from_cpuinfo("stepping\t: 1\ncpu MHz\t\t: 2445.406\n"),
            Some(2445)
        );
        assert_eq!(from_cpuinfo("cpu MHz\t\t: 24"), None);
        assert_eq!(from_cpuinfo("BogoMIPS\t: 125.00\n"), None);
    }

    #[test]
    fn the_measured_frequency_is_one_that_a_cpu_can_have() {
        let mhz = (0..5).map(|_| measure()).max().unwrap();
        assert!((400..10_000).contains(&mhz), "{mhz} MHz");
    }

    #[test]
    fn a_measurement_is_rounded_unless_it_is_an_emulators() {
        assert_eq!([2596, 31, 0].map(believable), [2600, 1000, 1000]);
    }

    #[test]
    fn errno_is_kept() {
        std::fs::metadata("/dev/null/child").unwrap_err();
        find();
        assert_eq!(rpapi_os::Errno::last(), rpapi_os::Errno::ENOTDIR);
    }
}
