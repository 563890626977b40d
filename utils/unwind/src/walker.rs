//! Walks a stack. Nothing here locks, and only making a walker allocates.

#![forbid(unsafe_code)]

use std::ops::Range;

use framehop::{CacheNative, FrameAddress, MustNotAllocateDuringUnwind, Unwinder};
use rpapi_shared_memory::record::Frame;

use crate::path::{self, Paths};
use crate::{Modules, Registers, Subject};

/// Of a deeper stack the innermost frames are kept.
const MAX_DEPTH: usize = 1024;
/// How far up a stack a lost frame pointer is looked for, and how many places are tried.
const SEARCHED_BYTES: u64 = 64 << 10;
const MAX_GUESSES: usize = 32;
/// Where code can be.
const ADDRESSES: Range<u64> = 1 << 16..1 << 48;

/// One frame of a walk.
#[derive(Clone, Copy)]
pub struct Step {
    /// The interrupted instruction, or the last byte of a call. It is 0 for a frame that is not native.
    pub address: u64,
    /// The frame's stack pointer, which is the canonical frame address of the one that it called.
    pub sp: u64,
    /// What the tree knows it as.
    pub frame: Frame,
}

/// What a walk has found.
pub struct Walk<'a> {
    /// The innermost first.
    pub steps: &'a [Step],
    /// Whether they reach the goal.
    pub complete: bool,
}

/// Where a walk is complete.
#[derive(Clone)]
pub enum Goal {
    /// At the first frame whose stack pointer is in this range. That is left out.
    Above(Range<u64>),
    /// At a frame that says that it has no caller.
    Outermost,
}

/// What a thread needs in order to unwind. Making one takes about 100 KiB of stack.
pub struct Walker {
    cache: CacheNative<MustNotAllocateDuringUnwind>,
    #[cfg(target_arch = "x86_64")]
    interpreter: Box<crate::dwarf::Interpreter>,
    steps: Vec<Step>,
    is_complete: bool,
    paths: Paths,
}

/// How a walk gets from one frame to the next.
#[derive(Clone, Copy)]
enum Way {
    /// By framehop's cached rules, which know only the stack and frame pointers.
    Quick,
    /// Likewise, but the innermost function lies in no module, and is taken to have made no frame.
    FromLeaf,
    /// By all that the tables say.
    #[cfg(target_arch = "x86_64")]
    Thorough,
}

impl Default for Walker {
    #[inline(never)]
    fn default() -> Self {
        Self {
            cache: CacheNative::new_in(),
            #[cfg(target_arch = "x86_64")]
            interpreter: Box::default(),
            steps: Vec::with_capacity(MAX_DEPTH),
            is_complete: false,
            paths: Paths::with_capacity(MAX_DEPTH),
        }
    }
}

impl Walker {
    /// Unwinds from `registers`, and returns whether that reaches the goal. `read` gives a word of the stack.
    pub fn walk(
        &mut self,
        modules: &Modules,
        registers: Registers,
        goal: &Goal,
        read: impl Fn(u64) -> Option<u64> + Copy,
    ) -> bool {
        let mut reaches = |way| self.fill(way, modules, registers, goal, read).is_some();
        let is_loose = modules.at(registers.pc).is_none();
        self.is_complete = (is_loose && reaches(Way::FromLeaf)) || reaches(Way::Quick);
        #[cfg(target_arch = "x86_64")]
        if !self.is_complete && self.steps.len() < MAX_DEPTH {
            self.is_complete = (self.fill(Way::Thorough, modules, registers, goal, read)).is_some();
        }
        self.is_complete
    }

