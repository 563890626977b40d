//! Which files a folder stands for, which belong with a file, and which is the newest here.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rpapi_highlevel::regions::journal;

use super::Input;

const HIGH_LEVEL_FOLDER: &str = "papi_hl_output";
/// How editors and other tools end the names of their copies.
const BACKUP_ENDINGS: [&str; 7] = ["~", "#", ".bak", ".old", ".orig", ".save", ".swp"];

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

fn is_of_rank(path: &Path) -> bool {
    name_of(path).starts_with(b"rank_")
}

pub(crate) fn is_journal(path: &Path) -> bool {
    path.extension() == Some(journal::EXTENSION.as_ref())
}

/// What a folder holds, by name, but for backups and what is hidden or only just begun. `""` is the working folder.
fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(Path::new(".").join(folder))? {
        let path = folder.join(entry?.file_name());
        let is_backup = BACKUP_ENDINGS
            .iter()
            .any(|end| name_of(&path).ends_with(end.as_bytes()));
        let is_begun = is_journal(&path) && path.metadata().is_ok_and(|it| it.len() == 0);
        if !(name_of(&path).starts_with(b".") || is_backup || is_begun) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// The files of a folder.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = entries(folder)?;
    files.retain(|path| !path.is_dir());
    let inner = folder.join(HIGH_LEVEL_FOLDER);
    if !files.iter().any(|path| is_of_rank(path)) && inner.is_dir() {
        return files_in(&inner);
    }
    ensure!(!files.is_empty(), "the folder holds no files");
    Ok(files)
}

/// The files beside `file` whose names are like its own, as those of the other ranks of its run are.
pub(crate) fn neighbours(file: &Path) -> Vec<PathBuf> {
    let name = name_of(file);
    let mut start = name.split(|byte| b".0123456789".contains(byte));
    let start = start.next().unwrap_or_default();
    let start = start.strip_suffix(b"-").unwrap_or(start);
    let has_like_ending = |path: &Path| {
        let is_number = |ending: &OsStr| ending.to_string_lossy().parse::<u32>().is_ok();
        let ending = |path: &'_ Path| {
            path.extension()
                .filter(|it| !is_number(it))
                .map(OsStr::to_owned)
        };
        ending(path) == ending(file) || is_of_rank(path)
    };
    let mut files = entries(file.parent().unwrap_or(file)).unwrap_or_default();
    files.retain(|it| name_of(it).starts_with(start) && has_like_ending(it) && it.is_file());
    files
}

/// The folders to which earlier runs' reports have been moved from `folder`, newest first.
pub(crate) fn earlier_folders(folder: &Path) -> Vec<PathBuf> {
    let prefix = format!("{HIGH_LEVEL_FOLDER}-");
    let parent = folder
        .parent()
        .filter(|_| folder.ends_with(HIGH_LEVEL_FOLDER));
    let mut folders = parent.and_then(|it| entries(it).ok()).unwrap_or_default();
    folders.retain(|path| name_of(path).starts_with(prefix.as_bytes()) && path.is_dir());
    folders.reverse();
    folders
}

/// The newest measurement that `suits`: a JSON file in the working folder, or a folder there with files of ranks.
pub(crate) fn newest_here(suits: impl Fn(&Input) -> bool) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    for path in entries(Path::new("")).ok()? {
        if path.is_dir() {
            let files = files_in(&path).unwrap_or_default().into_iter();
            candidates.extend(
                files
                    .filter(|it| is_of_rank(it))
                    .map(|file| (file, path.clone())),
            );
        } else if path.extension() == Some("json".as_ref()) || is_journal(&path) {
            candidates.push((path.clone(), path));
        }
    }
    candidates.retain(|(file, _)| file.is_file());
    candidates
        .sort_by_cached_key(|(file, _)| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
    let is_it = |(file, _): &(PathBuf, _)| Input::open(file).is_ok_and(|input| suits(&input));
    candidates.into_iter().find(is_it).map(|(_, path)| path)
}
