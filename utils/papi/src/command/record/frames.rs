//! From the frames of the shared tree to those of a profile.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rpapi_report::profile::{Frame, Function, Kind, Module, Profile, Site};
use rpapi_shared_memory::record::{self as shared, Clue, Label, LooseCode, Name, Tree};
use rpapi_unwind::{Image, identity};

use super::jit;
use super::mappings::Mapping;

/// Code that lies in no file, and that nothing names.
pub(super) const UNNAMED: &str = "<unnamed JIT code>";

pub(super) struct Frames<'a> {
    tree: Tree<'a>,
    pub(super) profile: &'a mut Profile,
    modules: HashMap<Name, u32>,
    sites: HashMap<Site, u32>,
    /// What each address that lay in no module has turned out to be.
    loose: HashMap<(Name, u64), Frame>,
}

impl<'a> Frames<'a> {
    /// `all` are those that will be asked for.
    pub(super) fn new(
        tree: Tree<'a>,
        profile: &'a mut Profile,
        all: impl Iterator<Item = shared::Frame>,
    ) -> Self {
        let mut frames = Self {
            tree,
            profile,
            modules: HashMap::new(),
            sites: HashMap::new(),
            loose: HashMap::new(),
        };
        let (mut parts, mut processes) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
        for frame in all {
            if let shared::Frame::Code { module, address } = frame
                && let Some(part) = parts
                    .entry(module)
                    .or_insert_with(|| LooseCode::named(&tree.text(module)?))
            {
                let place = (module, address, part.start.wrapping_add(address));
                processes.entry(part.processes).or_default().push(place);
            }
        }
        (processes.into_iter()).for_each(|(ids, places)| frames.name_loose_code(ids, &places));
        frames
    }

    /// Each of `places` has a frame's module and address, and its address in memory.
    fn name_loose_code(&mut self, [own, first]: [u32; 2], places: &[(Name, u64, u64)]) {
        let mappings = |id| Mapping::all(&self.tree.clue(Clue::Mappings(id)).unwrap_or_default());
        let mappings = Vec::from_iter([own, first].into_iter().flat_map(mappings));
        let addresses: BTreeSet<_> = places.iter().map(|place| place.2).collect();
        let since = self
            .profile
            .started
            .filter(|_| self.profile.attached.is_empty());
        let mut search = jit::Search::new(&addresses, since);
        // A forked child has its parent's code too.
        for process in [first].into_iter().filter(|&it| it != own).chain([own]) {
            search.read_map(&*self.tree.clue(Clue::Compiled(process)).unwrap_or_default());
            search.read(process, &mappings);
        }
        self.profile.notes.append(&mut search.notes);
        let mut files = HashMap::new();
        for &(module, offset, address) in places {
            let named = search
                .found
                .get(&address)
                .map(|site| self.site(site.clone()));
            let frame = named.or_else(|| {
                let mapping = mappings.iter().find(|it| it.code.contains(&address))?;
                let (module, bias) = (*files
                    .entry(mapping.code.start)
                    .or_insert_with(|| self.file(mapping)))?;
                Some(Frame::Code(module, address.wrapping_sub(bias)))
            });
            let frame = frame.unwrap_or_else(|| Frame::Placeholder(UNNAMED.into()));
            self.loose.insert((module, offset), frame);
        }
    }

    /// The module and the bias of a library that the process did not know of, as one from `dlmopen`.
    fn file(&mut self, mapping @ Mapping { code, offset, .. }: &Mapping) -> Option<(u32, u64)> {
        let image = Image::open(Some(&mapping.path).filter(|it| it.is_absolute())?)?;
        let bias = image.bias(code.start, *offset, code.end.checked_sub(code.start)?)?;
        let name = self.tree.name(identity(image.build_id(), &mapping.path))?;
        Some((self.module(name)?, bias))
    }

    /// `None` if the memory was damaged.
    pub(super) fn of(&mut self, frame: shared::Frame) -> Option<Frame> {
        Some(match frame {
            shared::Frame::Code { module, address } => match self.loose.get(&(module, address)) {
                Some(frame) => frame.clone(),
                None => Frame::Code(self.module(module)?, address),
            },
            shared::Frame::Named(Label::Placeholder, name) => Frame::Placeholder(self.text(name)?),
            shared::Frame::Named(Label::Kernel, name) => Frame::Kernel(self.text(name)?),
            shared::Frame::Named(Label::Array, name) => Frame::Array(self.text(name)?),
            shared::Frame::Named(Label::Python, name) => self.site(python(&self.text(name)?)?),
        })
    }

    fn site(&mut self, site: Site) -> Frame {
        let sites = &mut self.profile.sites;
        Frame::Site(*self.sites.entry(site).or_insert_with_key(|site| {
            sites.push(site.clone());
            sites.len() as u32 - 1
        }))
    }

    fn module(&mut self, name: Name) -> Option<u32> {
        if !self.modules.contains_key(&name) {
            let identity = self.text(name)?;
            let (build_id, path) = identity.split_once(' ')?;
            let kept = self.tree.clue(Clue::Functions(name)).unwrap_or_default();
            let function = |(start, size, name): (u64, u64, &str)| {
                Some(Function(
                    start,
                    start.checked_add(size.checked_sub(1)?)?,
                    name.into(),
                ))
            };
            let kept = String::from_utf8_lossy(&kept);
            self.modules.insert(name, self.profile.modules.len() as u32);
            self.profile.modules.push(Module {
                functions: kept
                    .lines()
                    .filter_map(jit::entry)
                    .filter_map(function)
                    .collect(),
                path: path.into(),
                build_id: (!build_id.is_empty()).then(|| build_id.into()),
            });
        }
        self.modules.get(&name).copied()
    }

    fn text(&self, name: Name) -> Option<String> {
        Some(String::from_utf8_lossy(&self.tree.text(name)?).into())
    }
}

/// A Python function's module is its file, with the packages that hold it.
fn python(text: &str) -> Option<Site> {
    let [line, name, source] = Vec::from_iter(text.splitn(3, '\0')).try_into().ok()?;
    let in_packages = source.rsplit_once("-packages/").map(|it| it.1);
    let in_library = || Some(source.rsplit_once("/lib/python")?.1.split_once('/')?.1);
    let by_itself = || {
        let depth = if source.ends_with("/__init__.py") {
            1
        } else {
            0
        };
        source
            .rmatch_indices('/')
            .nth(depth)
            .map_or(source, |(at, _)| &source[at + 1..])
    };
    Some(Site {
        kind: Kind::Function,
        name: name.into(),
        module: in_packages
            .or_else(in_library)
            .unwrap_or_else(by_itself)
            .into(),
        source: source.into(),
        line: line.parse().ok()?,
    })
}

#[test]
fn a_python_file_is_known_by_its_place_in_its_package() {
    for (source, module) in [
        (
            "/v/lib/python3.12/site-packages/numpy/linalg/_linalg.py",
            "numpy/linalg/_linalg.py",
        ),
        ("/usr/lib/python3.11/json/decoder.py", "json/decoder.py"),
        ("/home/me/solver/__init__.py", "solver/__init__.py"),
        ("/home/me/run.py", "run.py"),
        ("<string>", "<string>"),
    ] {
        assert_eq!(python(&format!("7\0f\0{source}")).unwrap().module, module);
    }
}
