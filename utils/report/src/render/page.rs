//! A page that needs nothing else. It holds its data as JSON, from which its script builds
//! everything.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{printable, shortened};

const HEAD: &str = include_str!("../../page/head.html");
const STYLE: &str = include_str!("../../page/style.css");
const MODULES: [&str; 5] = [
    include_str!("../../page/common/dom.js"),
    include_str!("../../page/common/numbers.js"),
    include_str!("../../page/common/state.js"),
    include_str!("../../page/common/table.js"),
    include_str!("../../page/common/lanes.js"),
];
const MAX_NAME: usize = 1000;
const MAX_REMARKS: usize = 100;

/// What one kind of page adds to that which all have.
pub(crate) struct Page {
    pub(crate) frame: &'static str,
    /// Each after those that it imports. They become one script, so no two may declare the same name.
    pub(crate) modules: &'static [&'static str],
}

/// What is at the top of every page.
#[derive(Serialize)]
pub(crate) struct Heading {
    title: String,
    verdict: Vec<String>,
    remarks: Vec<String>,
}

impl Heading {
    pub(crate) fn new(title: &str, verdict: &[String], remarks: &[String]) -> Self {
        let lines = |all: &[String]| {
            let more = all.len().checked_sub(MAX_REMARKS).filter(|&it| it > 0);
            let first = all.iter().take(MAX_REMARKS).map(|it| Page::text(it));
            Vec::from_iter(first.chain(more.map(|count| format!("And {count} more"))))
        };
        Self {
            title: Page::text(title),
            verdict: lines(verdict),
            remarks: lines(remarks),
        }
    }
}

impl Page {
    /// A name or a sentence as a page shows it.
    pub(crate) fn text(text: &str) -> String {
        shortened(&printable(text), MAX_NAME)
    }

    pub(crate) fn write(&self, out: &mut dyn Write, data: &impl Serialize) -> io::Result<()> {
        write!(out, "{HEAD}{}<style>\n{STYLE}</style>\n", self.frame)?;
        write!(out, r#"<script id="data" type="application/json">"#)?;
        serde_json::to_writer(InScript(out), data)?;
        write!(out, "</script>\n<script type=\"module\">\n")?;
        let mut is_import = false;
        for line in MODULES.iter().chain(self.modules).flat_map(|it| it.lines()) {
            is_import |= line.starts_with("import ");
            if !is_import {
                writeln!(out, "{line}")?;
            }
            is_import &= !line.ends_with(';');
        }
        writeln!(out, "</script>")
    }
}

/// The bytes that a part of a page may still take. All parts together have less than 20 MB.
pub(crate) struct Room(pub(crate) usize);

impl Room {
    /// Takes the room for `item` in a list, if there is enough.
    pub(crate) fn take(&mut self, item: &impl Serialize) -> bool {
        let mut text = vec![b','];
        let fits = serde_json::to_writer(InScript(&mut text), item).is_ok() && text.len() <= self.0;
        self.0 -= if fits { text.len() } else { 0 };
        fits
    }
}

/// A number with no more digits than a page can show. NaN is `null`.
#[derive(Clone, Copy)]
pub(crate) struct Short(pub(crate) f64);

impl Serialize for Short {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.abs() {
            size if size < 1e18 && (size >= 1e6 || size.fract() == 0.0) => {
                serializer.serialize_i64(self.0.round() as i64)
            }
            1e-30..1e30 => serializer.serialize_f32(self.0 as f32),
            _ => serializer.serialize_f64(self.0),
        }
    }
}

/// JSON without `<`, the only character that can end a script element or begin a comment in it. It
/// occurs only in strings, where an escape means the same.
struct InScript<'a>(&'a mut dyn Write);

impl Write for InScript<'_> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        for (index, piece) in json.split(|&byte| byte == b'<').enumerate() {
            if index > 0 {
                self.0.write_all(br"\u003c")?;
            }
            self.0.write_all(piece)?;
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
