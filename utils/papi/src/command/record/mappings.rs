//! The lines of `/proc/PID/maps`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rpapi_unwind::without_deletion_mark;

/// Code that is mapped from an offset of a file, or that has a name such as `[vdso]`, or none.
pub(super) struct Mapping {
    pub(super) code: Range<u64>,
    pub(super) offset: u64,
    pub(super) path: PathBuf,
}

impl Mapping {
    /// Those of code in the text of such a file.
    pub(super) fn all(text: &[u8]) -> Vec<Self> {
        (String::from_utf8_lossy(text).lines().filter_map(Self::of)).collect()
    }

    fn of(line: &str) -> Option<Self> {
        let [range, access, offset, _, _, path] =
            Vec::from_iter(line.splitn(6, ' ')).try_into().ok()?;
        let number = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = range.split_once('-').filter(|_| access.contains('x'))?;
        Some(Self {
            code: number(start)?..number(end)?,
            offset: number(offset)?,
            path: path.trim_start().into(),
        })
    }

    /// As a line that [`all`](Self::all) reads.
    pub(super) fn line(&self) -> String {
        let Self { code, offset, path } = self;
        format!(
            "{:x}-{:x} r-xp {offset:x} 0 0 {}\n",
            code.start,
            code.end,
            path.display()
        )
    }

    /// The path that its file has, or had.
    pub(super) fn file(&self) -> &Path {
        without_deletion_mark(&self.path)
    }

    /// A JIT maps its dump as code, to show a profiler where that is.
    pub(super) fn is_jit_dump(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("jit-") && name.ends_with(".dump")
    }
}
