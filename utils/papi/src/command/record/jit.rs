//! The names that a JIT gives its code, in `/tmp/perf-PID.map` or in a jitdump file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use linux_perf_data::jitdump::{JitDumpReader, JitDumpRecord, JitDumpRecordType};
use rpapi_os::file::{self, OFlag};
use rpapi_report::profile::{Kind, Module, Site};

use super::mappings::Mapping;

/// What stands where other functions have their file.
const MODULE: &str = "JIT";
/// How the file of each runtime begins, and what has it write its names.
const REMEDIES: [(&[&str], &str); 4] = [
    (
        &["node", "libnode"],
        "run node with --perf-basic-prof --interpreted-frames-native-stack",
    ),
    (
        &["libjvm"],
        "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
    ),
    (&["libjulia"], "set ENABLE_JITPROFILING=1"),
    (&["libcoreclr"], "set DOTNET_PerfMapEnabled=1"),
];

/// Looks for the names of some addresses. Where code has taken the place of other code, the last name counts.
pub(super) struct Search<'a> {
    addresses: &'a BTreeSet<u64>,
    /// A file that is older is that of an earlier process with the same id.
    since: Option<u64>,
    pub(super) found: BTreeMap<u64, Site>,
    pub(super) notes: Vec<String>,
}

/// A line of a perf map: an address, a size and a name.
pub(super) fn entry(line: &str) -> Option<(u64, u64, &str)> {
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(char::is_whitespace)?;
    let (size, name) = rest.trim_start().split_once(char::is_whitespace)?;
    Some((number(start)?, number(size)?, name.trim_start()))
}

/// The note for code that has found no name, in a profile with these files.
pub(super) fn advice(modules: &[Module]) -> String {
    let files = || modules.iter().filter_map(|it| it.path.rsplit('/').next());
    let is_used =
        |starts: &[&str]| files().any(|file| starts.iter().any(|it| file.starts_with(it)));
    let remedy = REMEDIES.into_iter().find(|(starts, _)| is_used(starts));
    let remedy = remedy.map_or(
        "have the JIT compiler write /tmp/perf-PID.map or a jitdump file",
        |it| it.1,
    );
    format!(
        "some samples are in JIT-compiled code that has no names, shown as <unnamed JIT code>; {remedy}"
    )
}

impl<'a> Search<'a> {
    pub(super) fn new(addresses: &'a BTreeSet<u64>, since: Option<u64>) -> Self {
        Self {
            addresses,
            since,
            found: BTreeMap::new(),
            notes: Vec::new(),
        }
    }

    /// Reads the files of a process. Without its `mappings`, as after a kill, a dump is looked for where JITs put it.
    pub(super) fn read(&mut self, process: u32, mappings: &[Mapping]) {
        if let Some(map) = self.open(Path::new(&format!("/tmp/perf-{process}.map")), process) {
            self.read_map(BufReader::new(map));
        }
        let name = format!("jit-{process}.dump");
        let mapped = mappings
            .iter()
            .map(|it| it.path.clone())
            .filter(|it| it.ends_with(&name));
        let usual = [".", "/tmp"].map(|folder| PathBuf::from_iter([folder, &name]));
        let dump = mapped
            .chain(usual)
            .find_map(|path| self.open(&path, process));
        dump.map(|dump| self.read_dump(dump));
    }

    pub(super) fn read_map(&mut self, map: impl BufRead) {
        for line in map.split(b'\n').map_while(Result::ok) {
            entry(&String::from_utf8_lossy(&line)).inspect(|&it| self.add(it, |_| None));
        }
    }

    /// Anyone can write to `/tmp`.
    fn open(&mut self, path: &Path, process: u32) -> Option<File> {
        let file = file::open_without_waiting(path, OFlag::O_RDONLY | OFlag::O_NOFOLLOW).ok()?;
        let status = file.metadata().ok().filter(|it| it.is_file())?;
        let owners =
            ["self".into(), process.to_string()].map(|it| Path::new("/proc").join(it).metadata());
        if !owners
            .iter()
            .flatten()
            .any(|owner| owner.uid() == status.uid())
        {
            let note = format!(
                "{} was not read, because it belongs to another user",
                path.display()
            );
            self.notes.push(note);
            return None;
        }
        // A file's time is that of the last tick.
        let is_recent = self
            .since
            .is_none_or(|since| status.mtime() + 1 >= since.cast_signed());
        is_recent.then_some(file)
    }

    /// It stops at the first record that is damaged or cut short.
    fn read_dump(&mut self, dump: File) -> Option<()> {
        let mut reader = JitDumpReader::new(dump).ok()?;
        let (mut lines, mut names) = (BTreeMap::new(), BTreeMap::new());
        loop {
            let record = reader.next_record().ok()??;
            if record.record_type == JitDumpRecordType::JIT_CODE_DEBUG_INFO {
                // The reader makes room for as many entries as the record claims.
                let count = u64::from_ne_bytes(*record.body.as_slice().get(8..)?.first_chunk()?);
                (count <= record.body.len() as u64).then_some(())?;
            }
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            match record.parse().ok()? {
                JitDumpRecord::CodeDebugInfo(info) => {
                    let entries = info.entries.iter();
                    lines = (entries
                        .map(|it| (it.code_addr, (text(&it.file_path.as_slice()), it.line))))
                    .collect();
                }
                JitDumpRecord::CodeLoad(code) => {
                    let (name, lines) = (
                        text(&code.function_name.as_slice()),
                        std::mem::take(&mut lines),
                    );
                    let line_at = |address| {
                        Some(lines.range(code.code_addr..=address).next_back()?.1.clone())
                    };
                    self.add(
                        (code.code_addr, code.code_bytes.len() as u64, &name),
                        line_at,
                    );
                    names.insert(code.code_index, name);
                }
                JitDumpRecord::CodeMove(code) => {
                    let name = names.get(&code.code_index);
                    name.inspect(|name| {
                        self.add((code.new_code_addr, code.code_size, name), |_| None)
                    });
                }
                _ => {}
            }
        }
    }

    fn add(
        &mut self,
        (start, size, name): (u64, u64, &str),
        line_at: impl Fn(u64) -> Option<(String, u32)>,
    ) {
        for &address in self.addresses.range(start..start.saturating_add(size)) {
            let (source, line) = line_at(address).unwrap_or_default();
            let site = Site {
                kind: Kind::Function,
                name: without_tier(name).into(),
                module: MODULE.into(),
                source,
                line,
            };
            self.found.insert(address, site);
        }
    }
}

/// V8 names a function once for each of its compilers, as in `JS:~solve` and `JS:*solve`.
fn without_tier(name: &str) -> &str {
    let kinds = ["JS:", "LazyCompile:", "Function:", "InterpretedFunction:"];
    let rest = kinds.into_iter().find_map(|kind| name.strip_prefix(kind));
    rest.map_or(name, |it| {
        it.trim_start_matches(['~', '^', '+', '*', '\'', ' '])
    })
}

#[test]
fn lines_are_read_as_each_runtime_writes_them() {
    assert_eq!(
        entry("7f10 2a JS:*f a.js:1\r\n"),
        Some((0x7f10, 42, "JS:*f a.js:1"))
    );
    assert_eq!(
        entry("0x00007f10  0x002a\tint A.f(int)"),
        Some((0x7f10, 42, "int A.f(int)"))
    );
    assert_eq!(entry("7f10 2a"), None);
    assert_eq!(without_tier("JS:*f a.js:1"), without_tier("JS:~f a.js:1"));
}
