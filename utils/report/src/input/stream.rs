//! Reads JSON of any size through a window. serde_json is several times faster on a slice than on a
//! reader, so this walks the outer objects and hands it each inner value as a slice.

use std::io::Read;

use anyhow::{Error, Result, anyhow, bail, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::de::SliceRead;

use crate::limits;

pub(super) type Parser<'a> = serde_json::Deserializer<SliceRead<'a>>;

/// Reads begin small, for a look at a file's head, and grow to what stays in the CPU's cache.
const FIRST_READ: usize = 4 << 10;
const USUAL_READ: usize = 256 << 10;

pub(super) struct Stream<R> {
    input: R,
    window: Vec<u8>,
    /// How much of the window has been parsed.
    used: usize,
    /// Where in the input the window begins.
    offset: usize,
}

/// The state of a walk through an object.
pub(super) struct Members {
    is_first: bool,
}

impl<R: Read> Stream<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            window: Vec::new(),
            used: 0,
            offset: 0,
        }
    }

    /// Moves the window on, and says whether there was more to read.
    fn refill(&mut self) -> Result<bool> {
        self.window.drain(..self.used);
        self.offset += std::mem::take(&mut self.used);
        let room = limits::PIECE_BYTES.saturating_sub(self.window.len() as u64);
        ensure!(
            room > 0,
            "it holds a value larger than the limit of {} MiB",
            limits::PIECE_BYTES >> 20
        );
        // Doubling keeps the work linear when a long value is parsed again after each read.
        let wanted = (self.offset.clamp(FIRST_READ, USUAL_READ)).max(self.window.len());
        let wanted = room.min(wanted as u64);
        self.window.reserve_exact(wanted as usize);
        Ok((&mut self.input)
            .take(wanted)
            .read_to_end(&mut self.window)?
            > 0)
    }

    /// The next byte that is not white space.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.window[self.used..].trim_ascii_start();
            self.used = self.window.len() - rest.len();
            if let Some(&byte) = rest.first() {
                return Ok(Some(byte));
            }
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        match self.peek()? {
            Some(byte) if byte == wanted => self.used += 1,
            Some(_) => return Err(self.damaged(&format!("expected `{}`", char::from(wanted)))),
            None => bail!(super::TRUNCATED),
        }
        Ok(())
    }

    pub(super) fn damaged(&self, problem: &str) -> Error {
        let byte = self.offset + self.used;
        anyhow!("it is damaged after byte {byte}: {problem}")
    }

    /// Gives the next value. `parse` is called again if the window was too short.
    pub(super) fn value_with<T>(
        &mut self,
        mut parse: impl FnMut(&mut Parser) -> serde_json::Result<T>,
    ) -> Result<T> {
        self.peek()?;
        loop {
            let rest = &self.window[self.used..];
            let mut parser = Parser::from_slice(rest);
            let parsed = parse(&mut parser);
            let length = parser.into_iter::<IgnoredAny>().byte_offset();
            // What ends with the window, be it a number or an error, may look different with more.
            match parsed {
                Ok(value) if length < rest.len() => {
                    self.used += length;
                    return Ok(value);
                }
                Err(error) if !error.is_eof() && length < rest.len() => {
                    // Its line and column count from the start of the value.
                    let text = error.to_string();
                    let cut = text.rsplit_once(" at line ");
                    return Err(self.damaged(cut.map_or(&text, |(problem, _)| problem)));
                }
                // Each value is inside an object, so something must follow.
                _ => ensure!(self.refill()?, super::TRUNCATED),
            }
        }
    }

    pub(super) fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.value_with(|parser| T::deserialize(parser))
    }

    pub(super) fn skip(&mut self) -> Result<()> {
        self.value().map(|IgnoredAny| ())
    }

    pub(super) fn object(&mut self) -> Result<Members> {
        self.expect(b'{')?;
        Ok(Members { is_first: true })
    }

    /// The next key of an object, whose value the caller must read next.
    pub(super) fn key<K: DeserializeOwned>(&mut self, object: &mut Members) -> Result<Option<K>> {
        if self.peek()? == Some(b'}') {
            self.used += 1;
            return Ok(None);
        }
        if !std::mem::take(&mut object.is_first) {
            self.expect(b',')?;
        }
        let key = self.value()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    pub(super) fn end(&mut self) -> Result<()> {
        match self.peek()? {
            Some(_) => Err(self.damaged("something follows the report")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_cross_the_end_of_the_window_anywhere() {
        for padding in FIRST_READ - 50..FIRST_READ {
            let text = format!(
                r#"{{{}"k\u00e9":-12.5e1,"b":[true,"é"]}}"#,
                " ".repeat(padding)
            );
            let mut stream = Stream::new(text.as_bytes());
            let mut object = stream.object().unwrap();
            assert_eq!(stream.key(&mut object).unwrap(), Some("ké".to_owned()));
            assert_eq!(stream.value::<f64>().unwrap(), -125.0);
            assert_eq!(stream.key(&mut object).unwrap(), Some('b'));
            assert_eq!(stream.value::<(bool, char)>().unwrap(), (true, 'é'));
            assert_eq!(stream.key::<String>(&mut object).unwrap(), None);
            stream.end().unwrap();
        }
    }
}
