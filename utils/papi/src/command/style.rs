//! Colour and width, where the output is a terminal.

use std::io;

use anstyle::{AnsiColor, Style};

/// Whether to colour standard output.
pub(super) fn is_wanted() -> bool {
    rpapi_report::Style::for_stream(&io::stdout()).is_coloured()
}

/// The styles of standard output. Each prints as nothing where colour is not wanted.
#[derive(Clone, Copy, Default)]
pub(super) struct Palette {
    pub(super) heading: Style,
    pub(super) faint: Style,
    pub(super) good: Style,
    pub(super) bad: Style,
}

impl Palette {
    pub(super) fn of_stdout() -> Self {
        if !is_wanted() {
            return Self::default();
        }
        Self {
            heading: Style::new().bold(),
            faint: Style::new().dimmed(),
            good: AnsiColor::Green.on_default(),
            bad: AnsiColor::Yellow.on_default(),
        }
    }
}

/// The number of columns, if standard output is a terminal.
pub(super) fn terminal_width() -> Option<usize> {
    let columns = rpapi_os::stdout::terminal_width()?;
    Some(if columns == 0 { 80 } else { columns.into() })
}
