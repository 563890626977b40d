//! CSV in which a spreadsheet takes no name for a formula.

use std::io::{self, Write};

use super::printable;
use crate::Value;

#[derive(Clone, Copy)]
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

pub(crate) struct Sheet<'a>(csv::Writer<&'a mut dyn Write>);

impl<'a> Sheet<'a> {
    pub(crate) fn new(out: &'a mut dyn Write, heading: &str) -> io::Result<Self> {
        let mut sheet = Self::continued(out);
        sheet.row(heading.split(',').map(Field::Text))?;
        Ok(sheet)
    }

    /// One whose heading has been written.
    pub(crate) fn continued(out: &'a mut dyn Write) -> Self {
        // Quotes also keep a name whole where a spreadsheet splits at semicolons too.
        let mut builder = csv::WriterBuilder::new();
        Self(
            builder
                .quote_style(csv::QuoteStyle::NonNumeric)
                .from_writer(out),
        )
    }

    pub(crate) fn row<'f>(&mut self, row: impl IntoIterator<Item = Field<'f>>) -> io::Result<()> {
        let written = self.0.write_record(row.into_iter().map(Field::to_text));
        // The crate's own conversion would hide a closed pipe.
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
