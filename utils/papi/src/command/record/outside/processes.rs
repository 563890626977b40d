//! The threads and the code of the processes that are sampled from outside, as the kernel tells of them.

use std::collections::HashMap;
use std::ffi::{CString, OsStr};
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rpapi_highlevel::run::Launch;
use rpapi_perf_event::{News, Record};
use rpapi_shared_memory::record::{Clue, Name, Plan, Tally, Task, Tree};
use rpapi_unwind::{
    Image, Interpreter, Module, Modules, Subject, Tables, ThreadId, identity, without_deletion_mark,
};

use super::super::LIBRARY;
use super::super::mappings::Mapping;

const VDSO: &str = "linux-vdso.so.1";

pub(super) struct Processes<'a> {
    tree: Tree<'a>,
    job: Option<String>,
    all: HashMap<u32, Process>,
    /// By path, inode and time of change.
    files: HashMap<(PathBuf, u64, i64), Option<File>>,
}

#[derive(Clone, Default)]
struct Process {
    modules: Modules,
    name: Option<Name>,
    rank: Option<u32>,
    /// The name of each thread.
    threads: HashMap<u32, Option<Name>>,
    /// Whether its program [needs us](Image::needs_sampling_from_outside). `None` until that is mapped.
    needs_us: Option<bool>,
    /// Whether our library has taken over.
    is_sampled_inside: bool,
    /// The process that started its program.
    first: u32,
    has_loose_code: Arc<AtomicBool>,
}

struct File {
    image: Image,
    tables: Arc<Tables>,
    python: Option<Arc<Interpreter>>,
    name: Name,
}

/// A way to the file of a mapping. One that was deleted, or a memfd, can be reached only through `/proc`.
fn source_of(
    id: u32,
    mapping @ Mapping { code, path, .. }: &Mapping,
) -> Option<(PathBuf, fs::Metadata)> {
    let folder = Path::new("/proc").join(id.to_string());
    let open_files = || {
        folder
            .join("fd")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
    };
    let links = [
        folder.join(format!("map_files/{:x}-{:x}", code.start, code.end)),
        folder.join("exe"),
    ];
    let links = links
        .into_iter()
        .chain(std::iter::once_with(open_files).flatten());
    let is_to_it = |link: &PathBuf| {
        link.read_link()
            .is_ok_and(|it| without_deletion_mark(&it) == mapping.file())
    };
    let mut ways = [path.clone()].into_iter().chain(links.filter(is_to_it));
    // The kernel calls memory without a file `//anon`.
    (path.is_absolute() && path != "//anon").then_some(())?;
    ways.find_map(|way| way.metadata().ok().map(|status| (way, status)))
}

fn vdso() -> Option<Image> {
    let mut file = tempfile::tempfile().ok()?;
    file.write_all(&rpapi_os::objects::vdso().ok()?).ok()?;
    Image::of(file)
}

impl<'a> Processes<'a> {
    pub(super) fn new(tree: Tree<'a>, plan: &Plan) -> Self {
        Self {
            tree,
            job: plan.job.clone(),
            all: HashMap::new(),
            files: HashMap::new(),
        }
    }

    pub(super) fn knows(&self, id: u32) -> bool {
        self.all.contains_key(&id)
    }

    /// Learns of a running process from `/proc`.
    pub(super) fn adopt(&mut self, id: u32, threads: &[u32]) {
        let name = |thread| {
            self.tree.name(
                fs::read(format!("/proc/{id}/task/{thread}/comm"))
                    .ok()?
                    .trim_ascii_end(),
            )
        };
        let process = Process {
            name: name(id),
            rank: self.rank_of(id),
            threads: threads
                .iter()
                .map(|&thread| (thread, name(thread)))
                .collect(),
            needs_us: Some(true),
            first: id,
            ..Process::default()
        };
        self.tree.count(Tally::Processes, 1);
        self.tree.count(Tally::Threads, threads.len() as u64);
        self.all.insert(id, process);
        let maps = fs::read(format!("/proc/{id}/maps")).unwrap_or_default();
        Mapping::all(&maps)
            .iter()
            .for_each(|it| _ = self.map(id, it));
    }

    fn rank_of(&self, id: u32) -> Option<u32> {
        let variables = fs::read(format!("/proc/{id}/environ")).ok()?;
        let variables = String::from_utf8_lossy(&variables);
        let value = |name: &str| {
            variables
                .split('\0')
                .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
        };
        let launch = Launch::detect(|name| value(name).map(String::from))?;
        (self.job != Some(launch.job)).then_some(launch.rank)
    }

