//! Colour and width, where the output is a terminal.

use std::io;

use anstyle::Style;

/// Whether to colour standard output.
pub(super) fn is_wanted() -> bool {
    rpapi_report::Style::for_stream(&io::stdout()).is_coloured()
}

/// `style`, or one that prints as nothing where colour is not wanted.
pub(super) fn if_wanted(style: Style) -> Style {
    if is_wanted() { style } else { Style::new() }
}

/// The number of columns, if standard output is a terminal.
pub(super) fn terminal_width() -> Option<usize> {
    let columns = rpapi_os::stdout::terminal_width()?;
    Some(if columns == 0 { 80 } else { columns.into() })
}
