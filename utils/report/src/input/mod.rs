//! Finds and reads the files that `papi report` is given. An error's text continues the sentence
//! "skipped FILE:".

pub(crate) mod find;
mod head;
mod high_level;
mod papi_6;
mod region;

use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use rpapi_highlevel::regions::journal;
use serde::de::DeserializeOwned;

use crate::merge::measurement::Measurement;
use crate::profile::Profile;
use crate::summary::Summary;
use crate::{Report, json, limits};
pub(crate) use head::{Format, Head};

const FIRST_BYTES: u64 = 4096;

/// A file of a format that we know.
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    pub(crate) head: Head,
    pub(crate) bytes: u64,
    /// When it was last written, in microseconds since 1970.
    pub(crate) written: i64,
    source: Source,
}

enum Source {
    File,
    Journal,
    /// What a pipe held, since it cannot be read twice.
    Copy(Vec<u8>),
}

/// The text without a byte-order mark, and as UTF-8 if that says UTF-16. Other bytes stay as they are.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.utf8_passthru(true).strip_bom(true).build(bytes)
}

fn report_of_journal(path: &Path) -> io::Result<Vec<u8>> {
    let limit = journal::MAX_BYTES as u64;
    check_size(fs::metadata(path)?.len(), limit).map_err(io::Error::other)?;
    journal::to_report(&fs::read(path)?)
}

impl Input {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let (metadata, mut file) = (file.metadata()?, decoded(file));
        // What is no report is refused at its first bytes, even if it has no end.
        let mut content = Vec::new();
        (file.by_ref().take(FIRST_BYTES)).read_to_end(&mut content)?;
        match content.trim_ascii_start().first() {
            Some(&first) => ensure!(first == b'{', head::FOREIGN),
            None => ensure!(content.len() as u64 == FIRST_BYTES, "it is empty"),
        }
        let is_journal = content.starts_with(journal::START.as_bytes());
        let (head, source) = if !metadata.is_file() {
            let room = limits::PIECE_BYTES + 1 - content.len() as u64;
            file.take(room).read_to_end(&mut content)?;
            check_size(content.len() as u64, limits::PIECE_BYTES)?;
            if is_journal {
                content = journal::to_report(&content)?;
            }
            (Head::read(&content[..])?, Source::Copy(content))
        } else if is_journal {
            let head = Head::read(&report_of_journal(path)?[..])?;
            let has_ended = false;
            (Head { has_ended, ..head }, Source::Journal)
        } else {
            (Head::read(content.chain(file))?, Source::File)
        };
        Ok(Self {
            path: path.into(),
            head,
            bytes: match &source {
                Source::Copy(content) => content.len() as u64,
                _ => metadata.len(),
            },
            written: metadata.mtime().saturating_mul(1_000_000) + metadata.mtime_nsec() / 1000,
            source,
        })
    }

    /// When its measurement began, as nearly as is known, in microseconds since 1970.
    pub(crate) fn began(&self) -> i64 {
        self.head.started.unwrap_or(self.written)
    }

    /// The number in a name such as `rank_000012.json`.
    pub(crate) fn number_in_name(&self) -> Option<u32> {
        let stem = self.path.file_stem()?.to_str()?;
        stem.strip_prefix("rank_")?.parse().ok()
    }

    fn reader(&self, progress: &ProgressBar) -> io::Result<impl Read> {
        let reader: Box<dyn Read> = match &self.source {
            Source::Copy(content) => Box::new(&content[..]),
            Source::Journal => Box::new(Cursor::new(report_of_journal(&self.path)?)),
            Source::File => Box::new(decoded(File::open(&self.path)?.take(self.bytes))),
        };
        Ok(progress.wrap_read(reader))
    }

    pub(crate) fn measurement(&self, progress: &ProgressBar) -> Result<Measurement> {
        if self.head.format != Format::HighLevel {
            return self.whole::<Report>(progress)?.to_measurement();
        }
        let mut file = match high_level::read(|| self.reader(progress))? {
            Some(file) => file,
            None => papi_6::read(&self.text(progress)?)?,
        };
        high_level::add_metrics(&mut file);
        Ok(file)
    }

    pub(crate) fn profile(&self, progress: &ProgressBar) -> Result<Profile> {
        self.whole(progress)
    }

    fn whole<T: DeserializeOwned>(&self, progress: &ProgressBar) -> Result<T> {
        serde_json::from_slice(&self.text(progress)?).map_err(json::explain)
    }

    fn text(&self, progress: &ProgressBar) -> Result<Vec<u8>> {
        check_size(self.bytes, limits::PIECE_BYTES)?;
        let mut text = Vec::with_capacity(self.bytes as usize);
        self.reader(progress)?.read_to_end(&mut text)?;
        Ok(text)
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
