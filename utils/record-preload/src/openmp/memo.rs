//! The contexts from which a thread has lately started regions and tasks.
//!
//! A walk follows from its registers and from the return addresses and frame pointers that it reads.
//! So if those words are still on the stack, it need not be made again.

use std::cell::RefCell;
use std::ops::Range;

use rpapi_shared_memory::record::Node;

use super::Scope;
use crate::modules;
use crate::thread::Thread;
use crate::unwind::Walker;
use rpapi_unwind::Registers;
use rpapi_unwind::Walk;

const CAPACITY: usize = 32;
/// A signed return address has its signature above these bits.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

#[derive(Default)]
pub(super) struct Memo {
    entries: Vec<Entry>,
    /// The index of the one that was last replaced.
    replaced: usize,
}

struct Entry {
    start: Start,
    /// Places on the stack, and what they held.
    words: Vec<(u64, u64)>,
    found: Scope,
}

/// What else the outcome depends on.
#[derive(PartialEq)]
struct Start {
    sp: u64,
    origin: Node,
    pc: u64,
    /// A register that points elsewhere than into the stack is not in use as one.
    frame_pointer: Option<u64>,
    limit: u64,
    modules: usize,
}

impl Memo {
    /// What `capture` makes, or has made, of a walk from here to the end of the task `around`.
    #[inline(never)]
    pub(super) fn recall(
        &mut self,
        thread: &Thread,
        walker: &mut Walker,
        around: &Scope,
        capture: impl FnOnce(&Walk<'_>) -> Scope,
    ) -> Scope {
        let (registers, stack) = (Registers::here(), walker.bounds());
        let start = Start {
            sp: registers.sp(),
            origin: around.origin.node,
            pc: registers.pc,
            frame_pointer: Some(registers.frame_pointer()).filter(|at| stack.contains(at)),
            limit: around.limit,
            modules: modules::changes(),
        };
        let is_unchanged = |&(place, word): &(u64, u64)| {
            // SAFETY: a walk from this same stack pointer has read the place, so it is mapped.
            unsafe { (place as *const u64).read_volatile() == word }
        };
        let mut candidates = self.entries.iter().filter(|entry| entry.start == start);
        if let Some(known) = candidates.find(|entry| entry.words.iter().all(is_unchanged)) {
            return known.found;
        }

        let words = RefCell::new(self.make_room());
        let note = |place, word| words.borrow_mut().push((place, word));
        let walk = walker.walk_noting(thread, (registers, None), around.limit, &note);
        let found = capture(&walk);
        // Python may be at another line while the native stack is the same.
        if walk.complete && walk.steps.iter().all(|step| step.address != 0) {
            let mut words = words.into_inner();
            keep_what_guides(&mut words, &stack);
            let entry = Entry {
                start,
                words,
                found,
            };
            self.entries.push(entry);
        }
        found
    }

    /// Returns an empty list, with the memory of the entry that had to go.
    fn make_room(&mut self) -> Vec<(u64, u64)> {
        if self.entries.len() < CAPACITY {
            return Vec::new();
        }
        self.replaced = (self.replaced + 1) % CAPACITY;
        let mut words = self.entries.swap_remove(self.replaced).words;
        words.clear();
        words
    }
}

/// The unwinder also reads the saved frame pointers of functions that keep a variable there.
fn keep_what_guides(words: &mut Vec<(u64, u64)>, stack: &Range<u64>) {
    modules::with(|modules| {
        let is_return = |word: u64| modules.at((word & ADDRESS_BITS).wrapping_sub(1)).is_some();
        words.retain(|&(_, word)| stack.contains(&word) || is_return(word));
    });
}
