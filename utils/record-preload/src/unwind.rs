//! Walks the calling thread's stack, by the tables that exceptions use. Nothing here locks, and only
//! making a walker allocates.

use std::ops::Range;

use framehop::{CacheNative, FrameAddress, MustNotAllocateDuringUnwind, Unwinder};
use rpapi_shared_memory::record::Frame;

use crate::modules::Modules;
use crate::registers::Registers;

/// Of a deeper stack the innermost frames are kept.
const MAX_DEPTH: usize = 1024;
/// The stack that reading an unwind table may take, with room to spare.
const NEEDED_STACK: u64 = 32 << 10;
/// The same for making a walker: framehop builds its cache on the stack.
const STACK_FOR_MAKING: u64 = 112 << 10;

/// A thread's stack.
#[derive(Clone)]
pub(crate) struct Stack {
    pub(crate) bounds: Range<u64>,
    /// A frame whose stack pointer is here or above is not the program's.
    pub(crate) base: u64,
}

/// One frame of a walk.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// The interrupted instruction, or the last byte of a call.
    pub(crate) address: u64,
    /// The frame's stack pointer, which is the canonical frame address of the one that it called.
    pub(crate) sp: u64,
    pub(crate) frame: Frame,
}

/// What a walk has found.
pub(crate) struct Walk<'a> {
    /// The innermost first.
    pub(crate) steps: &'a [Step],
    /// Whether they reach the start of the thread.
    pub(crate) complete: bool,
}

/// What a thread needs in order to unwind.
pub(crate) struct Walker {
    stack: Stack,
    cache: CacheNative<MustNotAllocateDuringUnwind>,
    #[cfg(target_arch = "x86_64")]
    interpreter: Box<crate::dwarf::Interpreter>,
    steps: Vec<Step>,
}

/// How a walk gets from one frame to the next.
#[derive(Clone, Copy)]
enum Way {
    /// By framehop's cached rules, which know only the stack and frame pointers.
    Quick,
    /// By all that the tables say.
    #[cfg(target_arch = "x86_64")]
    Thorough,
}

impl Walker {
    /// A walker for the calling thread, whose stack this is; `None` if too little of that is left.
    pub(crate) fn new(stack: &Stack) -> Option<Self> {
        let sp = Registers::here().rest.sp();
        let is_short = stack.bounds.contains(&sp) && sp - stack.bounds.start < STACK_FOR_MAKING;
        (!is_short).then(|| Self::make(stack.clone()))
    }

    #[inline(never)]
    fn make(stack: Stack) -> Self {
        Self {
            stack,
            cache: CacheNative::new_in(),
            #[cfg(target_arch = "x86_64")]
            interpreter: Box::default(),
            steps: Vec::with_capacity(MAX_DEPTH),
        }
    }

    pub(crate) fn bounds(&self) -> Range<u64> {
        self.stack.bounds.clone()
    }

    /// Unwinds from `registers`, which must be those of a frame of this thread that has not returned.
    /// A frame whose stack pointer is at `limit` or above counts as the start of the thread.
    pub(crate) fn walk(&mut self, registers: Registers, limit: u64) -> Walk<'_> {
        self.walk_noting(registers, limit, &|_, _| {})
    }

    /// As [`walk`](Self::walk), with `address` in place of the innermost step's. The registers are those
    /// of a few instructions later, so after a call or a return in between the callers are a step off.
    pub(crate) fn walk_to(&mut self, address: u64, registers: Registers, limit: u64) -> Walk<'_> {
        let complete = self.walk(registers, limit).complete;
        let frame = Modules::with(|modules| Some(modules.at(address)?.frame(address))).flatten();
        if let (Some(step), Some(frame)) = (self.steps.first_mut(), frame) {
            (step.address, step.frame) = (address, frame);
        }
        let steps = &self.steps;
        Walk { steps, complete }
    }

    /// As [`walk`](Self::walk), and tells `note` of each place that it reads and of the word there.
    pub(crate) fn walk_noting(
        &mut self,
        registers: Registers,
        limit: u64,
        note: &dyn Fn(u64, u64),
    ) -> Walk<'_> {
        self.steps.clear();
        let complete = Modules::with(|modules| {
            let complete = self.fill(Way::Quick, modules, registers, limit, note);
            #[cfg(target_arch = "x86_64")]
            if complete.is_none() && self.steps.len() < MAX_DEPTH {
                self.steps.clear();
                return self.fill(Way::Thorough, modules, registers, limit, note);
            }
            complete
        });
        Walk {
            steps: &self.steps,
            complete: complete.flatten().is_some(),
        }
    }

    /// `None` if the walk ends early.
    fn fill(
        &mut self,
        way: Way,
        modules: &Modules,
        Registers { pc, mut rest }: Registers,
        limit: u64,
        note: &dyn Fn(u64, u64),
    ) -> Option<()> {
        let Stack { bounds, base } = self.stack.clone();
        let base = if bounds.contains(&limit) { limit } else { base };
        // On another stack, such as a coroutine's, neither what can be read nor the room is known.
        let safe = bounds.start + NEEDED_STACK..bounds.end;
        let can_unwind = safe.contains(&rest.sp()) && safe.contains(&Registers::here().rest.sp());
        let readable = rest.sp().wrapping_sub(Registers::RED_ZONE)..=bounds.end.wrapping_sub(8);
        let mut read = |address: u64| {
            // SAFETY: the stack is mapped from below the pointer of a live frame to its top.
            let word = || unsafe { (address as *const u64).read_volatile() };
            let valid = address.is_multiple_of(8) && readable.contains(&address);
            valid
                .then(word)
                .inspect(|&word| note(address, word))
                .ok_or(())
        };
        let mut place = FrameAddress::from_instruction_pointer(pc);
        while !(base..bounds.end).contains(&rest.sp()) {
            let address = place.address_for_lookup();
            let module = modules.at(address)?;
            let frame = module.frame(address);
            (self.steps.len() < MAX_DEPTH).then_some(())?;
            let sp = rest.sp();
            self.steps.push(Step { address, sp, frame });
            can_unwind.then_some(())?;
            match way {
                Way::Quick => {}
                #[cfg(target_arch = "x86_64")]
                Way::Thorough => {
                    if let Some(caller) = self.interpreter.step(module, address, &mut rest, read) {
                        place = caller;
                        continue;
                    }
                }
            }
            let unwinder = &modules.unwinder;
            #[cfg(target_arch = "x86_64")]
            let callee = rest;
            let caller = unwinder.unwind_frame(place, &mut rest, &mut self.cache, &mut read);
            place = FrameAddress::from_return_address(caller.ok()??)?;
            #[cfg(target_arch = "x86_64")]
            Registers::undo_realignment(&callee, &mut rest, read);
        }
        // A wrong guess at a frame without a table can end up here too, but not with a code address.
        modules.at(place.address_for_lookup()).map(drop)
    }
}
