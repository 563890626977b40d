//! From frames to sites. An address gets a name only from the very file that was recorded, or from
//! what the profile has kept of that.

mod code;
mod cxxfilt;
mod dwarf;
mod image;
mod kept;
mod names;
mod places;
mod scopes;
mod server;
mod table;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::sites::{Named, SiteId, Sites};
use super::{Frame, Kind, Module, Profile, Site};
use code::Code;
use places::Places;

/// A note lists so many files at most.
const MAX_NAMED: usize = 4;
/// Debug symbols are not worth installing for code with less than this share of every metric.
const LEAST_SHARE: f64 = 0.001;

/// Knows every file and address that has come up, so that further ranks cost no lookups.
pub(super) struct Symbols {
    places: Places,
    files: Vec<File>,
    /// By path, build id, and whether the file is newer than the run.
    numbers: HashMap<(String, Option<String>, bool), usize>,
}

struct File {
    path: String,
    /// The error continues a sentence that begins with the path.
    code: Result<Code>,
    known: FxHashMap<u64, Rc<[SiteId]>>,
    /// Whether some name has come from a profile.
    has_kept_names: bool,
}

impl Symbols {
    pub(super) fn new(debug_folders: &[PathBuf]) -> Self {
        Self {
            places: Places::new(debug_folders),
            files: Vec::new(),
            numbers: HashMap::new(),
        }
    }

    /// The sites of each node of a checked profile: a function, then those inlined into it.
    pub(super) fn name(&mut self, profile: &Profile, sites: &mut Sites) -> Vec<Rc<[SiteId]>> {
        let mut files = vec![None; profile.modules.len()];
        let mut added = vec![None; profile.sites.len()];
        let name = |frame: &Frame| {
            let site = match frame {
                Frame::Code(index, address) => {
                    let module = &profile.modules[*index as usize];
                    let open = || self.open(module, profile.started);
                    let file = *files[*index as usize].get_or_insert_with(open);
                    return self.files[file].sites(module, *address, sites);
                }
                Frame::Site(index) => {
                    let index = *index as usize;
                    let add = || sites.add(demangled(profile.sites[index].clone()));
                    return [*added[index].get_or_insert_with(add)].into();
                }
                Frame::Kernel(name) => return [sites.add(named(Kind::Kernel, name, None))].into(),
                Frame::Placeholder(name) => Site::new(Kind::Placeholder, name.clone()),
                Frame::Part(name) => Site::new(Kind::Part, name.clone()),
                Frame::Array(name) => Site::new(Kind::Array, name.clone()),
            };
            [sites.add(site.into())].into()
        };
        let frames = profile.nodes.iter().map(|node| &node.frame);
        frames.map(name).collect()
    }

    fn open(&mut self, module: &Module, started: Option<u64>) -> usize {
        let is_newer = module.is_newer_than(started);
        let key = (module.path.clone(), module.build_id.clone(), is_newer);
        *self.numbers.entry(key).or_insert_with(|| {
            self.files.push(File {
                path: module.path.clone(),
                code: Code::open(module, is_newer, &self.places),
                known: FxHashMap::default(),
                has_kept_names: false,
            });
            self.files.len() - 1
        })
    }

    /// Says why lines or names are missing, given the share of each module's code that has addresses in place of names.
    pub(super) fn notes(&self, unnamed: &BTreeMap<&str, f64>) -> Vec<String> {
        let (mut notes, mut stripped) = (self.places.notes(), Vec::new());
        for file in &self.files {
            let (path, share) = (&file.path, unnamed.get(file.name()));
            match &file.code {
                Ok(code) => {
                    notes.extend(code.note());
                    stripped.extend(share.is_some_and(|&it| it >= LEAST_SHARE).then_some(file));
                }
                Err(problem) if share.is_some() => notes.push(format!(
                    "{path} {problem}, so its functions are shown as FILE+OFFSET"
                )),
                Err(_) if !file.has_kept_names => {}
                Err(problem) => notes.push(format!(
                    "{path} {problem}, so lines and inlined functions are missing; if you have a \
                     copy, name its folder with --debug-dir"
                )),
            }
        }
        // Those with the most sampled addresses are named.
        stripped.sort_by_key(|file: &&File| (Reverse(file.known.len()), file.name()));
        let mut names = Vec::from_iter(
            stripped
                .iter()
                .take(MAX_NAMED)
                .map(|it| it.name().to_owned()),
        );
        names.sort_unstable();
        names.dedup();
        names.extend(
            (stripped.len() > MAX_NAMED)
                .then(|| format!("and {} more", stripped.len() - MAX_NAMED)),
        );
        if !names.is_empty() {
            notes.push(format!(
                "Code without a symbol is shown as FILE+OFFSET; for names, install the debug symbols of {}",
                names.join(", ")
            ));
        }
        notes
    }
}

fn named(kind: Kind, symbol: &str, fortran: Option<names::Fortran>) -> Named {
    Named {
        site: Site::new(kind, names::readable(symbol, fortran)),
        signature: names::signature(symbol),
    }
}

/// A JIT may give its functions the names that a compiler would.
fn demangled(site: Site) -> Named {
    if site.kind != Kind::Function || !site.name.starts_with("_Z") {
        return site.into();
    }
    let Named {
        site: own,
        signature,
    } = named(site.kind, &site.name, None);
    // numba's tags are long, and say how it has compiled the function.
    let site = Site {
        name: own.name.split("[abi:").take(1).collect(),
        ..site
    };
    Named { site, signature }
}

impl File {
    fn name(&self) -> &str {
        // No real one is longer, and each of the file's addresses gets a copy.
        const MAX_BYTES: usize = 255;
        let name = self.path.rsplit('/').next().unwrap_or_default();
        &name[..name.floor_char_boundary(MAX_BYTES)]
    }

    fn sites(&mut self, module: &Module, address: u64, sites: &mut Sites) -> Rc<[SiteId]> {
        if let Some(known) = self.known.get(&address) {
            return known.clone();
        }
        let code = self.code.as_ref().ok();
        let mut found = code.map_or_else(Vec::new, |code| code.functions(address));
        if found.is_empty() {
            let kept = module.function_at(address);
            self.has_kept_names |= kept.is_some();
            let kept = kept.map(|symbol| named(Kind::Function, symbol, None));
            found.push(kept.unwrap_or_else(|| self.unnamed(address).into()));
        }
        let add = |mut named: Named| {
            named.site.module = self.name().into();
            sites.add(named)
        };
        let found: Rc<[SiteId]> = found.into_iter().map(add).collect();
        self.known.insert(address, found.clone());
        found
    }

    fn unnamed(&self, address: u64) -> Site {
        let image = self.code.as_ref().ok().map(|code| &code.image);
        if image.is_some_and(|image| image.is_in_plt(address)) {
            return Site::new(Kind::Function, names::PLT_STUB.into());
        }
        // The samples of a function belong together even if it has no name.
        let start = image.and_then(|image| image.function_start(address));
        let [function, exact] = [start.unwrap_or(address), address]
            .map(|address| format!("{}+{address:#x}", self.name()));
        Site {
            source: start.map(|_| exact).unwrap_or_default(),
            ..Site::new(Kind::Address, function)
        }
    }
}
