//! Where CPython keeps what a call path needs. That changes with each minor version. All offsets are in bytes.

#![forbid(unsafe_code)]

use crate::Image;

/// From 3.13 on, `_PyRuntime` begins with this, and then with a table of offsets.
const COOKIE: &[u8] = b"xdebugpy";
const TABLE_WORDS: usize = 81;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// As in 12 for 3.12.
    pub(super) minor: u8,
    pub(super) threads: Threads,
    pub(super) frame: Frame,
    pub(super) code: Code,
    pub(super) text: Text,
}

/// The lists of interpreters and of their threads, and a thread's state.
#[derive(Clone, Copy)]
pub(super) struct Threads {
    pub(super) first_interpreter: u64,
    pub(super) next_interpreter: u64,
    pub(super) first: u64,
    pub(super) next: u64,
    pub(super) pthread: u64,
    pub(super) start: Start,
}

/// The way from a thread's state to its innermost frame.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// Up to 3.12, each activation of the interpreter has a "C frame" on the stack, and these form a list.
    CFrame {
        first: u64,
        previous: u64,
        /// In 3.10 this is a member of the thread's state, and later of the C frame.
        frame: u64,
    },
    Frame {
        first: u64,
        kernel_id: u64,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) previous: u64,
    pub(super) code: u64,
    /// The present instruction: its index in 3.10, and later its address.
    pub(super) position: u64,
    /// A byte: in 3.11 whether native code has called the frame, and later who owns it.
    pub(super) role: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Code {
    pub(super) name: u64,
    pub(super) file: u64,
    pub(super) first_line: u64,
    pub(super) lines: u64,
    pub(super) instructions: u64,
}

/// Of `str` and `bytes`.
#[derive(Clone, Copy)]
pub(super) struct Text {
    pub(super) length: u64,
    pub(super) state: u64,
    /// Where in the state the width of a character is. The flags "compact" and "ASCII" follow it.
    pub(super) width_bit: u32,
    pub(super) ascii: u64,
    pub(super) wide: u64,
    pub(super) bytes: u64,
}

#[rustfmt::skip]
const FIXED: [Layout; 3] = [
    Layout {
        minor: 10,
        threads: Threads {
            first_interpreter: 32, next_interpreter: 0, first: 8, next: 8, pthread: 176,
            start: Start::CFrame { first: 48, previous: 8, frame: 24 },
        },
        frame: Frame { previous: 24, code: 32, position: 96, role: 0 },
        code: Code { name: 112, file: 104, first_line: 40, lines: 120, instructions: 0 },
        text: Text { length: 16, state: 32, width_bit: 2, ascii: 48, wide: 72, bytes: 32 },
    },
    Layout {
        minor: 11,
        threads: Threads {
            first_interpreter: 40, next_interpreter: 0, first: 16, next: 8, pthread: 152,
            start: Start::CFrame { first: 56, previous: 16, frame: 8 },
        },
        frame: Frame { previous: 48, code: 32, position: 56, role: 68 },
        code: Code { name: 128, file: 112, first_line: 72, lines: 136, instructions: 184 },
        text: Text { length: 16, state: 32, width_bit: 2, ascii: 48, wide: 72, bytes: 32 },
    },
    Layout {
        minor: 12,
        threads: Threads {
            first_interpreter: 40, next_interpreter: 0, first: 72, next: 8, pthread: 136,
            start: Start::CFrame { first: 56, previous: 8, frame: 0 },
        },
        frame: Frame { previous: 8, code: 0, position: 56, role: 70 },
        code: Code { name: 128, file: 112, first_line: 68, lines: 136, instructions: 192 },
        text: Text { length: 16, state: 32, width_bit: 2, ascii: 40, wide: 56, bytes: 32 },
    },
];

impl Layout {
    /// That of the interpreter in `image`, whose `_PyRuntime` is at `runtime`. `None` for an unknown version.
    pub(super) fn of(image: &Image, runtime: u64) -> Option<Self> {
        let minor = match image.export("Py_Version") {
            Some(place) => {
                let [_, _, minor, major] = *image.bytes_at(place, 4)?.first_chunk()?;
                (major == 3).then_some(minor)?
            }
            // This function came with 3.10, and the version's number with 3.11.
            None => image.export("PyAIter_Check").map(|_| 10)?,
        };
        let fixed = FIXED.into_iter().find(|layout| layout.minor == minor);
        fixed.or_else(|| Self::described(minor, image.bytes_at(runtime, 8 * TABLE_WORDS)?))
    }

    fn described(minor: u8, table: &[u8]) -> Option<Self> {
        table.starts_with(COOKIE).then_some(())?;
        let words: &[[u8; 8]; TABLE_WORDS] = table.as_chunks().0.first_chunk()?;
        let word = |index: usize| u64::from_ne_bytes(words[index]);
        // The table has a part for each structure. These are the places of the first members that we need.
        let [thread, frame, code, bytes, text] = match minor {
            13 => [21, 29, 35, 66, 68],
            14 => [24, 32, 40, 76, 78],
            _ => return None,
        };
        let is_free_threaded = word(2) != 0;
        Some(Self {
            minor,
            threads: Threads {
                first_interpreter: word(5),
                next_interpreter: word(8),
                first: word(9),
                next: word(thread),
                pthread: word(thread + 3),
                start: Start::Frame {
                    first: word(thread + 2),
                    kernel_id: word(thread + 4),
                },
            },
            frame: Frame {
                previous: word(frame),
                code: word(frame + 1),
                position: word(frame + 2),
                role: word(frame + 4),
            },
            code: Code {
                file: word(code),
                name: word(code + 2),
                lines: word(code + 3),
                first_line: word(code + 4),
                instructions: word(code + 8),
            },
            text: Text {
                length: word(text + 1),
                state: word(text),
                width_bit: if is_free_threaded && minor >= 14 {
                    8
                } else {
                    2
                },
                ascii: word(text + 2),
                wide: word(text + 2).wrapping_add(16),
                bytes: word(bytes),
            },
        })
    }
}
