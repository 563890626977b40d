//! Turns the text of a page's section into roff.
//!
//! Blank lines separate blocks. The first line of a block says what it is:
//!
//! | First line | Block |
//! |---|---|
//! | `### Title` | A subheading |
//! | `- text`, `term :: text` | A list, whose items continue on lines indented by two spaces |
//! | Indented by four spaces | Code |
//! | `@example FILE` | That file of `examples/calls` |
//! | Any other | A paragraph |
//!
//! Text in backticks is bold, as is a word that begins with `PAPI_`, `PAPIF_` or `papi_`. Text between
//! asterisks is italic.

use std::fs;

use anyhow::{Context, Result, ensure};
use clap_mangen::roff::{Inline, Roff, bold, italic, roman};

use crate::in_repository;

pub(crate) fn section(roff: &mut Roff, heading: &str, text: &str) -> Result<()> {
    roff.control("SH", [heading]);
    text.split("\n\n").try_for_each(|text| block(roff, text))
}

/// Lines that are shown as they are.
pub(crate) fn code<'a>(roff: &mut Roff, lines: impl IntoIterator<Item = &'a str>) {
    roff.control("PP", []).control("nf", []);
    for line in lines {
        roff.text([roman(line)]);
    }
    roff.control("fi", []);
}

fn block(roff: &mut Roff, text: &str) -> Result<()> {
    let first_line = text.lines().next().unwrap_or_default();
    if let Some(title) = text.strip_prefix("### ") {
        roff.control("SS", [title]);
    } else if let Some(file) = text.strip_prefix("@example ") {
        let program = fs::read_to_string(in_repository("examples/calls").join(file))
            .with_context(|| format!("cannot read the example {file}"))?;
        code(roff, program.lines());
    } else if text.starts_with("    ") {
        code(roff, text.lines());
    } else if text.starts_with("- ") || first_line.contains(" ::") {
        for line in text.replace("\n  ", " ").lines() {
            item(roff, line)?;
        }
    } else {
        roff.control("PP", [])
            .text(styled(&text.replace('\n', " "))?);
    }
    Ok(())
}

fn item(roff: &mut Roff, line: &str) -> Result<()> {
    if let Some(text) = line.strip_prefix("- ") {
        roff.control("IP", [r"\(bu", "2"]).text(styled(text)?);
    } else {
        let (term, text) = (line.split_once(" :: "))
            .with_context(|| format!("this line of a list is no item: {line}"))?;
        roff.control("TP", ["7"]).text(styled(term)?);
        roff.text(styled(text)?);
    }
    Ok(())
}

fn styled(mut text: &str) -> Result<Vec<Inline>> {
    ensure!(text.is_ascii(), "roff needs ASCII: {text}");
    let mut inlines = Vec::new();
    while let Some(start) = text.find(['`', '*']) {
        let mark = &text[start..=start];
        let (marked, rest) = (text[start + 1..].split_once(mark))
            .with_context(|| format!("a {mark} is not closed: {text}"))?;
        inlines.extend(with_bold_names(&text[..start]));
        inlines.push(if mark == "`" {
            bold(marked)
        } else {
            italic(marked)
        });
        text = rest;
    }
    inlines.extend(with_bold_names(text));
    Ok(inlines)
}

fn with_bold_names(text: &str) -> impl Iterator<Item = Inline> {
    let ends_word = |it: char| !it.is_ascii_alphanumeric() && it != '_';
    text.split_inclusive(ends_word).flat_map(move |piece| {
        let (word, end) = piece.split_at(piece.trim_end_matches(ends_word).len());
        if ["PAPI_", "PAPIF_", "papi_"]
            .iter()
            .any(|it| word.starts_with(it))
        {
            vec![bold(word), roman(end)]
        } else {
            vec![roman(piece)]
        }
    })
}
