//! Keeps names and descriptions, which libraries and users choose, from breaking a format.

/// Text for one line of a table.
pub(crate) fn line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A CSV field in quotes.
pub(crate) fn csv_quoted(text: &str) -> String {
    format!("\"{}\"", line(text).replace('"', "\"\""))
}

/// A CSV field, in quotes only if it needs them.
pub(crate) fn csv(text: &str) -> String {
    if text.contains([',', '"']) {
        csv_quoted(text)
    } else {
        line(text)
    }
}

/// The value of an XML attribute.
pub(crate) fn xml(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&apos;"),
            // A parser would turn these into spaces.
            '\t' | '\n' | '\r' => escaped.push_str(&format!("&#{};", u32::from(character))),
            // XML 1.0 has no way to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}
