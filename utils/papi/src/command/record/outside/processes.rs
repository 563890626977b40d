//! The threads and the code of the processes that are sampled from outside, as the kernel tells of them.

use std::collections::HashMap;
use std::ffi::{CString, OsStr};
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rpapi_highlevel::run::Launch;
use rpapi_perf_event::{News, Record};
use rpapi_shared_memory::record::{Name, Plan, Tally, Task, Tree};
use rpapi_unwind::{Image, Module, Modules, Tables, identity};

use super::super::LIBRARY;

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
}

struct File {
    image: Image,
    tables: Arc<Tables>,
    name: Name,
}

/// The start, the length, the offset and the path in a line of `/proc/PID/maps`, if that is for code.
fn code_in(line: &str) -> Option<News> {
    let [range, access, offset, _, _, path] =
        Vec::from_iter(line.splitn(6, ' ')).try_into().ok()?;
    let number = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = range.split_once('-').filter(|_| access.contains('x'))?;
    Some(News::Code {
        start: number(start)?,
        length: number(end)? - number(start)?,
        offset: number(offset)?,
        path: path.trim_start().into(),
    })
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
            ..Process::default()
        };
        self.tree.count(Tally::Processes, 1);
        self.tree.count(Tally::Threads, threads.len() as u64);
        self.all.insert(id, process);
        let maps = fs::read(format!("/proc/{id}/maps")).unwrap_or_default();
        for news in String::from_utf8_lossy(&maps).lines().filter_map(code_in) {
            self.follow(Record {
                time: 0,
                ids: [id; 2],
                news,
            });
        }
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
            } => _ = self.map(id, start..start + length, offset, &path),
            News::Sample { .. } | News::Loss(_) => {}
        }
    }

    fn map(&mut self, id: u32, code: std::ops::Range<u64>, offset: u64, path: &[u8]) -> Option<()> {
        let process = self.all.get_mut(&id)?;
        process
            .modules
            .remove(|it| it.code.start < code.end && code.start < it.code.end);
        let path = Path::new(if path == b"[vdso]" {
            VDSO.as_ref()
        } else {
            OsStr::from_bytes(path)
        });
        process.is_sampled_inside |=
            process.needs_us == Some(false) && path.file_name() == Path::new(LIBRARY).file_name();
        let status = fs::metadata(path).ok().filter(|_| path.is_absolute());
        let version = status.as_ref().map_or((0, 0), |it| (it.ino(), it.ctime()));
        let file = self
            .files
            .entry((path.into(), version.0, version.1))
            .or_insert_with(|| {
                let image = if path == Path::new(VDSO) {
                    vdso()
                } else {
                    status.and_then(|_| Image::open(path))
                }?;
                let name = self.tree.name(identity(image.build_id(), path))?;
                let tables = Arc::new(image.tables());
                Some(File {
                    image,
                    tables,
                    name,
                })
            });
        let File {
            image,
            tables,
            name,
        } = file.as_ref()?;
        process
            .needs_us
            .get_or_insert_with(|| image.needs_sampling_from_outside());
        process.modules.insert(Module {
            bias: image.bias(code.start, offset, code.end - code.start)?,
            code,
            tables: tables.clone(),
            name: *name,
            loader_name: CString::default(),
            build_id: Box::default(),
        });
        Some(())
    }

    /// The code and the thread of a sample, unless our library takes those of its process.
    pub(super) fn of_sample(&self, ids: [u32; 2]) -> Option<(&Modules, Task)> {
        let process = self.all.get(&ids[0]).filter(|it| !it.is_sampled_inside)?;
        let names = [
            process.name,
            process.threads.get(&ids[1]).copied().flatten(),
        ];
        Some((
            &process.modules,
            Task {
                ids,
                names,
                rank: process.rank,
            },
        ))
    }
}
