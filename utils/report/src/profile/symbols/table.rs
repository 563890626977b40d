//! The functions in the symbol tables of a file and of its debug files.

use std::cell::OnceCell;

use object::read::elf::ElfSymbol64;
use object::{Object, ObjectSymbol, SymbolKind};

use super::image::Image;
use super::names::Fortran;

/// So many symbols inside a function do not hide it.
const MAX_NESTED: usize = 16;

pub(super) struct Table {
    /// The file itself comes first.
    images: Vec<Image>,
    /// By address, each with whether it is exported.
    functions: Vec<(ElfSymbol64<'static, 'static>, bool)>,
    fortran: OnceCell<Option<Fortran>>,
}

pub(super) struct Symbol {
    pub(super) name: &'static str,
    pub(super) start: u64,
    pub(super) is_exported: bool,
}

impl Table {
    pub(super) fn new(image: &Image, others: impl IntoIterator<Item = Image>) -> Self {
        let images = Vec::from_iter([image.clone()].into_iter().chain(others));
        let exported = image.elf.dynamic_symbols().map(|symbol| (symbol, true));
        let all = images.iter().flat_map(|image| image.elf.symbols());
        let all = exported.chain(all.map(|symbol| (symbol, false)));
        let is_code =
            |it: &ElfSymbol64<'_, '_>| it.kind() == SymbolKind::Text && it.is_definition();
        let mut functions = Vec::from_iter(all.filter(|(symbol, _)| is_code(symbol)));
        functions.sort_by_key(|(symbol, _)| symbol.address());
        Self {
            images,
            functions,
            fortran: OnceCell::new(),
        }
    }

    /// The function around `address`, by its plainest name: `malloc`, not `__libc_malloc`. A symbol without a size
    /// reaches as far as its unwinding table or, if the address `has_line`, to the next one.
    pub(super) fn at(&self, address: u64, has_line: bool) -> Option<Symbol> {
        let up_to = |address| (self.functions).partition_point(|it| it.0.address() <= address);
        let before = self.functions[..up_to(address)].iter().rev();
        let nearest = before.clone().next()?.0;
        let sized = (before.take(MAX_NESTED)).find(|(it, _)| address - it.address() < it.size());
        let reaches = || {
            nearest.size() == 0
                && (has_line || self.images[0].function_start(address) == Some(nearest.address()))
        };
        let start = sized
            .map(|it| it.0)
            .or_else(|| reaches().then_some(nearest));
        let start = start?.address();
        let aliases = self.functions[..up_to(start)].iter().rev();
        let aliases = aliases.take_while(|(symbol, _)| symbol.address() == start);
        let aliases = aliases.filter_map(|&(symbol, is_exported)| {
            let name = symbol.name().ok().filter(|name| !name.is_empty())?;
            Some(Symbol {
                name,
                start,
                is_exported,
            })
        });
        aliases.min_by_key(
            |&Symbol {
                 name, is_exported, ..
             }| { (!is_exported, name.find(|it| it != '_'), name.len(), name) },
        )
    }

    /// Whose Fortran the file has, if it has any procedures or calls a compiler's library.
    pub(super) fn fortran(&self) -> Option<Fortran> {
        *self.fortran.get_or_init(|| {
            let files = self.images.iter().map(|image| image.elf);
            let symbols = files.flat_map(|elf| elf.dynamic_symbols().chain(elf.symbols()));
            let names = symbols.filter_map(|symbol| symbol.name().ok());
            names.filter_map(Fortran::shown_by).max()
        })
    }

    /// The same, but it looks only if the answer matters for this name.
    pub(super) fn fortran_of(&self, name: &str) -> Option<Fortran> {
        let stem = name.split(['.', '@']).next()?;
        stem.ends_with('_').then(|| self.fortran())?
    }
}
