//! The unwind tables of one file. Addresses are those in the file, so all processes can share them.

#![forbid(unsafe_code)]

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use framehop::{ExplicitModuleSectionInfo, MustNotAllocateDuringUnwind, Unwinder, UnwinderNative};
use gimli::{BaseAddresses, CieOrFde, DebugFrame, NativeEndian, UnwindSection};

/// The address and the bytes of a section.
pub type Section = (u64, Cow<'static, [u8]>);

type Rules = UnwinderNative<Bytes, MustNotAllocateDuringUnwind>;

/// A section, which is shared with framehop.
#[derive(Clone, Default)]
pub(crate) struct Bytes(Arc<Cow<'static, [u8]>>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Code that they do not cover is unwound by its frame pointer.
pub struct Tables {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub(crate) sections: ExplicitModuleSectionInfo<Bytes>,
    rules: Rules,
    /// The functions in `.debug_frame`, in order, and its rules.
    for_debuggers: Option<(Vec<Range<u64>>, Rules)>,
}

fn rules_of(sections: ExplicitModuleSectionInfo<Bytes>) -> Rules {
    let (mut rules, all) = (Rules::new(), 0..u64::from(u32::MAX));
    rules.add_module(framehop::Module::new(String::new(), all, 0, sections));
    rules
}

fn functions_in(debug_frame: &[u8]) -> Vec<Range<u64>> {
    let (table, bases) = (
        DebugFrame::new(debug_frame, NativeEndian),
        BaseAddresses::default(),
    );
    let (mut entries, mut functions) = (table.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(entry) = entry
            && let Ok(entry) = entry.parse(DebugFrame::cie_from_offset)
        {
            functions.push(entry.initial_address()..entry.end_address());
        }
    }
    functions.sort_unstable_by_key(|function| function.start);
    functions
}

impl Tables {
    /// From `.eh_frame_hdr`, `.eh_frame` and `.debug_frame`, as far as the file has them.
    pub fn new(
        index: Option<Section>,
        table: Option<Section>,
        debug_frame: Option<Section>,
    ) -> Self {
        let split = |section: Option<Section>| {
            let place = |(start, bytes): &Section| *start..start.saturating_add(bytes.len() as u64);
            (
                section.as_ref().map(place),
                section.map(|it| Bytes(it.1.into())),
            )
        };
        let mut sections = ExplicitModuleSectionInfo::default();
        (sections.eh_frame_hdr_svma, sections.eh_frame_hdr) = split(index);
        (sections.eh_frame_svma, sections.eh_frame) = split(table);
        let for_debuggers = split(debug_frame).1.map(|bytes| {
            let functions = functions_in(&bytes);
            let sections = ExplicitModuleSectionInfo {
                debug_frame: Some(bytes),
                ..Default::default()
            };
            (functions, rules_of(sections))
        });
        Self {
            rules: rules_of(sections.clone()),
            sections,
            for_debuggers,
        }
    }

    #[inline]
    pub(crate) fn rules_at(&self, address: u64) -> &Rules {
        let covering = self.for_debuggers.as_ref().filter(|(functions, _)| {
            let after = functions.partition_point(|function| function.start <= address);
            after > 0 && address < functions[after - 1].end
        });
        covering.map_or(&self.rules, |(_, rules)| rules)
    }
}