    /// Takes any record but a sample or a loss.
    pub(super) fn follow(
        &mut self,
        Record {
            ids: [id, thread],
            news,
            ..
        }: Record,
    ) {
        match news {
            News::Birth([parent, maker]) => {
                let Some(mut process) = self.all.get(&parent).cloned() else {
                    return;
                };
                let name = process.threads.get(&maker).copied().flatten();
                if parent != id {
                    process.threads.clear();
                }
                process.threads.insert(thread, name);
                let is_ours = u64::from(!process.is_sampled_inside);
                self.tree
                    .count(Tally::Processes, is_ours * u64::from(parent != id));
                self.tree.count(Tally::Threads, is_ours);
                self.all.insert(id, process);
            }
            News::Name {
                name,
                is_exec: true,
            } => {
                let (name, rank) = (self.tree.name(name), self.rank_of(id));
                let threads = [(thread, name)].into();
                self.all.insert(
                    id,
                    Process {
                        name,
                        rank,
                        threads,
                        first: id,
                        ..Process::default()
                    },
                );
                self.tree.count(Tally::Processes, 1);
                self.tree.count(Tally::Threads, 1);
            }
            News::Name { name, .. } => {
                let name = self.tree.name(name);
                self.all
                    .get_mut(&id)
                    .map(|process| process.threads.insert(thread, name));
            }
            News::End => {
                let is_last = |process: &mut Process| {
                    process.threads.remove(&thread).is_some() && process.threads.is_empty()
                };
                if self.all.get_mut(&id).is_some_and(is_last) {
                    self.all.remove(&id);
                }
            }
            News::Code {
                start,
                length,
                offset,
                path,
            } => {
                let (code, path) = (start..start + length, OsStr::from_bytes(&path).into());
                self.map(id, &Mapping { code, offset, path });
            }
            News::Sample { .. } | News::Loss(_) => {}
        }
    }

    fn map(&mut self, id: u32, mapping: &Mapping) -> Option<()> {
        let (process, code) = (self.all.get_mut(&id)?, mapping.code.clone());
        process
            .modules
            .remove(|it| it.code.start < code.end && code.start < it.code.end);
        if mapping.is_jit_dump() {
            self.tree
                .leave(Clue::Mappings(id), || mapping.line().into());
        }
        let path = Some(mapping.file())
            .filter(|&it| it != "[vdso]")
            .unwrap_or(VDSO.as_ref());
        process.is_sampled_inside |=
            process.needs_us == Some(false) && path.file_name() == Path::new(LIBRARY).file_name();
        let source = source_of(id, mapping);
        let version = source
            .as_ref()
            .map_or((0, 0), |(_, it)| (it.ino(), it.ctime()));
        let open = || {
            let image = if path == VDSO {
                vdso()
            } else {
                Image::open(&source?.0)
            }?;
            let name = self.tree.name(identity(image.build_id(), path))?;
            image.keep_functions(name, self.tree);
            let may_be_python = process.needs_us.is_none() || Interpreter::is_named(path);
            let python = may_be_python.then(|| Interpreter::in_image(&image, path, self.tree));
            Some(File {
                tables: Arc::new(image.tables()),
                python: python.flatten().map(Arc::new),
                image,
                name,
            })
        };
        let file = self.files.entry((path.into(), version.0, version.1));
        let file = file.or_insert_with(open).as_ref()?;
        (process.needs_us).get_or_insert_with(|| file.image.needs_sampling_from_outside());
        process.modules.insert(Module {
            bias: file
                .image
                .bias(code.start, mapping.offset, code.end - code.start)?,
            code,
            tables: file.tables.clone(),
            name: file.name,
            python: file.python.clone(),
            loader_name: CString::default(),
            build_id: Box::default(),
        });
        Some(())
    }

    /// Whether some process has an interpreter, whose frames are read after the sample.
    pub(super) fn have_python(&self) -> bool {
        (self.all.values()).any(|it| !it.is_sampled_inside && it.modules.python().is_some())
    }

    /// The code and the thread of a sample, unless our library takes those of its process.
    pub(super) fn of_sample(&self, ids: [u32; 2]) -> Option<(&Modules, Subject<'_>, Task)> {
        let process = self.all.get(&ids[0]).filter(|it| !it.is_sampled_inside)?;
        let names = [
            process.name,
            process.threads.get(&ids[1]).copied().flatten(),
        ];
        Some((
            &process.modules,
            Subject {
                tree: self.tree,
                processes: [ids[0], process.first],
                thread: ThreadId::Kernel(ids[1]),
                is_readable: true,
                has_loose_code: &process.has_loose_code,
            },
            Task {
                ids,
                names,
                rank: process.rank,
            },
        ))
    }
}
