//! How much the text of a report shows.

use std::io::{self, Write};

/// By default the text has at most about so many lines.
pub(crate) const SCREEN: usize = 50;
/// The numbers of rows that are tried for each table, until the text fits.
const ROWS: [usize; 6] = [30, 20, 14, 10, 6, 3];

/// The flags that choose it.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Extent {
    /// Show this many regions or functions in each table [default: what fits on a screen]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Show every table, with all its rows
    #[arg(long, conflicts_with = "top")]
    pub(crate) all: bool,
}

impl Extent {
    /// Has `text` write with a number of rows, or with `None` for all. That is tried only if it `may_fit`.
    pub(crate) fn write(
        self,
        out: &mut dyn Write,
        may_fit: bool,
        text: impl Fn(&mut dyn Write, Option<usize>) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.all || self.top.is_some() {
            return text(out, self.top.map(|rows| rows as usize));
        }
        let mut draft = Vec::new();
        for rows in may_fit.then_some(None).into_iter().chain(ROWS.map(Some)) {
            draft.clear();
            text(&mut draft, rows)?;
            if draft.iter().filter(|&&byte| byte == b'\n').count() <= SCREEN {
                break;
            }
        }
        out.write_all(&draft)
    }

    /// Whether the user has chosen a number of rows.
    pub(crate) fn is_limited(self) -> bool {
        self.top.is_some()
    }
}

/// The last line of a text that has been shortened.
pub(crate) const MORE: &str = "Smaller rows and further tables are left out; --top N and --all \
    show more";
