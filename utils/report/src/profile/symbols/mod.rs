//! From frames to sites. An address gets a name only from the very file that was recorded.

mod contain;
mod image;
mod names;

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, anyhow, ensure};
use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Sym, Symbolizer};
use rustc_hash::FxHashMap;
use tempfile::NamedTempFile;

use super::sites::{SiteId, Sites};
use super::{Frame, Kind, Module, Profile, Site};
use contain::contain;
use image::Image;

const VDSO: &str = "linux-vdso.so.1";
const FORTRAN_EXTENSIONS: [&str; 7] = ["f", "for", "ftn", "f90", "f95", "f03", "f08"];

/// Knows every file and address that has come up, so that further ranks cost no lookups.
pub(super) struct Symbols {
    symbolizer: Symbolizer,
    files: Vec<File>,
    numbers: HashMap<(Module, bool), usize>,
}

struct File {
    path: String,
    /// The error continues a sentence that begins with the path.
    code: Result<Code>,
    known: FxHashMap<u64, Rc<[SiteId]>>,
}

/// A file that is what it was during the run.
struct Code {
    image: Image,
    /// The file itself, or its separate debug file.
    described_in: PathBuf,
    may_read_dwarf: bool,
    is_damaged: Cell<bool>,
    /// Why the system could not read some of it.
    failure: OnceCell<String>,
    has_fortran: bool,
    exports: FxHashMap<u64, String>,
    _vdso: Option<NamedTempFile>,
}

impl Default for Symbols {
    fn default() -> Self {
        // `Image` looks for debug files, and more warily.
        let builder = Symbolizer::builder().set_debug_dirs(Some::<[&Path; 0]>([]));
        Self {
            symbolizer: builder.enable_auto_reload(false).build(),
            files: Vec::new(),
            numbers: HashMap::new(),
        }
    }
}

impl Symbols {
    /// The sites of each node of a checked profile: a function, then those inlined into it.
    pub(super) fn name(&mut self, profile: &Profile, sites: &mut Sites) -> Vec<Rc<[SiteId]>> {
        let mut files = vec![None; profile.modules.len()];
        let mut added = vec![None; profile.sites.len()];
        let name = |frame: &Frame| {
            let site = match frame {
                Frame::Code(module, address) => {
                    let module = *module as usize;
                    let open = || self.open(&profile.modules[module], profile.started);
                    let file = *files[module].get_or_insert_with(open);
                    return self.files[file].sites(&self.symbolizer, *address, sites);
                }
                Frame::Site(index) => {
                    let index = *index as usize;
                    let add = || sites.add(profile.sites[index].clone());
                    return [*added[index].get_or_insert_with(add)].into();
                }
                Frame::Placeholder(name) => Site::new(Kind::Placeholder, name.clone()),
                Frame::Kernel(name) => Site::new(Kind::Kernel, names::readable(name, false)),
                Frame::Part(name) => Site::new(Kind::Part, name.clone()),
                Frame::Array(name) => Site::new(Kind::Array, name.clone()),
            };
            [sites.add(site)].into()
        };
        let frames = profile.nodes.iter().map(|node| &node.frame);
        frames.map(name).collect()
    }

    fn open(&mut self, module: &Module, started: Option<u64>) -> usize {
        // Without a build id, only its age tells whether a file was rebuilt.
        let is_newer = module.build_id.is_none()
            && (Path::new(&module.path).metadata().ok().zip(started))
                .is_some_and(|(file, started)| file.mtime().max(0) as u64 > started);
        let number = self.numbers.entry((module.clone(), is_newer));
        *number.or_insert_with(|| {
            self.files.push(File {
                path: module.path.clone(),
                code: Code::open(module, is_newer),
                known: FxHashMap::default(),
            });
            self.files.len() - 1
        })
    }

    /// Says why lines or names are missing, given the modules that have addresses in place of names.
    pub(super) fn notes(&self, unnamed: &BTreeSet<&str>) -> Vec<String> {
        let (mut notes, mut stripped) = (Vec::new(), BTreeSet::new());
        for file in &self.files {
            if let Ok(code) = &file.code
                && code.is_damaged.get()
            {
                notes.push(format!(
                    "{} has damaged debugging information, so lines and inlined functions are missing",
                    code.described_in.display()
                ));
            }
            if let Some(failure) = file.code.as_ref().ok().and_then(|code| code.failure.get()) {
                notes.push(format!("{} may lack names or lines: {failure}", file.path));
            }
            match &file.code {
                _ if !unnamed.contains(file.name()) => {}
                Ok(_) => stripped.extend([file.name()]),
                Err(problem) => notes.push(format!(
                    "{} {problem}, so its functions are shown as FILE+OFFSET",
                    file.path
                )),
            }
        }
        if !stripped.is_empty() {
            notes.push(format!(
                "Code without a symbol is shown as FILE+OFFSET; debug files may name it: {}",
                Vec::from_iter(stripped).join(", ")
            ));
        }
        notes
    }
}

impl File {
    fn name(&self) -> &str {
        // No real one is longer, and each of the file's addresses gets a copy.
        const MAX_BYTES: usize = 255;
        let name = self.path.rsplit('/').next().unwrap_or_default();
        &name[..name.floor_char_boundary(MAX_BYTES)]
    }

