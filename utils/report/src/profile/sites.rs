//! Gives each function, and each line of one, a number.

use std::collections::HashMap;
use std::ops::Index;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Kind, Site};

/// What the C library runs before `main` or a thread's function, without leading underscores.
const START_UP: [&str; 8] = [
    "start",
    "libc_start_main",
    "libc_start_main_impl",
    "libc_start_call_main",
    "clone",
    "clone3",
    "start_thread",
    "thread_start",
];
/// How the functions begin through which a call reaches CUDA's driver: those of a runtime that is
/// linked statically, and nvcc's stubs.
const CUDA_RUNTIME: [&str; 10] = [
    "cudaLaunchKernel",
    "cudaLaunchCooperativeKernel",
    "cudaGraphLaunch",
    "cudaMemcpy",
    "cudart::",
    "libcudart_static_",
    "__cudart",
    "__cudaLaunchKernel",
    "__device_stub_",
    "__wrapper__device_stub_",
];

pub(super) type SiteId = u32;

/// A site, and what tells it from others of its name: that name with C++'s parameters, or with its file.
pub(super) struct Named {
    pub(super) site: Site,
    pub(super) signature: Option<String>,
}

impl From<Site> for Named {
    fn from(site: Site) -> Self {
        let signature = None;
        Self { site, signature }
    }
}

#[derive(Default)]
pub(super) struct Sites {
    /// Each with the number of its whole function.
    all: Vec<(Rc<Site>, SiteId)>,
    /// With which of its name's overloads it is.
    numbers: HashMap<(Rc<Site>, usize), SiteId>,
    /// The signatures that each name has come with, numbered. A site without one counts as the first.
    overloads: HashMap<Site, IndexSet<String, FxBuildHasher>>,
}

impl Sites {
    pub(super) fn add(&mut self, Named { site, signature }: Named) -> SiteId {
        let overload = signature.map_or(0, |signature| {
            let known = self.overloads.entry(site.without_line()).or_default();
            known.insert_full(signature).0
        });
        self.add_overload(site, overload)
    }

    fn add_overload(&mut self, site: Site, overload: usize) -> SiteId {
        let key = (Rc::new(site), overload);
        if let Some(&known) = self.numbers.get(&key) {
            return known;
        }
        let function = (!key.0.source.is_empty() || key.0.line != 0)
            .then(|| self.add_overload(key.0.without_line(), overload));
        let id = self.all.len() as SiteId;
        self.all.push((key.0.clone(), function.unwrap_or(id)));
        self.numbers.insert(key, id);
        id
    }

    /// Once all are added: the functions of one name get their signatures.
    pub(super) fn tell_overloads_apart(&mut self) {
        for ((site, overload), id) in self.numbers.drain() {
            let known = self.overloads.get(&site.without_line());
            if let Some(signatures) = known.filter(|signatures| signatures.len() > 1) {
                let renamed = Rc::make_mut(&mut self.all[id as usize].0);
                renamed.name.clone_from(&signatures[overload]);
            }
        }
    }

    /// The name with parameters of a function that is shown without, since it has met no overload.
    pub(super) fn signature(&self, site: &Site) -> Option<&String> {
        self.overloads.get(&site.without_line())?.first()
    }

    /// A source file of the site's function, if any is known. A function is added just before its first line.
    pub(super) fn source(&self, site: SiteId) -> &str {
        let function = self.function(site);
        let line = self
            .all
            .get(function as usize + 1)
            .filter(|next| next.1 == function);
        line.map_or("", |line| &line.0.source)
    }

    /// The site without its line.
    pub(super) fn function(&self, site: SiteId) -> SiteId {
        self.all[site as usize].1
    }
}

impl Index<SiteId> for Sites {
    type Output = Site;

    fn index(&self, site: SiteId) -> &Site {
        &self.all[site as usize].0
    }
}

impl Kind {
    /// As in the JSON.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Address => "address",
            Self::Placeholder => "placeholder",
            Self::Kernel => "kernel",
            Self::Array => "array",
            Self::Part => "part",
        }
    }
}

impl Site {
    pub(super) fn new(kind: Kind, name: String) -> Self {
        Self {
            kind,
            name,
            module: String::new(),
            source: String::new(),
            line: 0,
        }
    }

    fn without_line(&self) -> Self {
        Self {
            module: self.module.clone(),
            ..Self::new(self.kind, self.name.clone())
        }
    }

    /// Its name in every output.
    pub(super) fn title(&self) -> String {
        match self.kind {
            Kind::Array => format!("<array {}>", self.name),
            _ if self.name.is_empty() => "<unnamed>".into(),
            _ => self.name.clone(),
        }
    }

    /// The title, and the line if it has one.
    pub(super) fn label(&self) -> String {
        let file = self.source.rsplit('/').next().unwrap_or_default();
        match (file, self.line) {
            ("", _) => self.title(),
            (file, 0) => format!("{} at {file}", self.title()),
            (file, line) => format!("{} at {file}:{line}", self.title()),
        }
    }

    /// Where its code is.
    pub(super) fn home(&self) -> &str {
        match self.kind {
            Kind::Kernel => "GPU",
            _ => &self.module,
        }
    }

    /// Whether it is the C library's way to the program, provided that only such sites are above it.
    pub(super) fn is_start_up(&self) -> bool {
        let libraries = ["libc.so", "libc-2.", "libpthread"];
        let is_in_libc = libraries.iter().any(|name| self.module.starts_with(name));
        match self.kind {
            Kind::Function if is_in_libc => START_UP.contains(&self.name.trim_start_matches('_')),
            // A static program has them in itself.
            Kind::Function => {
                ["_start", "start_thread"].contains(&&*self.name)
                    || self.name.starts_with("__libc_start_")
            }
            Kind::Address => is_in_libc,
            _ => false,
        }
    }

    /// Whether this is a GPU's work, and `caller` only hands it over. A kernel's function on the
    /// host has the kernel's name.
    pub(super) fn is_handed_over_by(&self, caller: &Self) -> bool {
        let is_on_gpu = match self.kind {
            Kind::Placeholder => self.name.starts_with("<cuda "),
            other => other == Kind::Kernel,
        };
        let is_runtime = || CUDA_RUNTIME.iter().any(|it| caller.name.starts_with(it));
        is_on_gpu && caller.kind == Kind::Function && (caller.name == self.name || is_runtime())
    }
}
