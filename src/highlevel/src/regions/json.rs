//! A stream of JSON in the layout of PAPI's reports: one member on each line, and integers in
//! quotes.

#![forbid(unsafe_code)]

use std::io::{Result, Write};

/// Text as a JSON string, quotes included. Names recur, so they are escaped once.
pub(super) struct Text(String);

impl Text {
    /// A byte that is not UTF-8 becomes the four characters `\xNN`, which keeps names distinct.
    pub(super) fn new(bytes: impl AsRef<[u8]>) -> Self {
        let mut text = String::new();
        for chunk in bytes.as_ref().utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        Self(serde_json::Value::String(text).to_string())
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// A key or a value.
pub(super) trait Token {
    fn write(&self, out: &mut impl Write) -> Result<()>;
}

impl Token for &Text {
    #[inline]
    fn write(&self, out: &mut impl Write) -> Result<()> {
        out.write_all(self.as_bytes())
    }
}

/// One of the format's own words, which need no escaping.
impl Token for &'static str {
    #[inline]
    fn write(&self, out: &mut impl Write) -> Result<()> {
        out.write_all(b"\"")?;
        out.write_all(self.as_bytes())?;
        out.write_all(b"\"")
    }
}

impl Token for i64 {
    #[inline]
    fn write(&self, out: &mut impl Write) -> Result<()> {
        out.write_all(b"\"")?;
        serde_json::to_writer(&mut *out, self)?;
        out.write_all(b"\"")
    }
}

/// Without quotes, because PAPI's script fails on a quoted fraction.
impl Token for f64 {
    fn write(&self, out: &mut impl Write) -> Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }
}

pub(super) struct Stream<W> {
    out: W,
    depth: usize,
    /// Whether the innermost object has no member yet.
    empty: bool,
}

impl<W: Write> Stream<W> {
    /// Writes a document, whose members `fill` gives.
    pub(super) fn document(out: W, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut stream = Self {
            out,
            depth: 0,
            empty: true,
        };
        stream.braces(fill)?;
        stream.out.write_all(b"\n")
    }

    #[inline]
    pub(super) fn member(&mut self, key: impl Token, value: impl Token) -> Result<()> {
        self.key(key)?;
        value.write(&mut self.out)
    }

    #[inline]
    pub(super) fn object(
        &mut self,
        key: impl Token,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.key(key)?;
        self.braces(fill)
    }

    #[inline]
    fn braces(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.out.write_all(b"{")?;
        (self.depth, self.empty) = (self.depth + 1, true);
        fill(self)?;
        (self.depth, self.empty) = (self.depth - 1, false);
        self.new_line(false)?;
        self.out.write_all(b"}")
    }

    #[inline]
    fn key(&mut self, key: impl Token) -> Result<()> {
        self.new_line(!self.empty)?;
        self.empty = false;
        key.write(&mut self.out)?;
        self.out.write_all(b":")
    }

    #[inline]
    fn new_line(&mut self, comma: bool) -> Result<()> {
        const BREAK: &[u8] = b",\n                ";
        let line = &BREAK[usize::from(!comma)..2 + 2 * self.depth];
        self.out.write_all(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_a_string_that_reads_back() {
        let read = |bytes: &[u8]| serde_json::from_slice::<String>(Text::new(bytes).as_bytes());
        let awkward = "a\"b\\c\n\u{1}\u{7f}é\u{2028}%s";
        assert_eq!(read(awkward.as_bytes()).unwrap(), awkward);
        assert_eq!(read(b"caf\xe9 \xf0\x9f").unwrap(), r"caf\xe9 \xf0\x9f");
    }
}
