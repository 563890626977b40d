//! Reads the files in `xtask/pages`, from which both the manual pages and the declarations in `papi.h`
//! are made.
//!
//! A file holds several pages. Each begins with `# NAME - summary`. The lines that follow, up to the
//! first `## HEADING`, are C declarations with their comments, as `papi.h` has them. The section
//! `FORTRAN` becomes part of the synopsis, and the others are written in [`markup`](crate::markup).

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::in_repository;

pub(crate) struct Page {
    pub(crate) name: String,
    pub(crate) summary: String,
    pub(crate) declarations: String,
    /// Each heading, with its text.
    pub(crate) sections: Vec<(String, String)>,
}

impl Page {
    fn parse(text: &str) -> Self {
        let mut parts = text.split("\n## ").map(|part| {
            let (heading, body) = part.split_once('\n').unwrap_or((part, ""));
            (heading.to_owned(), body.trim_matches('\n').to_owned())
        });
        let (title, declarations) = parts.next().unwrap_or_default();
        let (name, summary) = title.split_once(" - ").unwrap_or((&title, ""));
        Self {
            name: name.to_owned(),
            summary: summary.to_owned(),
            declarations: declarations + "\n",
            sections: parts.collect(),
        }
    }

    /// The lines of the declarations, without the comments.
    pub(crate) fn prototypes(&self) -> impl Iterator<Item = &str> {
        let is_code = |line: &&str| !line.is_empty() && !line.trim_start().starts_with(['/', '*']);
        self.declarations.lines().filter(is_code)
    }

    /// The functions that the page declares.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &str> {
        let first_lines = self.prototypes().filter(|line| !line.starts_with(' '));
        first_lines.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next())
    }
}

/// The pages in one file of `xtask/pages`.
pub(crate) fn read(file: impl AsRef<Path>) -> Result<Vec<Page>> {
    let path = in_repository("xtask/pages").join(file);
    let text =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = format!("\n{text}");
    Ok(text.split("\n# ").skip(1).map(Page::parse).collect())
}

/// The pages of the C calls, by topic, which is the name of their file.
pub(crate) fn calls() -> Result<Vec<(String, Vec<Page>)>> {
    let mut topics = Vec::new();
    for entry in fs::read_dir(in_repository("xtask/pages/calls"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "txt") {
            let topic = path.file_stem().unwrap_or_default().to_string_lossy();
            topics.push((topic.into_owned(), read(&path)?));
        }
    }
    Ok(topics)
}
