//! A function's source, with the share of each line.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use anyhow::{Result, bail, ensure};

use super::merge::Merged;
use super::tree::Cost;
use super::{Kind, Site};
use crate::render::{self, Align, Cell, Style, Table};

/// So many lines are shown around each that has a value.
pub(super) const CONTEXT: u32 = 3;
pub(super) const MAX_COLUMNS: usize = 200;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_SUGGESTIONS: usize = 5;

/// The costs of a function's lines, by file.
pub(crate) struct Listing<'a> {
    merged: &'a Merged,
    metric: usize,
    name: &'a str,
    files: BTreeMap<&'a str, BTreeMap<u32, Cost>>,
}

/// The lines of a source file, whose path comes from a profile; and whether it has changed since the run `started`.
/// A file that is not there is no error, but one that may be readable at another time is.
pub(super) fn read(path: &str, started: Option<u64>) -> io::Result<Option<(Vec<String>, bool)>> {
    use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound, PermissionDenied};
    let found = std::fs::metadata(path).and_then(|status| {
        let is_readable = status.is_file() && status.len() <= MAX_FILE_BYTES;
        is_readable
            .then(|| Ok((std::fs::read(path)?, status)))
            .transpose()
    });
    let (bytes, status) = match found {
        Ok(Some((bytes, status))) if !bytes.contains(&0) => (bytes, status),
        Err(error)
            if ![
                NotFound,
                PermissionDenied,
                NotADirectory,
                InvalidFilename,
                InvalidInput,
            ]
            .contains(&error.kind()) =>
        {
            return Err(io::Error::other(format!(
                "cannot read {}: {error}",
                render::printable(path)
            )));
        }
        _ => return Ok(None),
    };
    let text = String::from_utf8_lossy(&bytes);
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|line| line.replace('\t', "    "));
    let is_newer = started.is_some_and(|started| status.mtime() > started.cast_signed());
    Ok(Some((lines.collect(), is_newer)))
}

/// What a reader must know of a file that [`read`] has given.
pub(super) fn doubt(file: Option<&(Vec<String>, bool)>) -> Option<&'static str> {
    match file {
        None => Some("The file cannot be read here, so only its line numbers are shown"),
        Some((_, is_newer)) => {
            is_newer.then_some("The file has changed since the run, so its lines may have moved")
        }
    }
}

impl Merged {
    /// That of the function with this name, or else of the only one whose name holds it.
    pub(crate) fn listing(&self, wanted: &str, metric: usize) -> Result<Listing<'_>> {
        let costs = self.detailed().costs(metric).into_iter();
        let costs = Vec::from_iter(costs.map(|(site, cost)| (&self.sites[site], cost)));
        let names = costs
            .iter()
            .filter(|(site, _)| site.kind == Kind::Function)
            .map(|(site, _)| &*site.name);
        let names = BTreeSet::from_iter(names.filter(|name| name.contains(wanted)));
        let name = match (names.get(wanted), names.first()) {
            (Some(name), _) => *name,
            (_, Some(name)) if names.len() == 1 => *name,
            (_, None) => {
                bail!("no function with samples is called {wanted:?}; --view flat lists them")
            }
            _ => {
                let some = names
                    .iter()
                    .take(MAX_SUGGESTIONS)
                    .map(|it| render::printable(it));
                bail!(
                    "{} functions match {wanted:?}; name one, such as {}",
                    names.len(),
                    Vec::from_iter(some).join(" or ")
                )
            }
        };
        let mut files = BTreeMap::<_, BTreeMap<_, Cost>>::new();
        for (Site { source, line, .. }, cost) in costs
            .into_iter()
            .filter(|(it, _)| it.name == name && it.line != 0)
        {
            let known = files
                .entry(&**source)
                .or_default()
                .entry(*line)
                .or_default();
            (known.own, known.total) = (known.own + cost.own, known.total + cost.total);
        }
        ensure!(
            !files.is_empty(),
            "{} has no line information; compile it with -g, or give its debug file with --debug-dir",
            render::printable(name)
        );
        Ok(Listing {
            merged: self,
            metric,
            name,
            files,
        })
    }
}

impl Listing<'_> {
    pub(crate) fn write_text(&self, out: &mut dyn Write, style: Style) -> io::Result<()> {
        let (heading, sum) = (&self.merged.heading, self.merged.columns[self.metric].sum);
        let share = |value: u64| {
            Cell::from(if value == 0 {
                String::new()
            } else {
                render::percent(value as f64 / sum as f64)
            })
        };
        for (path, costs) in &self.files {
            let title = format!(
                "{} in {path}: shares of {}",
                self.name, heading.metrics[self.metric].name
            );
            writeln!(out, "{}", style.strong(&title))?;
            let source = read(path, heading.started)?;
            let lines = source.as_ref().map_or(&[][..], |it| &it.0);
            let around =
                |&line: &u32| line.saturating_sub(CONTEXT).max(1)..=line.saturating_add(CONTEXT);
            let shown = costs
                .keys()
                .flat_map(around)
                .filter(|&line| line as usize <= lines.len());
            let mut table = Table::new([Align::Right, Align::Right, Align::Right, Align::Left]);
            table.row(["self", "total", "line", ""].map(Cell::strong));
            let mut last = None;
            for line in BTreeSet::from_iter(shown.chain(costs.keys().copied())) {
                if last.replace(line).is_some_and(|last| last + 1 != line) && source.is_some() {
                    table.row(["", "", "…"].map(Cell::from));
                }
                let (cost, text) = (
                    costs.get(&line).copied().unwrap_or_default(),
                    lines.get(line as usize - 1),
                );
                let text = text.map_or(String::new(), |it| render::shortened(it, MAX_COLUMNS));
                table.row([
                    share(cost.own),
                    share(cost.total),
                    line.to_string().into(),
                    text.into(),
                ]);
            }
            table.write(out, style)?;
            let doubt = doubt(source.as_ref()).map(String::from);
            render::write_notes(out, style, doubt.as_slice())?;
            writeln!(out)?;
        }
        Ok(())
    }
}
