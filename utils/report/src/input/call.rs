//! One region of PAPI's high-level output. A file may have millions, so this allocates nothing.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use crate::limits;
use crate::merge::measurement::{CALLS, FIRST_EVENT, TIME};
use crate::summary::Column;

/// What the last region held.
#[derive(Default)]
pub(super) struct Call {
    pub(super) name: String,
    /// The number of the enclosing region, or a negative one.
    pub(super) parent: f64,
    pub(super) row: Vec<f64>,
}

impl Call {
    fn clear(&mut self, columns: usize) {
        self.parent = -1.0;
        self.row.clear();
        self.row.resize(columns, f64::NAN);
        self.row[CALLS] = 1.0;
    }

    /// PAPI copies a name's bytes as they are. Those that are not UTF-8 become `\xNN`, as in ours.
    fn set_name(&mut self, bytes: &[u8]) {
        self.name.clear();
        for chunk in bytes.utf8_chunks() {
            self.name.push_str(chunk.valid());
            for byte in chunk.invalid() {
                // Writing to a string cannot fail.
                let _ = write!(self.name, "\\x{byte:02x}");
            }
        }
    }
}

pub(super) struct Reader<'a> {
    pub(super) call: &'a mut Call,
    pub(super) columns: &'a [Column],
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a region")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Self { call, columns } = self;
        call.clear(columns.len());
        let (mut has_name, mut has_clock, mut count) = (false, false, 0);
        let mut next_event = FIRST_EVENT;
        while let Some(Bytes(key)) = members.next_key()? {
            count += 1;
            if count > 2 * limits::COLUMNS {
                return Err(Error::custom("a region has too many members"));
            }
            let place = match &*key {
                b"name" => {
                    call.set_name(&members.next_value::<Bytes>()?.0);
                    has_name = true;
                    continue;
                }
                b"parent_region_id" => Some(&mut call.parent),
                b"region_count" => Some(&mut call.row[CALLS]),
                b"real_time_nsec" => Some(&mut call.row[TIME]),
                // This is the time again. An event of that name comes after it.
                b"cycles" if !std::mem::replace(&mut has_clock, true) => None,
                key => {
                    let mut events = (next_event..columns.len()).chain(FIRST_EVENT..next_event);
                    let found = events.find(|&index| columns[index].name.as_bytes() == key);
                    next_event = found.map_or(next_event, |index| index + 1);
                    found.map(|index| &mut call.row[index])
                }
            };
            match place {
                Some(place) => *place = members.next_value::<Reading>()?.0,
                None => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        match has_name {
            true => Ok(()),
            false => Err(Error::missing_field("name")),
        }
    }
}

/// A string that is not checked for being UTF-8.
struct Bytes<'de>(Cow<'de, [u8]>);

impl<'de> Deserialize<'de> for Bytes<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Bytes(Cow::Borrowed(&[])))
    }
}

impl<'de> Visitor<'de> for Bytes<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.to_vec().into()))
    }
}

/// A number: as it is, in a string, or as the `region_value` of an object. NaN stands for none.
pub(super) struct Reading(pub(super) f64);

impl<'de> Deserialize<'de> for Reading {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(f64::NAN))
    }
}

impl<'de> Visitor<'de> for Reading {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        let integer = text.parse::<i64>().map(|value| value as f64);
        let number = integer.or_else(|_| text.parse());
        number.map(Self).map_err(|_| E::custom("expected a number"))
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

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(Bytes(key)) = members.next_key()? {
            if *key == *b"region_value" {
                self = members.next_value()?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}
