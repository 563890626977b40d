//! The storage of created counters: a cell for each CPU, so that increments do not contend.
//!
//! Sixteen counters share a block with one cache line for each CPU. Blocks are never freed.

use crate::thread::CpuFinder;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

const CELLS_PER_LINE: usize = 16;
/// Bounds the cost of a read. On a larger machine, CPUs 64 apart share a line.
const MAX_LINES: usize = 64;

/// 128 bytes, because CPUs fetch lines of 64 in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Line([AtomicI64; CELLS_PER_LINE]);

/// One counter: a column of a block.
pub(crate) struct Cells {
    /// A power of two of them.
    lines: &'static [Line],
    column: usize,
    finder: CpuFinder,
}

impl Cells {
    /// The first column of a new block, or the one after `last`.
    pub(crate) fn after(last: Option<&Self>) -> &'static Self {
        let (lines, column) = match last {
            Some(last) if last.column + 1 < CELLS_PER_LINE => (last.lines, last.column + 1),
            _ => {
                let count = last.map_or_else(line_count, |last| last.lines.len());
                (
                    &*Box::leak((0..count).map(|_| Line::default()).collect::<Box<[_]>>()),
                    0,
                )
            }
        };
        Box::leak(Box::new(Self {
            lines,
            column,
            finder: CpuFinder::new(),
        }))
    }

    /// Sequentially consistent, so that of two threads that add and then sum, one sees both.
    #[inline]
    pub(crate) fn add(&self, amount: i64) {
        let cpu = self.finder.cpu();
        self.cell(&self.lines[cpu & (self.lines.len() - 1)])
            .fetch_add(amount, SeqCst);
    }

    pub(crate) fn sum(&self) -> i64 {
        self.lines.iter().fold(0, |sum, line| {
            sum.wrapping_add(self.cell(line).load(SeqCst))
        })
    }

    pub(crate) fn set(&self, value: i64) {
        self.lines
            .iter()
            .for_each(|line| self.cell(line).store(0, SeqCst));
        self.add(value);
    }

    fn cell<'a>(&self, line: &'a Line) -> &'a AtomicI64 {
        &line.0[self.column % CELLS_PER_LINE]
    }
}

fn line_count() -> usize {
    // SAFETY: sysconf has no preconditions.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) };
    usize::try_from(cpus)
        .unwrap_or(MAX_LINES)
        .next_power_of_two()
        .min(MAX_LINES)
}
