//! Finds the processes of a command that must be sampled from outside.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rpapi_os::file;
use rpapi_unwind::Image;

/// Searching takes at most one part in so many of a CPU.
const SHARE: u32 = 1000;
const FIRST_PAUSE: Duration = Duration::from_millis(10);

pub(in crate::command::record) struct Descendants {
    due: Instant,
    /// The answer for each program, by its device and inode.
    programs: HashMap<(u64, u64), bool>,
}

fn is_such(path: &Path) -> bool {
    Image::open(path).is_some_and(|image| image.needs_sampling_from_outside())
}

/// Whether a command's program is one.
pub(in crate::command::record) fn needs_it(program: &OsStr) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&folders).map(|folder| folder.join(program));
    match program.as_encoded_bytes().contains(&b'/') {
        true => is_such(program.as_ref()),
        false => places
            .find(|path| path.is_file())
            .is_some_and(|path| is_such(&path)),
    }
}

pub(super) fn threads_of(process: u32) -> Vec<u32> {
    let names = file::names_in(format!("/proc/{process}/task").as_ref()).unwrap_or_default();
    names.iter().flat_map(|name| name.parse().ok()).collect()
}

fn children_of(process: u32) -> Vec<u32> {
    let list = |thread| fs::read_to_string(format!("/proc/{process}/task/{thread}/children")).ok();
    let lists: String = threads_of(process).into_iter().filter_map(list).collect();
    lists
        .split_whitespace()
        .flat_map(|word| word.parse().ok())
        .collect()
}

impl Descendants {
    pub(in crate::command::record) fn new() -> Self {
        Self {
            due: Instant::now() + FIRST_PAUSE,
            programs: HashMap::new(),
        }
    }

    /// Those among `process` and its descendants, if a search is due, unless they or an ancestor are `followed`.
    pub(in crate::command::record) fn search(
        &mut self,
        process: u32,
        followed: impl Fn(u32) -> bool,
    ) -> Vec<u32> {
        let (now, began) = (Instant::now(), rpapi_os::clock::virtual_ns());
        if now < self.due {
            return Vec::new();
        }
        let (mut pending, mut found) = (vec![process], Vec::new());
        while let Some(process) = pending.pop() {
            let path = format!("/proc/{process}/exe");
            let is_wanted = fs::metadata(&path).is_ok_and(|it| {
                *(self.programs.entry((it.dev(), it.ino())))
                    .or_insert_with(|| is_such(path.as_ref()))
            });
            match followed(process) {
                true => {}
                false if is_wanted => found.push(process),
                false => pending.extend(children_of(process)),
            }
        }
        self.due =
            now + SHARE * Duration::from_nanos((rpapi_os::clock::virtual_ns() - began) as u64);
        found
    }
}
