//! The function, the file and the line of one of Python's frames.

#![forbid(unsafe_code)]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Cursor, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_shared_memory::record::{Name, Tree};

use super::layout::{Layout, Text};
use super::lines;
use super::memory::Memory;

/// Of a longer name or path, the last characters are kept.
const MAX_CHARACTERS: u64 = 250;
/// A longer table of lines is taken for garbage.
const MAX_TABLE_BYTES: u64 = 16 << 20;
const SLOTS: usize = 4096;

/// The places that have been named, since that takes several system calls. A slot has a hash above the name.
pub(super) struct Names(Box<[AtomicU64]>);

/// What a frame's name follows from. Code objects are freed and their addresses used again, so theirs would not do.
#[derive(Hash)]
struct Place {
    process: u32,
    name: u64,
    file: u64,
    lines: u64,
    first_line: i32,
    /// Of the instruction, in bytes. It is negative before the first.
    offset: i64,
}

impl Names {
    pub(super) fn new() -> Self {
        Self((0..SLOTS).map(|_| AtomicU64::new(0)).collect())
    }

    /// The text for `Label::Python` of the frame at `frame`. `None` if that holds no sound code.
    pub(super) fn of(
        &self,
        frame: u64,
        layout: &Layout,
        memory: &mut Memory,
        (tree, process): (Tree<'_>, u32),
    ) -> Option<Name> {
        let place = Place::of(frame, layout, memory, process)?;
        let mut hasher = DefaultHasher::new();
        place.hash(&mut hasher);
        let hash = hasher.finish();
        let (slot, tag) = (
            &self.0[hash as usize % SLOTS],
            hash >> Name::BITS << Name::BITS,
        );
        let known = Some(slot.load(Relaxed) ^ tag).filter(|raw| raw >> Name::BITS == 0);
        known
            .and_then(|raw| Name::from_raw(raw as u32))
            .or_else(|| {
                let name = place.name(layout, memory, tree)?;
                slot.store(tag | u64::from(Name::to_raw(Some(name))), Relaxed);
                Some(name)
            })
    }
}

impl Place {
    fn of(frame: u64, layout: &Layout, memory: &mut Memory, process: u32) -> Option<Self> {
        // From 3.14 on the lowest bits say how the reference is counted.
        let code = memory.word(frame, layout.frame.code)? & !7;
        let offset = match layout.minor {
            10 => 2 * i64::from(memory.integer(frame, layout.frame.position)?),
            _ => {
                let first = code.wrapping_add(layout.code.instructions);
                (memory
                    .word(frame, layout.frame.position)?
                    .wrapping_sub(first))
                .cast_signed()
            }
        };
        Some(Self {
            process,
            name: memory.word(code, layout.code.name)?,
            file: memory.word(code, layout.code.file)?,
            lines: memory.word(code, layout.code.lines)?,
            first_line: memory.integer(code, layout.code.first_line)?,
            offset,
        })
    }

    fn name(&self, layout: &Layout, memory: &mut Memory, tree: Tree<'_>) -> Option<Name> {
        let mut text = Cursor::new([0; 2 * 4 * MAX_CHARACTERS as usize + 16]);
        write!(text, "{}", self.line(layout, memory).unwrap_or(0)).ok()?;
        for string in [self.name, self.file] {
            text.write_all(&[0]).ok()?;
            copy_string(string, &layout.text, memory, &mut text)?;
        }
        tree.name(&text.get_ref()[..text.position() as usize])
    }

    fn line(&self, layout: &Layout, memory: &mut Memory) -> Option<u32> {
        let length = memory.word(self.lines, layout.text.length)?;
        let indexes = 0..Some(length).filter(|&it| it <= MAX_TABLE_BYTES)?;
        let table = indexes.map_while(|index| memory.byte(self.lines, layout.text.bytes + index));
        let distance = match (u64::try_from(self.offset), layout.minor) {
            (Err(_), _) => 0,
            (Ok(offset), 10) => lines::in_pairs(table, offset)?,
            (Ok(offset), _) => lines::in_locations(table, offset)?,
        };
        distance
            .checked_add(self.first_line.into())?
            .try_into()
            .ok()
    }
}

/// Writes a `str` as UTF-8. Those of code objects are compact: their characters follow their header.
fn copy_string(string: u64, layout: &Text, memory: &mut Memory, to: &mut impl Write) -> Option<()> {
    let state = memory.integer(string, layout.state)? >> layout.width_bit;
    let (width, is_compact, is_ascii) = (state as u64 & 7, state & 8 != 0, state & 16 != 0);
    let length = memory.word(string, layout.length)?;
    (is_compact && length < 1 << 20).then_some(())?;
    let first = if is_ascii { layout.ascii } else { layout.wide };
    for index in length.saturating_sub(MAX_CHARACTERS)..length {
        let offset = first + index * width;
        let code = match width {
            1 => memory.byte(string, offset)?.into(),
            2 => u16::from_ne_bytes(memory.bytes(string, offset)?).into(),
            4 => memory.integer(string, offset)?.cast_unsigned(),
            _ => return None,
        };
        let character = char::from_u32(code).filter(|&it| it != '\0');
        write!(to, "{}", character.unwrap_or(char::REPLACEMENT_CHARACTER)).ok()?;
    }
    Some(())
}
