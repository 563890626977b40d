//! Turns a journal into the report that its process would have written with `PAPI_HL_AGGREGATE`.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::Meaning;
use rpapi_os::sync::AtomicI64;
use rustc_hash::FxHashMap;

use super::{VERSION, WORD};
use crate::regions::columns::FIRST_EVENT;
use crate::regions::entry::{Entry, Kind, LINE, state};
use crate::regions::paths::TOP;
use crate::regions::record::Record;
use crate::regions::report::{Ending, Heading, Machine, PathView, Report, ThreadView};

/// A copy of a journal.
pub(in crate::regions) struct Stored {
    pub(in crate::regions) heading: Heading,
    words: Vec<AtomicI64>,
}

/// The report, as JSON. An error's text says what is wrong with the journal.
pub fn to_report(journal: &[u8]) -> io::Result<Vec<u8>> {
    let mut report = Vec::new();
    Stored::parse(journal)?.write(&mut report, None)?;
    Ok(report)
}

impl Stored {
    pub(in crate::regions) fn parse(bytes: &[u8]) -> io::Result<Self> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |error| io::Error::other(format!("it is damaged: {error}"));
        let end = bytes.iter().position(|&byte| byte == b'\n');
        let line = &bytes[..end.ok_or(io::Error::other("it is truncated"))?];
        let Versioned { version } = serde_json::from_slice(line).map_err(damaged)?;
        if version > VERSION {
            return Err(io::Error::other(format!(
                "its format has version {version}, and this papi reads up to {VERSION}; use a newer one"
            )));
        }
        let heading: Heading = serde_json::from_slice(line).map_err(damaged)?;
        let mut words = Vec::new();
        words.try_reserve_exact(bytes.len() / WORD)?;
        let chunks = bytes.as_chunks().0.iter();
        words.extend(chunks.map(|word| AtomicI64::new(i64::from_le_bytes(*word))));
        Ok(Self { heading, words })
    }

    /// Whatever else is in the file is the heading, room that was not used, or the start of an entry.
    fn entries(&self) -> Vec<Entry<'_>> {
        let (mut entries, mut position) = (Vec::new(), 0);
        while position < self.words.len() {
            let entry = Entry::at(&self.words, position);
            position += entry.as_ref().map_or(LINE, Entry::size);
            entries.extend(entry);
        }
        entries
    }

    pub(in crate::regions) fn write(
        &self,
        out: impl Write,
        machine: Option<&Machine>,
    ) -> io::Result<()> {
        let (entries, columns) = (self.entries(), &self.heading.columns);
        // The file grows by whole pages.
        let mut is_whole = (self.words.len() * WORD).is_multiple_of(4096);
        let mut threads: Vec<ThreadView> = Vec::new();
        // The thread of each entry, and the number of its path.
        let mut places = FxHashMap::default();
        for entry in &entries {
            let live = |index: usize| entry.live.get(index).map_or(0, |word| word.load(Relaxed));
            match entry.kind {
                Kind::Process => {
                    let meanings = (0..).map(|place| state::meaning(live(place)));
                    for (column, meaning) in columns.iter().zip(meanings) {
                        if meaning != Meaning::Pending {
                            column.meaning.get_or_init(|| meaning);
                        }
                    }
                    is_whole &= live(columns.len()) == 0;
                }
                Kind::Thread => {
                    places.insert(i64::from(entry.number), (threads.len(), TOP));
                    threads.push(ThreadView {
                        count: live(0).saturating_add(1),
                        ..ThreadView::default()
                    });
                }
                _ => {
                    let [thread, parent] = entry.numbers;
                    let above = places.get(if parent == 0 { &thread } else { &parent });
                    let record = Record::at(entry.live, FIRST_EVENT + columns.len());
                    let Some((&(thread, parent), record)) = above.zip(record) else {
                        is_whole = false;
                        continue;
                    };
                    let (name, paths) = (&entry.text[..], &mut threads[thread].paths);
                    places.insert(i64::from(entry.number), (thread, paths.len() as u32));
                    paths.push(PathView {
                        name,
                        parent,
                        record,
                    });
                }
            }
        }
        let report = Report {
            heading: &self.heading,
            machine,
            ending: Ending::Other { is_whole },
            is_aggregated: true,
        };
        report.write(out, threads.into_iter().map(Ok)).map(drop)
    }
}
