//! The folder of reports. It holds those of one run, and each is whole.
//!
//! The ranks of a run share it without talking to each other and without file locks, which many
//! cluster file systems lack.

#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rpapi_os::file::{self, OFlag};
use rpapi_os::{Errno, clock};

use super::launcher::Launch;
use super::report;

const NAME: &str = "papi_hl_output";
/// File names have six digits. Larger numbers are for processes that are no rank themselves.
const RANKS: u64 = 1_000_000;
const BUFFER_BYTES: usize = 64 << 10;
/// How much of a report is searched for the name of its run.
const HEAD_BYTES: u64 = 8192;

pub(super) struct Folder {
    path: PathBuf,
    launch: Option<Launch>,
    /// Whether the process was forked from one that reports here too.
    forked: bool,
}

/// Writes a report. It may be called more than once.
pub(super) type Content<'a> = &'a mut dyn FnMut(&mut BufWriter<&mut dyn Write>) -> io::Result<()>;

impl Folder {
    pub(super) fn new(directory: &Path, launch: Option<Launch>, forked: bool) -> Self {
        Self {
            path: directory.join(NAME),
            launch,
            forked,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// At the start of a run, moves the reports of an earlier one out of the way.
    pub(super) fn set_earlier_run_aside(&self) -> io::Result<()> {
        self.set_aside_if(|report| match &self.launch {
            _ if self.forked => false,
            Some(launch) => self.is_foreign(report) || self.file(launch.rank.into()).exists(),
            None => true,
        })
    }

    /// At the end of a run, moves the reports that another has written meanwhile.
    pub(super) fn set_other_run_aside(&self) -> io::Result<()> {
        self.set_aside_if(|report| self.is_foreign(report))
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
        let rank = self.launch.as_ref().map_or(0, |launch| launch.rank);
        let name = format!("papi-rank_{rank:06}-{}.json", unique());
        let path = std::env::temp_dir().join(name);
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
        let rank = self.launch.as_ref().map(|launch| u64::from(launch.rank));
        let first_spare = rank.map_or(0, |rank| (rank + 1) * RANKS);
        let process = u64::from(std::process::id());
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

    /// Whether `report` is of another run. One that has just been moved is not in the way.
    fn is_foreign(&self, report: &Path) -> bool {
        let mut head = Vec::new();
        match File::open(report).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)) {
            Err(error) => error.kind() != ErrorKind::NotFound,
            Ok(_) => !report::is_of_run(&head, self.launch.as_ref()),
        }
    }

    /// Any one report, since they are all of one run; or else a file that may be a
    /// renamed one.
    fn some_report(&self) -> io::Result<Option<PathBuf>> {
        let mut other = None;
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            match entry.file_name().as_encoded_bytes() {
                name if name.starts_with(b"rank_") => return Ok(Some(entry.path())),
                name if name.ends_with(b".json") => other = Some(entry.path()),
                _ => {}
            }
        }
        Ok(other)
    }

    /// Renames the folder after the time of its last change, if `is_stale` says so of a report.
    ///
    /// All ranks try the same names in the same order, and look at the folder again before each.
    /// So one that is overtaken finds its name taken, and cannot move the new run's folder.
    fn set_aside_if(&self, is_stale: impl Fn(&Path) -> bool) -> io::Result<()> {
        for attempt in 1_u32.. {
            let found =
                fs::metadata(&self.path).and_then(|status| Ok((status, self.some_report()?)));
            let status = match found {
                Ok((status, Some(report))) if is_stale(&report) => status,
                // A folder that is absent or forbidden is no other run's doing.
                Err(error)
                    if !matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) =>
                {
                    return Err(error);
                }
                _ => break,
            };
            let mut name = format!("{NAME}-{}", clock::local_timestamp(status.mtime()));
            if attempt > 1 {
                name += &format!("-{attempt}");
            }
            let target = self.path.with_file_name(name);
            // A plain rename replaces no folder that has something in it.
            let moved =
                file::rename_if_free(&self.path, &target).or_else(|error| match error.kind() {
                    ErrorKind::AlreadyExists => Err(error),
                    _ => fs::rename(&self.path, &target),
                });
            match moved.as_ref().map_err(io::Error::kind) {
                Err(ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty) => {}
                Err(ErrorKind::NotFound) => break,
                _ => return moved,
            }
        }
        Ok(())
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

    fn rank_folder(directory: &Path, rank: u32, run: &str) -> Folder {
        let run = run.into();
        Folder::new(directory, Some(Launch { rank, run }), false)
    }

    #[test]
    fn a_report_is_invisible_until_whole_and_replaces_none() {
        let directory = tempfile::tempdir().unwrap();
        let folder = rank_folder(directory.path(), 2, "");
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

    #[test]
    fn a_rank_that_is_overtaken_leaves_the_new_folder_alone() {
        let directory = tempfile::tempdir().unwrap();
        let report = |rank, run: &str| {
            let folder = rank_folder(directory.path(), rank, run);
            folder.set_earlier_run_aside().unwrap();
            let head = format!("{{\n  \"run\":\"{run}\",");
            folder
                .publish(&mut |out| out.write_all(head.as_bytes()))
                .unwrap();
        };
        report(5, "old");
        let (slow, overtaken) = (
            rank_folder(directory.path(), 0, "new"),
            std::sync::Once::new(),
        );
        slow.set_aside_if(|path| {
            let stale = slow.is_foreign(path);
            overtaken.call_once(|| report(1, "new"));
            stale
        })
        .unwrap();
        assert_eq!(names_in(slow.path()), ["rank_000001.json"]);
        assert_eq!(names_in(directory.path()).len(), 2);
    }
}
