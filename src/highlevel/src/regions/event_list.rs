//! The syntax of `PAPI_EVENTS`. People type it, so it forgives what has only one meaning.

#![forbid(unsafe_code)]

use serde::{Deserialize, Serialize};

/// Which value of an event a region gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    /// The growth between its beginning and its end.
    Delta,
    /// The value at its end.
    Instant,
}

/// An item of the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    /// The event's.
    pub name: &'a str,
    pub(super) mode: Option<Mode>,
}

impl Mode {
    fn named(word: &str) -> Option<Self> {
        match trimmed(word).to_ascii_lowercase().as_str() {
            "instant" => Some(Self::Instant),
            "delta" => Some(Self::Delta),
            _ => None,
        }
    }
}

impl<'a> Request<'a> {
    fn parse(item: &'a str) -> Self {
        let parts = item.rsplit_once('=');
        let with_mode = parts.and_then(|(name, mode)| Some((name, Some(Mode::named(mode)?))));
        let (name, mode) = with_mode.unwrap_or((item, None));
        let name = trimmed(name);
        Self { name, mode }
    }
}

/// Commas separate events. So do spaces and semicolons, where the text does not name an event with
/// them in it; `exists` tells.
pub fn parse(list: &str, exists: impl Fn(&str) -> bool) -> Vec<Request<'_>> {
    let is_gap = |character: char| character.is_whitespace() || character == ';';
    let mut requests: Vec<Request> = Vec::new();
    for item in split_events(list) {
        let whole = Request::parse(item);
        // A component that waits for its events to be registered takes any text for a name.
        let mut later_words = whole.name.split(is_gap).skip(1);
        let is_list = later_words.any(|word| word.contains("::") || word.starts_with("PAPI_"));
        if whole.name.contains(is_gap) && (is_list || !exists(whole.name)) {
            for word in item.split(is_gap).map(|word| word.trim_matches('=')) {
                match (Mode::named(word), requests.last_mut()) {
                    // `NAME = instant` has come apart.
                    (mode @ Some(_), Some(last)) => last.mode = mode,
                    _ => requests.push(Request::parse(word)),
                }
                requests.pop_if(|request| request.name.is_empty());
            }
        } else if !whole.name.is_empty() {
            requests.push(whole);
        }
    }
    requests
}

/// Splits at commas, but not at those of perf's notation `pmu/term=1,term=2/`.
pub fn split_events(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let text = rest?;
        let from = end_of_terms(text).unwrap_or(0);
        let comma = text[from..].find(',').map(|comma| from + comma);
        rest = comma.map(|comma| &text[comma + 1..]);
        Some(&text[..comma.unwrap_or(text.len())])
    })
}

/// The slash of `mem:0x1000/8` or `sde:::a/b` opens nothing, and a colon comes before it.
fn end_of_terms(text: &str) -> Option<usize> {
    let opening = text.find(['/', ',', ':'])?;
    let terms = text[opening..].strip_prefix('/')?;
    Some(opening + 1 + terms.find('/')?)
}

/// Quotes get into a variable through job scripts and environment files.
fn trimmed(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || "\"';".contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(list: &str) -> Vec<String> {
        let show = |request: Request| match request.mode {
            Some(mode) => format!("{} {mode:?}", request.name),
            None => request.name.to_owned(),
        };
        let exists = |name: &str| name.starts_with("sde:::");
        parse(list, exists).into_iter().map(show).collect()
    }

    #[test]
    fn spaces_quotes_and_empty_items_do_not_matter() {
        for list in [
            "A,B",
            " A , B ,",
            ",,A,\n\tB",
            "\"A,B\"",
            "'A', 'B'",
            "A B",
            "A; B;",
        ] {
            assert_eq!(parsed(list), ["A", "B"], "{list:?}");
        }
        assert!(parsed(" , ").is_empty());
    }

    #[test]
    fn a_name_that_may_be_registered_later_swallows_no_other() {
        assert_eq!(
            parsed("sde:::a::x PAPI_TOT_INS"),
            ["sde:::a::x", "PAPI_TOT_INS"]
        );
    }

    #[test]
    fn a_mode_is_told_from_a_qualifier() {
        assert_eq!(
            parsed("A=instant, B = DELTA, C:u=1, D:cpu=0=instant, E =instant F = instant"),
            [
                "A Instant",
                "B Delta",
                "C:u=1",
                "D:cpu=0 Instant",
                "E Instant",
                "F Instant"
            ]
        );
    }

    #[test]
    fn a_comma_between_slashes_belongs_to_the_name() {
        let names = [
            "a:u",
            "cpu/event=0x3c,umask=0/u",
            "mem:0x10/8:w",
            "msr/tsc/",
            "sde:::a/b",
            "",
        ];
        assert_eq!(Vec::from_iter(split_events(&names.join(","))), names);
    }

    #[test]
    fn names_may_hold_spaces_slashes_and_perf_terms() {
        assert_eq!(
            parsed("sde:::a::time in/out,cpu/event=1,umask=2/u,msr/tsc/,sde:::b::x/y"),
            [
                "sde:::a::time in/out",
                "cpu/event=1,umask=2/u",
                "msr/tsc/",
                "sde:::b::x/y"
            ]
        );
        assert_eq!(
            parsed("sde:::a::x sde:::a::y"),
            ["sde:::a::x", "sde:::a::y"]
        );
    }
}
