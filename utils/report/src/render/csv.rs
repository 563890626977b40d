//! Rows: as CSV in which a spreadsheet takes no name for a formula, or as JSON for the Python package.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::printable;
use crate::Value;

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub(crate) enum Field<'a> {
    Text(&'a str),
    Number(Option<Value>),
}

impl<'a> Field<'a> {
    /// The fields `id,parent,path,region`.
    pub(crate) fn region(
        id: usize,
        parent: Option<usize>,
        path: &'a str,
        name: &'a str,
    ) -> [Self; 4] {
        let [id, parent] = [Some(id), parent].map(|index| index.map(|index| index as f64).into());
        [id, parent, Self::Text(path), Self::Text(name)]
    }

    fn to_text(self) -> String {
        match self {
            Self::Number(value) => value.map(|value| value.to_string()).unwrap_or_default(),
            Self::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{}", printable(text))
            }
            Self::Text(text) => printable(text),
        }
    }
}

impl From<Option<f64>> for Field<'_> {
    fn from(value: Option<f64>) -> Self {
        Self::Number(value.and_then(Value::computed))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    Csv,
    /// An array on each line. Names are as they are, and are never taken for numbers.
    Json,
}

pub(crate) enum Sheet<'a> {
    Csv(Box<csv::Writer<&'a mut dyn Write>>),
    Json(&'a mut dyn Write),
}

impl<'a> Sheet<'a> {
    pub(crate) fn new(out: &'a mut dyn Write, heading: &str) -> io::Result<Self> {
        Self::in_dialect(Dialect::Csv, out, heading)
    }

    pub(crate) fn in_dialect(
        dialect: Dialect,
        out: &'a mut dyn Write,
        heading: &str,
    ) -> io::Result<Self> {
        let mut sheet = match dialect {
            Dialect::Csv => Self::continued(out),
            Dialect::Json => Self::Json(out),
        };
        sheet.row(heading.split(',').map(Field::Text))?;
        Ok(sheet)
    }

    /// CSV whose heading has been written.
    pub(crate) fn continued(out: &'a mut dyn Write) -> Self {
        // Quotes also keep a name whole where a spreadsheet splits at semicolons too.
        let mut builder = csv::WriterBuilder::new();
        builder.quote_style(csv::QuoteStyle::NonNumeric);
        Self::Csv(builder.from_writer(out).into())
    }

    pub(crate) fn row<'f>(&mut self, row: impl IntoIterator<Item = Field<'f>>) -> io::Result<()> {
        match self {
            Self::Csv(writer) => {
                let written = writer.write_record(row.into_iter().map(Field::to_text));
                // The crate's own conversion would hide a closed pipe.
                written.map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(error) => error,
                    other => io::Error::other(format!("{other:?}")),
                })
            }
            Self::Json(out) => {
                serde_json::Serializer::new(&mut **out).collect_seq(row)?;
                writeln!(out)
            }
        }
    }

    pub(crate) fn finish(self) -> io::Result<()> {
        match self {
            Self::Csv(mut writer) => writer.flush(),
            Self::Json(out) => out.flush(),
        }
    }
}
