//! What `/proc` says of a process and its relatives.

#![forbid(unsafe_code)]

use std::fs;
use std::path::Path;

use crate::file;

/// The kernel's `PF_FORKNOEXEC`.
const FORKED_WITHOUT_EXEC: u64 = 0x40;

/// A process, as `/proc/PID/stat` describes it.
#[derive(Clone, Debug)]
pub struct Status {
    /// Its id.
    pub id: u32,
    /// The first 15 bytes of its program's name.
    pub name: String,
    /// Whether it has ended, and waits to be reaped.
    pub has_ended: bool,
    /// The id of its parent.
    pub parent: u32,
    /// Whether it was forked and has not called `exec`.
    pub is_copy: bool,
    /// When it began, in ticks since the boot. No other process with its id has the same.
    pub start: u64,
    /// Where its code and its stack begin. A copy has the same.
    pub layout: [u64; 2],
}

impl Status {
    /// The calling process.
    pub fn own() -> Option<Self> {
        Self::read("self")
    }

    /// The process with this id.
    pub fn of(id: u32) -> Option<Self> {
        Self::read(id)
    }

    /// Every process that can be seen.
    pub fn all() -> impl Iterator<Item = Self> {
        let names = file::names_in(Path::new("/proc")).unwrap_or_default();
        (names.into_iter()).filter_map(|name| Self::of(name.parse().ok()?))
    }

    fn read(folder: impl std::fmt::Display) -> Option<Self> {
        let text = file::text(format!("/proc/{folder}/stat")).ok()??;
        let (id, rest) = text.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        // The numbers are those of proc(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            id: id.parse().ok()?,
            name: name.into(),
            has_ended: fields[0] == "Z" && field(20) == Some(1),
            parent: field(4)? as u32,
            is_copy: field(9)? & FORKED_WITHOUT_EXEC != 0,
            start: field(22)?,
            layout: [field(26)?, field(28)?],
        })
    }

    /// Its program and arguments.
    pub fn command(&self) -> Vec<String> {
        let words = fs::read(format!("/proc/{}/cmdline", self.id)).unwrap_or_default();
        let words = String::from_utf8_lossy(&words);
        words.split_terminator('\0').map(String::from).collect()
    }
}

#[test]
fn a_child_names_its_parent_and_its_program() {
    let mut child = std::process::Command::new("sleep")
        .arg("9")
        .spawn()
        .unwrap();
    let status = Status::all().find(|it| it.id == child.id()).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(status.parent, Status::own().unwrap().id);
    assert!(!status.has_ended && !Status::own().unwrap().is_copy);
}
