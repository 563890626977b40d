//! The functions that LLVM's JIT has made, as for numba. It writes no perf map, but keeps a list for debuggers.

#![forbid(unsafe_code)]

use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use rpapi_os::process::read_memory;

use crate::loaded;

/// The places of the list's first entry in GDB's `jit_descriptor`, and of the next entry, the object file and its
/// length in a `jit_code_entry`.
const FIRST: u64 = 16;
const ENTRY: [u64; 3] = [0, 16, 24];
const MAX_ENTRIES: usize = 100_000;
const MAX_OBJECT_BYTES: u64 = 64 << 20;

/// Other threads may be changing the list, so it is read through the kernel.
fn read(address: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (length <= MAX_OBJECT_BYTES).then_some(length)? as usize];
    (read_memory(std::process::id(), address, &mut bytes) == Ok(bytes.len())).then_some(bytes)
}

fn word(address: u64) -> Option<u64> {
    Some(u64::from_ne_bytes(read(address, 8)?.try_into().ok()?))
}

/// As the lines of a perf map.
pub(crate) fn functions() -> Vec<u8> {
    let mut lists = Vec::new();
    loaded::each(|library| {
        if library
            .name
            .to_string_lossy()
            .to_ascii_lowercase()
            .contains("libllvm")
        {
            let place = library
                .open()
                .and_then(|image| image.symbol("__jit_debug_descriptor"));
            lists.extend(place.map(|it| it.wrapping_add(library.bias).wrapping_add(FIRST)));
        }
    });
    let entry = |at: u64| ENTRY.map(|offset| word(at.wrapping_add(offset)).unwrap_or(0));
    let mut map = Vec::new();
    for first in lists.into_iter().filter_map(word) {
        let entries = std::iter::successors(Some(entry(first)), |&[next, ..]| {
            (next != 0).then(|| entry(next))
        });
        for [_, start, length] in entries.take(MAX_ENTRIES) {
            read(start, length).and_then(|object| list(&object, &mut map));
        }
    }
    map
}

/// The JIT has put the address of each section into the object file.
fn list(object: &[u8], map: &mut Vec<u8>) -> Option<()> {
    let file = ElfFile64::<NativeEndian>::parse(object).ok()?;
    for symbol in file
        .symbols()
        .filter(|it| it.kind() == SymbolKind::Text && it.is_definition())
    {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let start = section.address().wrapping_add(symbol.address());
        map.extend(format!("{start:x} {:x} {}\n", symbol.size(), symbol.name().ok()?).bytes());
    }
    Some(())
}
