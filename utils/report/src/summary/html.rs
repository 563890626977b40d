//! A summary as a page.

use std::io::{self, Write};

use serde::Serialize;

use super::{Column, Summary};
use crate::render::Page;

const PAGE: Page = Page {
    frame: include_str!("../../page/regions.html"),
    script: include_str!("../../page/regions.js"),
};

#[derive(Serialize)]
struct Data<'a> {
    title: String,
    remarks: Vec<String>,
    /// For each column, the factor to the unit that people read, and its title with that unit.
    readable: Vec<(f64, String)>,
    summary: &'a Summary,
}

impl Summary {
    pub(crate) fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let readable = |column: &Column| (column.readable().0, column.title());
        let data = Data {
            readable: self.columns.iter().map(readable).collect(),
            title: self.title(),
            remarks: self.remarks(),
            summary: self,
        };
        PAGE.write(out, &data)
    }
}
