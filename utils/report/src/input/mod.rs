//! Finds and reads the files that `papi report` is given. An error's text continues the sentence
//! "skipped FILE:".

mod head;
mod high_level;
mod region;

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;

use crate::merge::measurement::Measurement;
use crate::profile::Profile;
use crate::summary::Summary;
use crate::{Report, json, limits};
pub(crate) use head::{Format, Head};

const FIRST_BYTES: u64 = 4096;
const HIGH_LEVEL_FOLDER: &str = "papi_hl_output";

/// A file of a format that we know.
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    pub(crate) head: Head,
    pub(crate) bytes: u64,
    /// When it was last written, in seconds since 1970.
    pub(crate) written: i64,
    /// What a pipe held, since it cannot be read twice.
    content: Option<Vec<u8>>,
}

/// The files of a folder, by name. Hidden ones are unfinished, or no reports.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut has_ranks) = (Vec::new(), false);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && !entry.path().is_dir() {
            has_ranks |= name.as_encoded_bytes().starts_with(b"rank_");
            files.push(entry.path());
        }
    }
    let inner = folder.join(HIGH_LEVEL_FOLDER);
    if !has_ranks && inner.is_dir() {
        return files_in(&inner);
    }
    ensure!(!files.is_empty(), "the folder holds no files");
    files.sort();
    Ok(files)
}

impl Input {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        // What is no report is refused at its first bytes, even if it has no end.
        let mut content = Vec::new();
        (file.by_ref().take(FIRST_BYTES)).read_to_end(&mut content)?;
        match content.trim_ascii_start().first() {
            Some(&first) => ensure!(first == b'{', head::FOREIGN),
            None => ensure!(content.len() as u64 == FIRST_BYTES, "it is empty"),
        }
        let (head, content) = if metadata.is_file() {
            (Head::read(content.chain(file))?, None)
        } else {
            let room = limits::PIECE_BYTES + 1 - content.len() as u64;
            file.take(room).read_to_end(&mut content)?;
            check_size(content.len() as u64, limits::PIECE_BYTES)?;
            (Head::read(&content[..])?, Some(content))
        };
        Ok(Self {
            path: path.into(),
            head,
            bytes: (content.as_ref()).map_or(metadata.len(), |content| content.len() as u64),
            written: metadata.mtime(),
            content,
        })
    }

    /// The number in a name such as `rank_000012.json`.
    pub(crate) fn number_in_name(&self) -> Option<u32> {
        let stem = self.path.file_stem()?.to_str()?;
        stem.strip_prefix("rank_")?.parse().ok()
    }

    fn reader(&self, progress: &ProgressBar) -> io::Result<impl Read> {
        let reader: Box<dyn Read> = match &self.content {
            Some(content) => Box::new(&content[..]),
            None => Box::new(File::open(&self.path)?.take(self.bytes)),
        };
        Ok(progress.wrap_read(reader))
    }

    pub(crate) fn measurement(&self, progress: &ProgressBar) -> Result<Measurement> {
        if self.head.format == Format::HighLevel {
            return high_level::read(self.reader(progress)?);
        }
        self.whole::<Report>(progress)?.to_measurement()
    }

    pub(crate) fn profile(&self, progress: &ProgressBar) -> Result<Profile> {
        self.whole(progress)
    }

    fn whole<T: DeserializeOwned>(&self, progress: &ProgressBar) -> Result<T> {
        check_size(self.bytes, limits::PIECE_BYTES)?;
        let mut text = Vec::with_capacity(self.bytes as usize);
        self.reader(progress)?.read_to_end(&mut text)?;
        serde_json::from_slice(&text).map_err(json::explain)
    }

    pub(crate) fn summary(&self, progress: &ProgressBar) -> Result<Summary> {
        check_size(self.bytes, limits::SUMMARY_BYTES)?;
        let reader = BufReader::new(self.reader(progress)?);
        let summary: Summary = serde_json::from_reader(reader).map_err(json::explain)?;
        summary.check()?;
        Ok(summary)
    }
}

fn check_size(bytes: u64, limit: u64) -> Result<()> {
    let mebibytes = limit >> 20;
    ensure!(
        bytes <= limit,
        "it is larger than the limit of {mebibytes} MiB"
    );
    Ok(())
}
