//! The folder of reports and journals. Each report is whole, and replaces none.

#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rpapi_os::file::{self, OFlag};
use rpapi_os::process::trusted_variable;
use rpapi_os::{Errno, clock, live_file};

use super::earlier_runs;
use super::journal::{self, Stored};
use super::report::Machine;
use crate::run::Run;

const NAME: &str = "papi_hl_output";
/// File names have six digits. Larger numbers are for processes that are no rank themselves.
const RANKS: u64 = 1_000_000;
const BUFFER_BYTES: usize = 64 << 10;

/// The folder, as one process uses it.
pub(super) struct Folder {
    path: PathBuf,
    rank: Option<u32>,
    process: u32,
    /// Whether the process was forked from one that reports here too.
    forked: bool,
}

/// Writes a report. It may be called more than once.
pub(super) type Content<'a> = &'a mut dyn FnMut(&mut BufWriter<&mut dyn Write>) -> io::Result<()>;

impl Folder {
    pub(super) fn new(directory: &Path, rank: Option<u32>, forked: bool) -> Self {
        Self {
            path: directory.join(NAME),
            rank,
            process: std::process::id(),
            forked,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// At the start of a run, moves the reports of earlier ones out of the way.
    pub(super) fn set_earlier_runs_aside(&self, run: &Run) -> io::Result<()> {
        match self.forked {
            true => Ok(()),
            false => {
                earlier_runs::set_aside(&self.path, run, &self.file(self.rank.unwrap_or(0).into()))
            }
        }
    }

    /// A name for the process's journal.
    pub(super) fn journal(&self, run: &Run) -> PathBuf {
        let (rank, origin, extension) = (self.rank.unwrap_or(0), &run.origin, journal::EXTENSION);
        (self.path).join(format!("rank_{rank:06}-{origin}-{}.{extension}", unique()))
    }

    /// Replaces the journals that the process's dead relatives have left with reports, which PAPI's script can
    /// read. After a failure a journal stays as it is.
    pub(super) fn adopt_journals(&self, run: &Run, machine: &Machine) {
        let is_of_relative =
            |name: &String| name.contains(&run.origin) && name.ends_with(journal::EXTENSION);
        let names = file::names_in(&self.path).unwrap_or_default();
        for name in names.into_iter().filter(is_of_relative) {
            let _ = self.adopt_journal(&self.path.join(name), run, machine);
        }
    }

    fn adopt_journal(&self, path: &Path, run: &Run, machine: &Machine) -> io::Result<()> {
        let mut file = File::options().read(true).write(true).open(path)?;
        // A new journal is empty until it is locked. An old one may just have been adopted by another.
        if file.metadata()?.len() == 0 || !live_file::adopt(&file) || file.metadata()?.nlink() == 0
        {
            return Ok(());
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let stored = Stored::parse(&bytes)?;
        if stored.heading.run.host != run.host || !super::room::exists_for(4 * bytes.len()) {
            return Ok(());
        }
        let theirs = Self {
            path: self.path.clone(),
            rank: stored.heading.run.rank(),
            process: stored.heading.pid,
            forked: true,
        };
        theirs.publish(&mut |out| stored.write(out, Some(machine)))?;
        fs::remove_file(path)
    }

    /// Makes the folder, and finds out whether it takes files.
    pub(super) fn prepare(&self) -> io::Result<()> {
        fs::create_dir_all(&self.path)?;
        self.unnamed_file().map(drop).or_else(|_| {
            let (path, _) = self.hidden_file(&self.path)?;
            fs::remove_file(path)
        })
    }

    /// Writes a report under a name that no file has, and returns that.
    pub(super) fn publish(&self, content: Content) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.path)?;
        // If the process is killed meanwhile, a file without a name leaves nothing behind.
        if let Ok(file) = self.unnamed_file() {
            fill(&file, content)?;
            if let Ok(path) = self.take_name(|path| file::link(&file, path)) {
                return Ok(path);
            }
        }
        // PAPI's script reads every file in the folder, so one in the making is best kept outside.
        let beside = self.path.parent().unwrap_or(&self.path);
        self.publish_from(beside, content)
            .or_else(|_| self.publish_from(&self.path, content))
    }

    /// Writes a report that this folder would not take to a new file among the temporary ones.
    pub(super) fn rescue(&self, content: Content) -> io::Result<PathBuf> {
        let rank = self.rank.unwrap_or(0);
        let name = format!("papi-rank_{rank:06}-{}.json", unique());
        let path =
            PathBuf::from(trusted_variable("TMPDIR").unwrap_or_else(|| "/tmp".into())).join(name);
        let mut options = File::options();
        let file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        let written = fill(&file, content).and_then(|()| file.sync_data());
        written.inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok(path)
    }

    fn publish_from(&self, place: &Path, content: Content) -> io::Result<PathBuf> {
        let (hidden, file) = self.hidden_file(place)?;
        // A network file system tells of a full disk only when the data is sent.
        let written = fill(&file, content).and_then(|()| file.sync_data());
        let published = written.and_then(|()| {
            self.take_name(|path| {
                fs::hard_link(&hidden, path).or_else(|error| match error.kind() {
                    ErrorKind::AlreadyExists => Err(error),
                    _ => file::rename_if_free(&hidden, path),
                })
            })
        });
        drop(file);
        // It is gone already if it was renamed.
        let _ = fs::remove_file(hidden);
        published
    }

    fn file(&self, number: u64) -> PathBuf {
        self.path.join(format!("rank_{number:06}.json"))
    }

    /// Offers names to `claim` until one is free. PAPI's script takes the number for the rank and
    /// keeps one file of each, so a rank's children get numbers that no rank has.
    fn take_name(&self, claim: impl Fn(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
        let rank = self.rank.map(u64::from);
        let first_spare = rank.map_or(0, |rank| (rank + 1) * RANKS);
        let process = u64::from(self.process);
        let spares = (0..RANKS).map(|step| first_spare + (process + step) % RANKS);
        for number in rank.filter(|_| !self.forked).into_iter().chain(spares) {
            let path = self.file(number);
            match claim(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                outcome => return outcome.map(|()| path),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    fn unnamed_file(&self) -> io::Result<File> {
        let mut options = File::options();
        options.write(true).custom_flags(OFlag::O_TMPFILE.bits());
        options.open(&self.path)
    }

    fn hidden_file(&self, place: &Path) -> io::Result<(PathBuf, File)> {
        let path = place.join(format!(".{NAME}-{}.part", unique()));
        File::create_new(&path).map(|file| (path, file))
    }
}

/// A part of a file's name that no other process is likely to choose.
fn unique() -> String {
    format!("{}-{}", std::process::id(), clock::real_ns())
}

fn fill(file: &File, content: Content) -> io::Result<()> {
    let room = rpapi_os::process::file_size_limit();
    write_buffered(&mut Limited { file, room }, content)
}

pub(super) fn write_buffered(sink: &mut dyn Write, content: Content) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, sink);
    content(&mut buffered)?;
    buffered.flush()
}

/// A file that fails at the process's limit of size, where the kernel would end the process.
struct Limited<'a> {
    file: &'a File,
    room: u64,
}

impl Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() as u64 > self.room {
            return Err(Errno::EFBIG.into());
        }
        let written = self.file.write(bytes)?;
        self.room -= written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_in(path: &Path) -> Vec<String> {
        let entries = fs::read_dir(path).unwrap().flatten();
        let mut names: Vec<_> = entries
            .flat_map(|entry| entry.file_name().into_string())
            .collect();
        names.sort();
        names
    }

    #[test]
    fn a_report_is_invisible_until_whole_and_replaces_none() {
        let directory = tempfile::tempdir().unwrap();
        let folder = Folder::new(directory.path(), Some(2), false);
        folder.prepare().unwrap();
        for earlier in 0..2 {
            let publish = |content: Content| match earlier {
                0 => folder.publish(content),
                _ => folder.publish_from(directory.path(), content),
            };
            assert!(publish(&mut |_| Err(ErrorKind::StorageFull.into())).is_err());
            let path = publish(&mut |out| {
                write!(out, "{earlier}").and_then(|()| out.flush())?;
                assert_eq!(names_in(folder.path()).len(), earlier);
                Ok(())
            });
            assert_eq!(
                fs::read_to_string(path.unwrap()).unwrap(),
                earlier.to_string()
            );
            assert_eq!(names_in(directory.path()), [NAME]);
        }
        assert_eq!(fs::read_to_string(folder.file(2)).unwrap(), "0");
    }
}
