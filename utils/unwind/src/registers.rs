//! The registers that unwinding starts from, on each architecture.

use framehop::UnwindRegsNative;
#[cfg(target_arch = "aarch64")]
use framehop::aarch64::PtrAuthMask;
use rpapi_os::signal;

/// Where a thread is.
#[derive(Clone, Copy, PartialEq)]
pub struct Registers {
    /// The next instruction.
    pub pc: u64,
    pub(crate) rest: UnwindRegsNative,
}

impl Registers {
    /// The stack pointer.
    pub fn sp(&self) -> u64 {
        self.rest.sp()
    }
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    /// How far below the stack pointer a function may keep its caller's registers.
    pub const RED_ZONE: u64 = 128;

    fn new(pc: u64, sp: u64, bp: u64) -> Self {
        let rest = UnwindRegsNative::new(pc, sp, bp);
        Self { pc, rest }
    }

    /// Whether or not it is in use as one.
    pub fn frame_pointer(&self) -> u64 {
        self.rest.bp()
    }

    /// Those that a signal has interrupted.
    pub fn interrupted(context: &signal::Registers) -> Self {
        Self::in_dwarf_order(signal::in_dwarf_order(context))
    }

    /// The registers to ask of a perf event: all the general ones, and the instruction pointer.
    pub const SAMPLED: u64 = 0xff_01ff;

    /// From [those](Self::SAMPLED) of a perf event's sample.
    pub fn sampled(values: &[u64]) -> Option<Self> {
        let values: &[u64; 17] = values.try_into().ok()?;
        let places = [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8];
        Some(Self::in_dwarf_order(places.map(|place| values[place])))
    }

    pub(crate) fn partly(pc: u64, sp: u64, frame_pointer: u64) -> Self {
        Self::new(pc, sp, frame_pointer)
    }

    fn in_dwarf_order([general @ .., pc]: [u64; 17]) -> Self {
        let mut registers = Self::new(pc, 0, 0);
        for (register, value) in crate::dwarf::REGISTERS.into_iter().zip(general) {
            registers.rest.set(register, value);
        }
        registers
    }

    /// Goes from code without a table to its caller, and gives the return address.
    pub(crate) fn leave(
        rest: &mut UnwindRegsNative,
        has_frame: bool,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        let mut place = rest.sp();
        if has_frame {
            place = Some(rest.bp())
                .filter(|&frame| frame >= place)?
                .checked_add(8)?;
            rest.set_bp(read(place - 8)?);
        }
        rest.set_ip(read(place)?);
        rest.set_sp(place + 8);
        Some(rest.ip())
    }

    /// Mends the stack pointer after a step from `callee` out of a function that has realigned the
    /// stack, as vector code does. framehop cannot evaluate that frame's rule, and follows the frame
    /// pointer, which leads to a copy of the return address. The function has saved, among its
    /// caller's registers, the address just above the original.
    pub(crate) fn undo_realignment(
        callee: &UnwindRegsNative,
        caller: &mut UnwindRegsNative,
        read: impl Fn(u64) -> Result<u64, ()>,
    ) {
        const SAVED_REGISTERS: u64 = 6;
        const LARGEST_ALIGNMENT: u64 = 256;

        let (frame, aligned) = (callee.bp(), caller.sp());
        if aligned != frame.wrapping_add(16) || !aligned.is_multiple_of(32) {
            return;
        }
        let mut saved = (1..=SAVED_REGISTERS).filter_map(|i| read(frame.wrapping_sub(8 * i)).ok());
        let is_original = |&sp: &u64| {
            (16..=LARGEST_ALIGNMENT).contains(&sp.wrapping_sub(aligned))
                && read(sp - 8) == Ok(caller.ip())
        };
        if let Some(sp) = saved.find(is_original) {
            caller.set_sp(sp);
        }
    }

    /// Those of the calling function. They serve only until it returns.
    #[inline(always)]
    pub fn here() -> Self {
        let (pc, sp, bp);
        // SAFETY: the instructions only copy registers.
        unsafe {
            std::arch::asm!(
                "lea {}, [rip]", "mov {}, rsp", "mov {}, rbp",
                out(reg) pc, out(reg) sp, out(reg) bp,
                options(nomem, preserves_flags),
            );
        }
        Self::new(pc, sp, bp)
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    /// How far below the stack pointer a function may keep its caller's registers.
    pub const RED_ZONE: u64 = 0;

    fn new(pc: u64, sp: u64, fp: u64, lr: u64) -> Self {
        // A signed return address has its signature above the 48 bits of the address.
        let mask = PtrAuthMask::from_max_known_address((1 << 48) - 1);
        let rest = UnwindRegsNative::new_with_ptr_auth_mask(mask, lr, sp, fp);
        Self { pc, rest }
    }

    /// Whether or not it is in use as one.
    pub fn frame_pointer(&self) -> u64 {
        self.rest.fp()
    }

    /// Those that a signal has interrupted.
    pub fn interrupted(context: &signal::Registers) -> Self {
        Self::new(context.pc, context.sp, context.regs[29], context.regs[30])
    }

    /// The registers to ask of a perf event: the frame pointer, the link, the stack pointer and the program counter.
    pub const SAMPLED: u64 = 0xf << 29;

    /// From [those](Self::SAMPLED) of a perf event's sample.
    pub fn sampled(values: &[u64]) -> Option<Self> {
        let [fp, lr, sp, pc] = values.try_into().ok()?;
        Some(Self::new(pc, sp, fp, lr))
    }

    pub(crate) fn partly(pc: u64, sp: u64, frame_pointer: u64) -> Self {
        Self::new(pc, sp, frame_pointer, 0)
    }

    /// Goes from code without a table to its caller, and gives the return address.
    pub(crate) fn leave(
        rest: &mut UnwindRegsNative,
        has_frame: bool,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        if has_frame {
            let frame = Some(rest.fp()).filter(|&frame| frame >= rest.sp())?;
            rest.set_fp(read(frame)?);
            rest.set_lr(read(frame + 8)?);
            rest.set_sp(frame + 16);
        }
        Some(rest.lr())
    }

    /// Those of the calling function. They serve only until it returns.
    #[inline(always)]
    pub fn here() -> Self {
        let (pc, sp, fp, lr);
        // SAFETY: the instructions only copy registers.
        unsafe {
            std::arch::asm!(
                "mov {}, x30", "adr {}, .", "mov {}, sp", "mov {}, x29",
                out(reg) lr, out(reg) pc, out(reg) sp, out(reg) fp,
                options(nomem, preserves_flags),
            );
        }
        Self::new(pc, sp, fp, lr)
    }
}