    fn sites(&mut self, symbolizer: &Symbolizer, address: u64, sites: &mut Sites) -> Rc<[SiteId]> {
        if let Some(known) = self.known.get(&address) {
            return known.clone();
        }
        let code = self.code.as_ref().ok();
        let found = code.and_then(|code| code.functions(symbolizer, address));
        let found = found.unwrap_or_else(|| {
            if code.is_some_and(|code| code.image.is_in_plt(address)) {
                return vec![Site::new(Kind::Function, "<PLT stub>".into())];
            }
            // The samples of a function belong together even if it has no name.
            let start = code.and_then(|code| code.image.function_start(address));
            let [function, exact] = [start.unwrap_or(address), address]
                .map(|address| format!("{}+{address:#x}", self.name()));
            vec![Site {
                source: start.map(|_| exact).unwrap_or_default(),
                ..Site::new(Kind::Address, function)
            }]
        });
        let module = self.name().to_owned();
        let add = |site| {
            let module = module.clone();
            sites.add(Site { module, ..site })
        };
        let found: Rc<[SiteId]> = found.into_iter().map(add).collect();
        self.known.insert(address, found.clone());
        found
    }
}

impl Code {
    fn open(module: &Module, is_newer: bool) -> Result<Self> {
        let vdso = (module.path == VDSO).then(image::copy_vdso).transpose();
        let vdso = vdso.map_err(|error| anyhow!("cannot be read: {error}"))?;
        let path = (vdso.as_ref()).map_or(Path::new(&module.path), NamedTempFile::path);
        // A relative path would lead elsewhere than during the run.
        ensure!(path.is_absolute(), "is gone");
        let image = Image::open(path)?;
        ensure!(
            image.build_id() == module.build_id,
            "is not the file that was recorded (its build id differs)"
        );
        ensure!(!is_newer, "has no build id and is newer than the run");
        let debug_file = image.debug_file();
        let described = debug_file.as_ref().unwrap_or(&image);
        Ok(Self {
            described_in: described.path.clone(),
            may_read_dwarf: described.has_harmless_links(),
            is_damaged: Cell::new(false),
            failure: OnceCell::new(),
            has_fortran: image.has_fortran(),
            exports: image.exports(),
            image,
            _vdso: vdso,
        })
    }

    fn functions(&self, symbolizer: &Symbolizer, address: u64) -> Option<Vec<Site>> {
        let find = |path: &Path, debug_syms| {
            let source = Source::Elf(Elf {
                debug_syms,
                ..Elf::new(path)
            });
            let found =
                contain(|| symbolizer.symbolize_single(&source, Input::VirtOffset(address)));
            self.is_damaged.update(|was| was || found.is_none());
            let note = |error: &blazesym::Error| {
                let text = format!("{error:#}");
                text.contains("(os error").then(|| self.failure.set(text));
            };
            let found = found?.inspect_err(note).ok()?.into_sym()?;
            self.vouches_for(&found, address).then_some(found)
        };
        let symbol = find(&self.described_in, false).or_else(|| find(&self.image.path, false));
        let described = self.may_read_dwarf.then(|| find(&self.described_in, true));
        let function = described.flatten().or_else(|| symbol.clone())?;
        let name = match &symbol {
            Some(symbol) if self.exports.contains_key(&symbol.addr) => &self.exports[&symbol.addr],
            // DWARF gives a local function of C++ no scope, and a lambda is only `operator()`.
            Some(symbol) if symbol.name.starts_with("_Z") => &*symbol.name,
            _ => &*function.name,
        };
        let inlined = function.inlined.iter().filter(|it| !it.name.is_empty());
        let inlined = inlined.map(|it| self.site(&it.name, it.code_info.as_ref()));
        let outermost = self.site(name, function.code_info.as_deref());
        Some([outermost].into_iter().chain(inlined).collect())
    }

    /// blazesym lets a symbol without a size reach to the next. It also finds the functions that
    /// the linker has discarded, which DWARF then places at 0, over those that are there.
    fn vouches_for(&self, symbol: &Sym, address: u64) -> bool {
        let is_described = symbol.size.is_some() || symbol.code_info.is_some();
        let is_discarded = symbol.addr == 0 && symbol.size.is_some();
        !symbol.name.is_empty()
            && !is_discarded
            && (is_described || self.image.function_start(address) == Some(symbol.addr))
    }

    fn site(&self, symbol: &str, place: Option<&CodeInfo>) -> Site {
        let source = place.map(CodeInfo::to_path);
        let extension = source.as_deref().and_then(Path::extension);
        let is_fortran = extension.map_or(self.has_fortran, |extension| {
            (FORTRAN_EXTENSIONS.iter()).any(|known| extension.eq_ignore_ascii_case(known))
        });
        Site {
            source: source.unwrap_or_default().to_string_lossy().into(),
            line: place.and_then(|place| place.line).unwrap_or(0),
            ..Site::new(Kind::Function, names::readable(symbol, is_fortran))
        }
    }
}
