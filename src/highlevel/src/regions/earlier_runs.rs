//! Moves the reports of runs that have ended out of a new run's way, since PAPI's script reads every file in
//! the folder as one run's. Nothing is moved while any process still has a journal there.
//!
//! The ranks of a run do this without talking to each other.

#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::ErrorKind::{self, NotADirectory, NotFound, PermissionDenied};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rpapi_os::{clock, file, live_file};

use super::journal;
use super::json::Text;
use crate::run::Run;

/// So many reports are looked at, and so many journals. Each of thousands of ranks may be looking.
const SAMPLE: usize = 64;
/// How much of a file is searched for the name of its run.
const HEAD_BYTES: u64 = 8192;

/// Whose a file is.
#[derive(PartialEq)]
enum Owner {
    /// A process that has not ended, or a relative of the caller.
    InUse,
    /// A rank of a job with the name of the caller's.
    SameJob,
    Earlier,
    /// It has just been moved, or is not yet anybody's.
    Nobody,
}

fn owner(path: &Path, run: &Run) -> Owner {
    let mut head = Vec::new();
    let opened = File::open(path).and_then(|file| {
        (&file)
            .take(HEAD_BYTES)
            .read_to_end(&mut head)
            .map(|_| file)
    });
    let names = |name: &str| {
        let quoted = Text::new(name);
        (head.windows(quoted.as_bytes().len())).any(|it| it == quoted.as_bytes())
    };
    let is_journal = path.extension() == Some(journal::EXTENSION.as_ref());
    match opened {
        Err(error) if error.kind() == NotFound => Owner::Nobody,
        Ok(file) if is_journal && !live_file::is_abandoned(&file) => Owner::InUse,
        Ok(_) if is_journal && head.is_empty() => Owner::Nobody,
        _ if names(&run.origin) => Owner::InUse,
        _ if run.launch.as_ref().is_some_and(|it| names(&it.job)) => Owner::SameJob,
        _ => Owner::Earlier,
    }
}

/// Whether the folder holds only what earlier runs have left. `own_report` is the name of the caller's rank.
fn is_stale(folder: &Path, run: &Run, own_report: &Path) -> io::Result<bool> {
    let (mut journals, mut reports) = (Vec::new(), Vec::new());
    let (mut has_earlier, mut has_same_job) = (false, false);
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let seen: &mut Vec<PathBuf> = match path.extension().and_then(|it| it.to_str()) {
            Some(journal::EXTENSION) => &mut journals,
            Some("json") => &mut reports,
            _ if name.starts_with(b"rank_") => &mut reports,
            _ => continue,
        };
        if seen.len() < SAMPLE && path.is_file() {
            match owner(&path, run) {
                Owner::InUse => return Ok(false),
                Owner::SameJob => has_same_job = true,
                Owner::Earlier => has_earlier = true,
                Owner::Nobody => {}
            }
            seen.push(path);
        }
    }
    // Some jobs have the name of an earlier one. Then the caller's rank has been here already.
    let prefix = format!("{}-", own_report.with_extension("").display());
    let own = journals
        .iter()
        .map(|it| &**it)
        .filter(|it| it.to_string_lossy().starts_with(&prefix));
    let is_repeat = || {
        own.chain([own_report])
            .any(|it| owner(it, run) == Owner::SameJob)
    };
    Ok(if has_same_job {
        is_repeat()
    } else {
        has_earlier
    })
}

/// Renames the folder after the time of its last change, if it is stale.
pub(super) fn set_aside(folder: &Path, run: &Run, own_report: &Path) -> io::Result<()> {
    set_aside_if(folder, || is_stale(folder, run, own_report))
}

/// All ranks try the same names in the same order, and look at the folder again before each. So one that is
/// overtaken finds its name taken, and cannot move the new run's folder.
fn set_aside_if(folder: &Path, is_stale: impl Fn() -> io::Result<bool>) -> io::Result<()> {
    for attempt in 1_u32.. {
        let status = match fs::metadata(folder).and_then(|status| Ok((status, is_stale()?))) {
            Ok((status, true)) => status,
            // A folder that is absent or forbidden is no other run's doing.
            Err(error) if !matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => {
                return Err(error);
            }
            _ => break,
        };
        let mut target = folder.as_os_str().to_owned();
        target.push(format!("-{}", clock::local_timestamp(status.mtime())));
        if attempt > 1 {
            target.push(format!("-{attempt}"));
        }
        // A plain rename replaces no folder that has something in it.
        let moved =
            file::rename_if_free(folder, target.as_ref()).or_else(|error| match error.kind() {
                ErrorKind::AlreadyExists => Err(error),
                _ => fs::rename(folder, &target),
            });
        match moved.as_ref().map_err(io::Error::kind) {
            Err(ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty) => {}
            Err(NotFound) => break,
            _ => return moved,
        }
    }
    Ok(())
}

#[test]
fn a_rank_that_is_overtaken_leaves_the_new_folder_alone() {
    let directory = tempfile::tempdir().unwrap();
    let folder = directory.path().join("out");
    let file = |rank: u32| folder.join(format!("rank_{rank}.json"));
    let run = |rank: u32, job: &str| Run {
        launch: Some(crate::run::Launch {
            rank,
            size: None,
            job: job.into(),
        }),
        origin: format!("{job} {rank}"),
        ..Run::default()
    };
    let report = |rank, job: &str| {
        set_aside(&folder, &run(rank, job), &file(rank)).unwrap();
        fs::create_dir_all(&folder).unwrap();
        fs::write(file(rank), format!("{{\"run\":\"{job}\"}}")).unwrap();
    };
    report(5, "old");
    let overtaken = std::sync::Once::new();
    let slowly = || {
        let stale = is_stale(&folder, &run(0, "new"), &file(0));
        overtaken.call_once(|| report(1, "new"));
        stale
    };
    set_aside_if(&folder, slowly).unwrap();
    assert!(file(1).exists() && !file(5).exists());
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
}