    /// Like [`walk`](Self::walk), for a sleeping thread, of which the kernel tells only two registers. If a frame
    /// needs the frame pointer and no callee has saved that, it is the place below one of the return addresses
    /// on the stack.
    pub fn walk_from(
        &mut self,
        modules: &Modules,
        (pc, sp): (u64, u64),
        goal: &Goal,
        read: impl Fn(u64) -> Option<u64> + Copy,
    ) -> bool {
        let with = |frame_pointer| Registers::partly(pc, sp, frame_pointer);
        if self.walk(modules, with(0), goal, read) {
            return true;
        }
        let stuck = self.steps.last().map_or(sp, |step| step.sp);
        let places = (stuck..stuck.saturating_add(SEARCHED_BYTES)).step_by(8);
        let guesses = places
            .map_while(|place| Some((place, read(place + 8)?)))
            .filter(|&(_, word)| modules.at(word).is_some());
        // The last try only restores the steps.
        let mut guesses = guesses.take(MAX_GUESSES).map(|(place, _)| place).chain([0]);
        guesses.any(|guess| self.walk(modules, with(guess), goal, read))
    }

    /// Puts `address` in place of the innermost step's, in the last walk.
    pub fn correct(&mut self, modules: &Modules, address: u64) {
        if let Some((step, module)) = self.steps.first_mut().zip(modules.at(address)) {
            (step.address, step.frame) = (address, module.frame(address));
        }
    }

    /// The call path of the last walk. Python's frames are read now, so if the thread has run on since,
    /// `is_live` must tell whether the frames from some step outwards are still on its stack.
    pub fn path(
        &mut self,
        modules: &Modules,
        goal: &Goal,
        subject: &Subject<'_>,
        is_live: impl Fn(&[Step]) -> bool,
    ) -> Walk<'_> {
        path::name_loose_code(&mut self.steps, self.is_complete, subject);
        let walk = Walk {
            steps: &self.steps,
            complete: self.is_complete,
        };
        self.paths.weave(walk, (modules, goal), subject, is_live)
    }

    /// `None` if the walk ends early.
    fn fill(
        &mut self,
        way: Way,
        modules: &Modules,
        Registers { pc, mut rest }: Registers,
        goal: &Goal,
        read: impl Fn(u64) -> Option<u64> + Copy,
    ) -> Option<()> {
        self.steps.clear();
        let (word, mut read) = (read, |address| read(address).ok_or(()));
        let mut place = FrameAddress::from_instruction_pointer(pc);
        while !matches!(goal, Goal::Above(end) if end.contains(&rest.sp())) {
            let (address, sp) = (place.address_for_lookup(), rest.sp());
            let module = modules.at(address);
            let frame = module.map_or(Frame::UNKNOWN, |module| module.frame(address));
            let is_plausible = module.is_some() || ADDRESSES.contains(&address);
            (is_plausible && self.steps.len() < MAX_DEPTH).then_some(())?;
            self.steps.push(Step { address, sp, frame });
            let Some(module) = module else {
                let has_frame = !matches!(way, Way::FromLeaf) || self.steps.len() > 1;
                let caller = Registers::leave(&mut rest, has_frame, word)?;
                (has_frame || modules.at(caller).is_some()).then_some(())?;
                place = FrameAddress::from_return_address(caller)?;
                continue;
            };
            let address = address.wrapping_sub(module.bias);
            match way {
                Way::Quick | Way::FromLeaf => {}
                #[cfg(target_arch = "x86_64")]
                Way::Thorough => {
                    if let Some(caller) =
                        (self.interpreter).step(&module.tables, address, &mut rest, read)
                    {
                        place = caller;
                        continue;
                    }
                }
            }
            let in_file = match place.is_return_address() {
                true => FrameAddress::from_return_address(address.wrapping_add(1))?,
                false => FrameAddress::from_instruction_pointer(address),
            };
            #[cfg(target_arch = "x86_64")]
            let callee = rest;
            let rules = module.tables.rules_at(address);
            let caller = rules.unwind_frame(in_file, &mut rest, &mut self.cache, &mut read);
            let Some(caller) = caller.ok()?.and_then(FrameAddress::from_return_address) else {
                return matches!(goal, Goal::Outermost).then_some(());
            };
            place = caller;
            #[cfg(target_arch = "x86_64")]
            Registers::undo_realignment(&callee, &mut rest, read);
        }
        // A wrong guess at a frame without a table can end up here too, but not with a code address.
        modules.at(place.address_for_lookup()).map(drop)
    }
}
