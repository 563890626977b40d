//! What all outputs share: numbers for people, tables, colour, and keeping names text.

pub(crate) mod csv;
mod outline;
mod page;
mod style;
mod table;
mod trace;

use std::io::{self, Write};

use serde::Serialize;

pub(crate) use outline::Outline;
pub(crate) use page::{Heading, Page, Room, Short};
pub use style::Style;
pub(crate) use table::{Align, Cell, Strip, Table};
pub(crate) use trace::Trace;

/// A JSON document, which begins with what tells it from all others.
#[derive(Serialize)]
pub(crate) struct Tagged<T> {
    format: &'static str,
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl<T> Tagged<T> {
    pub(crate) fn new(format: &'static str, version: u32, content: T) -> Self {
        Self {
            format,
            version,
            content,
        }
    }
}

/// Text that a terminal only shows: it moves no cursor, and turns no line around.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A name that has more than `limit` characters loses its middle.
pub(crate) fn shortened(name: &str, limit: usize) -> String {
    let length = name.chars().count();
    if length <= limit {
        return name.into();
    }
    let start = name.chars().take(limit / 2).chain(['…']);
    (start.chain(name.chars().skip(length - limit / 2 + 1))).collect()
}

/// A command as a shell would take it.
pub(crate) fn command_line(words: &[String]) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "+,-./:=@_".contains(character);
    let quote = |word: &String| {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The unit in which people read values of `unit`, and the factor that leads to it.
pub(crate) fn readable_unit(unit: &str) -> (f64, &str) {
    match unit {
        "ns" => (1e-9, "s"),
        "us" => (1e-6, "s"),
        "nJ" => (1e-9, "J"),
        "uJ" => (1e-6, "J"),
        _ => (1.0, unit),
    }
}

/// Likewise for one value, which need not share its unit with others.
pub(crate) fn readable_unit_of(value: f64, unit: &str) -> (f64, &str) {
    const KIB: f64 = 1024.0;
    let (scale, unit) = readable_unit(unit);
    let size = (value * scale).abs();
    let (factor, unit) = match unit {
        "s" if size > 0.0 && size < 1.0 => (1e3, "ms"),
        "B" | "bytes" if size >= KIB.powi(3) => (KIB.powi(-3), "GiB"),
        "B" | "bytes" if size >= KIB.powi(2) => (KIB.powi(-2), "MiB"),
        "B" | "bytes" if size >= KIB => (KIB.recip(), "KiB"),
        _ => (1.0, unit),
    };
    (scale * factor, unit)
}

/// An integer in groups of three digits.
pub(crate) fn integer(value: i64) -> String {
    let mut rest = value.unsigned_abs();
    let mut backwards = Vec::with_capacity(16);
    for place in 0.. {
        if place > 0 && place % 3 == 0 {
            backwards.push(b',');
        }
        backwards.push(b'0' + (rest % 10) as u8);
        rest /= 10;
        if rest == 0 {
            break;
        }
    }
    backwards.extend((value < 0).then_some(b'-'));
    backwards.reverse();
    String::from_utf8(backwards).unwrap_or_default()
}

/// A number with at least four significant digits, or a dash for NaN.
pub(crate) fn number(value: f64) -> String {
    let size = value.abs();
    if !value.is_finite() {
        "-".into()
    } else if size >= 1e18 || (size > 0.0 && size < 1e-6) {
        format!("{value:.3e}")
    } else if size >= 999.95 || value == 0.0 {
        integer(value.round() as i64)
    } else {
        let decimals = (3.0 - size.log10().floor()) as usize;
        format!("{value:.decimals$}")
    }
}

/// Likewise, but a whole count has no decimals.
pub(crate) fn count(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e3 {
        integer(value as i64)
    } else {
        number(value)
    }
}

pub(crate) fn percent(share: f64) -> String {
    if share.is_finite() {
        format!("{:.1}%", 100.0 * share)
    } else {
        "-".into()
    }
}

/// "1 rank", or "4 ranks".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", integer(count as i64))
}

/// Puts a tilde before an estimate.
pub(crate) fn marked(number: String, is_estimate: bool) -> String {
    if is_estimate {
        format!("~{number}")
    } else {
        number
    }
}

/// The sentences below a title, and an empty line.
pub(crate) fn write_verdict(out: &mut dyn Write, lines: &[String]) -> io::Result<()> {
    (lines.iter()).try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
    writeln!(out)
}

pub(crate) fn write_notes(out: &mut dyn Write, style: Style, notes: &[String]) -> io::Result<()> {
    notes
        .iter()
        .try_for_each(|note| writeln!(out, "{}", style.warning(note)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_significant_digits() {
        let shown = [
            0.0,
            -1234567.0,
            12.34567,
            0.00123456,
            999.99,
            1e-12,
            f64::NAN,
        ]
        .map(number);
        let expected = [
            "0",
            "-1,234,567",
            "12.35",
            "0.001235",
            "1,000",
            "1.000e-12",
            "-",
        ];
        assert_eq!(shown, expected);
        assert_eq!(integer(i64::MIN), "-9,223,372,036,854,775,808");
    }

    #[test]
    fn no_name_reaches_the_terminal_as_a_command() {
        let shown = printable("é\x1b[2J\r\n\u{9b}\u{202e}");
        assert_eq!(shown, r"é\u{1b}[2J\r\n\u{9b}\u{202e}");
    }
}
