//! The syntax of `PAPI_EVENTS`. People type it, so it forgives what has only one meaning.

#![forbid(unsafe_code)]

/// Which value of an event a region gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// The growth between its beginning and its end.
    Delta,
    /// The value at its end.
    Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Request<'a> {
    pub(super) name: &'a str,
    pub(super) mode: Option<Mode>,
}

impl<'a> Request<'a> {
    fn parse(item: &'a str) -> Self {
        let with_mode = item.rsplit_once('=').and_then(|(name, mode)| {
            match trimmed(mode).to_ascii_lowercase().as_str() {
                "instant" => Some((name, Some(Mode::Instant))),
                "delta" => Some((name, Some(Mode::Delta))),
                _ => None,
            }
        });
        let (name, mode) = with_mode.unwrap_or((item, None));
        let name = trimmed(name);
        Self { name, mode }
    }
}

/// Commas separate events. So do spaces and semicolons, where the text does not name an event with
/// them in it; `exists` tells.
pub(super) fn parse(list: &str, exists: impl Fn(&str) -> bool) -> Vec<Request<'_>> {
    let is_gap = |character: char| character.is_whitespace() || character == ';';
    let mut requests = Vec::new();
    for item in items(list) {
        let whole = Request::parse(item);
        // A component that waits for its events to be registered takes any text for a name.
        let mut later_words = whole.name.split(is_gap).skip(1);
        let is_list = later_words.any(|word| word.contains("::") || word.starts_with("PAPI_"));
        if whole.name.contains(is_gap) && (is_list || !exists(whole.name)) {
            let words = item.split(is_gap).map(Request::parse);
            requests.extend(words.filter(|word| !matches!(word.name, "" | "=")));
            // `NAME = instant` has come apart.
            if let Some(mode) = whole.mode {
                requests.pop_if(|word| ["instant", "delta"].contains(&&*word.name.to_lowercase()));
                requests
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.mode = Some(mode));
            }
        } else if !whole.name.is_empty() {
            requests.push(whole);
        }
    }
    requests
}

/// Splits at commas, but not at those of perf's notation `unit/term=1,term=2/`.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let text = rest?;
        let from = end_of_terms(text).unwrap_or(0);
        let comma = text[from..].find(',').map(|comma| from + comma);
        rest = comma.map(|comma| &text[comma + 1..]);
        Some(&text[..comma.unwrap_or(text.len())])
    })
}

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
            parsed("A=instant, B = DELTA, C:u=1, D:cpu=0=instant, E=instant F = instant"),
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
