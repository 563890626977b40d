//! Reads JSON with serde_json in bounded memory, and words its errors.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};
use std::marker::PhantomData;

use anyhow::{Error, Result, anyhow};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny};
use serde::de::{MapAccess, SeqAccess, Unexpected, Visitor};

use crate::limits;

thread_local! {
    /// The reason that was given to [`refuse`]. An error of serde's carries only text, to which
    /// serde_json adds a position, and would look like damage.
    static REFUSAL: Cell<Option<Error>> = const { Cell::new(None) };
}

/// Ends the parsing of a document that is well formed, but cannot be used.
pub(crate) fn refuse<E: de::Error>(reason: Error) -> E {
    let error = E::custom(&reason);
    REFUSAL.set(Some(reason));
    error
}

/// Why a file is skipped whose parsing has just ended with `error`.
pub(crate) fn explain(error: serde_json::Error) -> Error {
    match REFUSAL.take() {
        Some(reason) => reason,
        None if error.is_eof() => anyhow!("it is truncated"),
        None if error.is_io() => io::Error::from(error).into(),
        None => anyhow!("it is damaged: {error}"),
    }
}

/// Takes in the members of a JSON object, one at a time.
pub(crate) trait Object {
    /// The reason to refuse a list in the object's place, if that is not just damage.
    fn if_list() -> Option<Error> {
        None
    }

    /// It must read the member's value from `map`. The key need not be UTF-8.
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error>;
}

/// Reads an object into the [`Object`].
pub(crate) struct Members<'a, T>(pub(crate) &'a mut T);

impl<'de, T: Object> DeserializeSeed<'de> for Members<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de, T: Object> Visitor<'de> for Members<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut key = Vec::with_capacity(64);
        while map.next_key_seed(Bytes(&mut key))?.is_some() {
            self.0.member(&key, &mut map)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        Err(match T::if_list() {
            Some(reason) => refuse(reason),
            None => de::Error::invalid_type(Unexpected::Seq, &self),
        })
    }
}

/// Reads a list, and stops at the first item that `check` refuses, given how many there then are.
pub(crate) fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
    check: impl FnMut(&T, usize) -> Result<()>,
) -> Result<Vec<T>, D::Error> {
    input.deserialize_seq(Checked(check, PhantomData))
}

struct Checked<F, T>(F, PhantomData<T>);

impl<'de, F: FnMut(&T, usize) -> Result<()>, T: Deserialize<'de>> Visitor<'de> for Checked<F, T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut input: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element()? {
            self.0(&item, items.len() + 1).map_err(refuse)?;
            items.push(item);
        }
        Ok(items)
    }
}

/// Passes over the value of a member.
pub(crate) fn skip<'de, A: MapAccess<'de>>(map: &mut A) -> Result<(), A::Error> {
    map.next_value().map(|IgnoredAny| ())
}

/// Reads a string into the buffer, without checking that it is UTF-8.
pub(crate) struct Bytes<'a>(pub(crate) &'a mut Vec<u8>);

impl<'de> DeserializeSeed<'de> for Bytes<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Bytes<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
        bytes.clone_into(self.0);
        Ok(())
    }
}

/// A number: as it is, in a string, or as the `region_value` or PAPI 6's `total` of an object. NaN stands for none.
pub(crate) struct Number(pub(crate) f64);

impl Number {
    pub(crate) fn parse<E: de::Error>(text: &str) -> Result<Self, E> {
        let integer = text.parse::<i64>().map(|value| value as f64);
        let number = integer.or_else(|_| text.parse());
        number.map(Self).map_err(|_| E::custom("expected a number"))
    }

    /// The value of a member.
    pub(crate) fn next<'de, A: MapAccess<'de>>(map: &mut A) -> Result<f64, A::Error> {
        map.next_value().map(|Self(number)| number)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self(f64::NAN))
    }
}

impl<'de> Visitor<'de> for Number {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Self::parse(text)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        Ok(Self(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self, E> {
        Ok(Self(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        Ok(Self(value))
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, map: A) -> Result<Self, A::Error> {
        Members(&mut self).visit_map(map).map(|()| self)
    }
}

impl Object for Number {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        match key {
            b"region_value" | b"total" => map.next_value().map(|number| *self = number),
            _ => skip(map),
        }
    }
}

/// Bounds the memory of a walk. serde_json holds a string whole, and a byte for each open bracket,
/// so only so much may be read before the walk [renews](Self::renew) its budget.
#[derive(Default)]
pub(crate) struct Budget {
    spent: Cell<u64>,
}

impl Budget {
    pub(crate) fn renew(&self) {
        self.spent.set(0);
    }

    pub(crate) fn parser<'de>(
        &self,
        input: impl Read,
    ) -> serde_json::Deserializer<impl serde_json::de::Read<'de>> {
        serde_json::Deserializer::from_reader(BufReader::new(Budgeted(input, self)))
    }
}

struct Budgeted<'a, R>(R, &'a Budget);

impl<R: Read> Read for Budgeted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(input, Budget { spent }) = self;
        if spent.get() >= limits::PIECE_BYTES {
            let limit = limits::PIECE_BYTES >> 20;
            let reason = format!("it holds a value larger than the limit of {limit} MiB");
            return Err(io::Error::other(reason));
        }
        (input.read(buffer)).inspect(|&length| spent.set(spent.get() + length as u64))
    }
}
