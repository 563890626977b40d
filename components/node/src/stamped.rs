//! Cray's files, in which a number is followed by its unit or by a time: `1200 J 5 us`, `7@5.25`.

#![forbid(unsafe_code)]

use std::path::PathBuf;

use rpapi_kit::Result;

use crate::file::{CounterFile, parse};
use crate::rising::Rising;

/// The sum of the numbers in such files.
#[derive(Clone, Debug)]
pub struct Stamped {
    pub(crate) paths: Vec<PathBuf>,
    /// What must come right after each number.
    pub(crate) follower: &'static str,
    pub(crate) is_count: bool,
    /// A file whose number changes whenever the others are brought up to date.
    pub(crate) freshness: Option<PathBuf>,
}

/// The same, open.
pub(crate) struct StampedFiles {
    files: Vec<(CounterFile, Option<Rising>)>,
    follower: &'static str,
}

impl Stamped {
    pub(crate) fn open(&self) -> Result<StampedFiles> {
        let open = |path: &PathBuf| {
            let rising = self.is_count.then(|| Rising::new(path.display()));
            Ok((CounterFile::open(path)?, rising))
        };
        Ok(StampedFiles {
            files: self.paths.iter().map(open).collect::<Result<_>>()?,
            follower: self.follower,
        })
    }
}

impl StampedFiles {
    pub(crate) fn start(&mut self) {
        let checks = self.files.iter_mut().flat_map(|(_, rising)| rising);
        checks.for_each(Rising::start);
    }

    pub(crate) fn read(&mut self) -> Result<u64> {
        let mut total = 0_u64;
        for (file, rising) in &mut self.files {
            let mut buffer = [0; 64];
            let line = file.beginning(&mut buffer)?;
            let digits = line.iter().take_while(|it| it.is_ascii_digit()).count();
            let number = parse(&line[..digits])
                .filter(|_| line[digits..].starts_with(self.follower.as_bytes()))
                .ok_or_else(|| file.no_value())?;
            let number = rising.as_mut().map_or(Ok(number), |it| it.check(number))?;
            total = total.wrapping_add(number);
        }
        Ok(total)
    }
}

/// Repeats `read` if an update came in the middle of it, so that all values are of one moment.
/// After the last attempt they may be of two, but each is right.
pub(crate) fn between_updates(
    freshness: impl Fn() -> Result<u64>,
    mut read: impl FnMut() -> Result<()>,
) -> Result<()> {
    const ATTEMPTS: usize = 3;
    for _ in 0..ATTEMPTS {
        let before = freshness()?;
        read()?;
        if freshness()? == before {
            break;
        }
    }
    Ok(())
}

#[test]
fn a_read_is_repeated_while_updates_come_but_not_for_ever() {
    for (updates, expected) in [(0, 1), (1, 2), (100, 3)] {
        let reads = std::cell::Cell::new(0);
        let read = || {
            reads.set(reads.get() + 1);
            Ok(())
        };
        between_updates(|| Ok(reads.get().min(updates)), read).unwrap();
        assert_eq!(reads.get(), expected);
    }
}
