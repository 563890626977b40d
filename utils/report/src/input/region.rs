//! One region of PAPI's high-level output. A file may have millions, which share these buffers.

use std::borrow::Cow;
use std::fmt::Write;

use serde::de::{Error, MapAccess};

use crate::json::{self, Bytes, Members, Number, Object};
use crate::limits;
use crate::merge::measurement::{CALLS, FIRST_EVENT, TIME};
use crate::summary::Column;

/// What the last region held.
#[derive(Clone, Default)]
pub(super) struct Region {
    name: Vec<u8>,
    /// The number of the enclosing region, or a negative one.
    pub(super) parent: f64,
    pub(super) row: Vec<f64>,
}

impl Region {
    /// Reads the value of a member.
    pub(super) fn read<'de, A: MapAccess<'de>>(
        &mut self,
        map: &mut A,
        columns: &[Column],
    ) -> Result<(), A::Error> {
        self.parent = -1.0;
        self.row.clear();
        self.row.resize(columns.len(), f64::NAN);
        self.row[CALLS] = 1.0;
        let mut reader = Reader {
            region: self,
            columns,
            members: 0,
            next_event: FIRST_EVENT,
            has_name: false,
            has_time: false,
        };
        map.next_value_seed(Members(&mut reader))?;
        match reader.has_name {
            true => Ok(()),
            false => Err(Error::missing_field("name")),
        }
    }

    /// PAPI copies a name's bytes as they are. Those that are not UTF-8 become `\xNN`, as in ours.
    pub(super) fn name(&self) -> Cow<'_, str> {
        if let Ok(name) = str::from_utf8(&self.name) {
            return name.into();
        }
        let mut name = String::new();
        for chunk in self.name.utf8_chunks() {
            name.push_str(chunk.valid());
            for byte in chunk.invalid() {
                // Writing to a string cannot fail.
                let _ = write!(name, "\\x{byte:02x}");
            }
        }
        name.into()
    }
}

struct Reader<'a> {
    region: &'a mut Region,
    columns: &'a [Column],
    members: usize,
    /// The events usually come in the order of their columns, so the search for one begins here.
    next_event: usize,
    has_name: bool,
    has_time: bool,
}

impl Object for Reader<'_> {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        self.members += 1;
        if self.members > 2 * limits::COLUMNS {
            return Err(Error::custom("a region has too many members"));
        }
        let Region { name, parent, row } = self.region;
        let place = match key {
            b"name" => {
                self.has_name = true;
                return map.next_value_seed(Bytes(name));
            }
            b"parent_region_id" => parent,
            b"region_count" => &mut row[CALLS],
            b"real_time_nsec" => {
                self.has_time = true;
                &mut row[TIME]
            }
            // In this place it is the time again. Elsewhere it is an event of that name.
            b"cycles" if self.has_name && !self.has_time => return json::skip(map),
            _ => {
                let mut events = (self.next_event..row.len()).chain(FIRST_EVENT..self.next_event);
                let is_it = |&index: &usize| self.columns[index].name.as_bytes() == key;
                let Some(index) = events.find(is_it) else {
                    return json::skip(map);
                };
                self.next_event = index + 1;
                &mut row[index]
            }
        };
        Number::next(map).map(|number| *place = number)
    }
}
