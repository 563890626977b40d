//! From a group's text to its events and metrics.

use anyhow::{Context, Result, bail, ensure};
use rpapi_formula::Formula;

use super::{Alias, Group, Metric, TIME, Token};

/// The version of the format that this reads.
const VERSION: &str = "1";

/// An error starts with `origin` and the line's number.
pub(super) fn group(text: &str, origin: &str) -> Result<Group> {
    let statements = lines(text).filter_map(|(line, number)| {
        let line = line.split('#').next()?.trim();
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        (!line.is_empty()).then(|| (number, keyword.to_lowercase(), rest.trim()))
    });
    let mut group = Group::default();
    for (index, (number, keyword, rest)) in statements.enumerate() {
        let taken = if index == 0 {
            check_version(&keyword, rest)
        } else {
            group.take(&keyword, rest)
        };
        taken.with_context(|| format!("{origin}:{number}"))?;
    }
    ensure!(
        !group.events.is_empty(),
        "{origin}: the group has no event; 'papi list -g ipc' prints an example"
    );
    Ok(group)
}

/// Each line, and its number.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let text = text.trim_start_matches('\u{feff}');
    // Old Macs, and spreadsheets on new ones, end lines with a carriage return alone.
    let lines = text.lines().flat_map(|line| line.split('\r'));
    lines.zip(1..)
}

/// The parts of `NAME [UNIT]`.
pub(super) fn name_and_unit(title: &str) -> (&str, &str) {
    let with_unit = title
        .strip_suffix(']')
        .and_then(|rest| rest.rsplit_once('['));
    let (name, unit) = with_unit.unwrap_or((title, ""));
    (name.trim(), unit.trim())
}

fn check_version(keyword: &str, version: &str) -> Result<()> {
    ensure!(
        keyword == "version",
        "a group starts with the line 'version {VERSION}', or with SHORT in LIKWID's format; 'papi list -g ipc' prints an example"
    );
    ensure!(
        version == VERSION,
        "this papi reads groups of version {VERSION}, not {version:?}"
    );
    Ok(())
}

impl Group {
    fn take(&mut self, keyword: &str, rest: &str) -> Result<()> {
        match keyword {
            "about" => self.about = format!("{} {rest}", self.about).trim().into(),
            "event" | "extra" => self.events.push(self.alias(rest, keyword == "extra")?),
            "metric" => self.metrics.push(self.metric(rest)?),
            _ => bail!("a line starts with 'about', 'event', 'extra' or 'metric', not {keyword:?}"),
        }
        Ok(())
    }

    fn alias(&self, text: &str, is_extra: bool) -> Result<Alias> {
        let (name, choices) = sides(text).context("write 'event NAME = EVENT'")?;
        ensure!(
            name.starts_with(starts_name) && name.chars().all(continues_name),
            "{name:?} cannot be used in formulas; use letters, digits and _, and start with a letter"
        );
        ensure!(
            name != TIME,
            "'{TIME}' is reserved for the elapsed time in seconds; choose another name"
        );
        ensure!(
            self.position(name).is_none(),
            "there is an event called {name:?} already"
        );
        let choices: Vec<String> = choices
            .split('|')
            .map(|choice| choice.trim().into())
            .collect();
        ensure!(
            choices.iter().all(|choice| !choice.is_empty()),
            "an event is missing beside '|'"
        );
        let is_spaced =
            |choice: &&String| choice.contains(char::is_whitespace) && !choice.contains(":::");
        if let Some(choice) = choices.iter().find(is_spaced) {
            bail!(
                "{choice:?} is not one event; give each event a line, and put arithmetic in a metric"
            );
        }
        Ok(Alias {
            name: name.into(),
            choices,
            is_extra,
            foreign: None,
        })
    }

    fn metric(&self, text: &str) -> Result<Metric> {
        let (title, formula) = sides(text).context("write 'metric NAME [UNIT] = FORMULA'")?;
        let (name, unit) = name_and_unit(title);
        ensure!(!name.is_empty(), "the metric has no name");
        let metric = Metric {
            name: name.into(),
            unit: unit.into(),
            formula: self.tokens(formula)?,
        };
        let spaced = metric.substituted(|index| Some(self.events[index].name.clone()));
        Formula::parse(&spaced.unwrap_or_default())?;
        Ok(metric)
    }

    /// Names hold no operators, so a formula needs no spaces.
    fn tokens(&self, mut formula: &str) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        while let Some(first) = formula.chars().next() {
            let length = match first {
                '+' | '-' | '*' | '/' | '(' | ')' => 1,
                '0'..='9' | '.' => length_of_number(formula),
                _ if starts_name(first) => formula
                    .find(|next| !continues_name(next))
                    .unwrap_or(formula.len()),
                _ => bail!(
                    "a formula has names, numbers such as 1.5e-6, + - * / and parentheses, but no {first:?}"
                ),
            };
            let (word, rest) = formula.split_at(length);
            tokens.push(self.token(word)?);
            formula = rest.trim_start();
        }
        Ok(tokens)
    }

    fn token(&self, word: &str) -> Result<Token> {
        if word.starts_with(starts_name) && word != TIME {
            let known = || self.events.iter().map(|alias| format!("{}, ", alias.name));
            return self.position(word).map(Token::Alias).with_context(|| {
                format!(
                    "no event above is called {word:?}; the names are {}{TIME}",
                    known().collect::<String>()
                )
            });
        }
        let is_number = word.parse().is_ok_and(f64::is_finite);
        ensure!(
            is_number || !word.starts_with(|first: char| first.is_ascii_digit() || first == '.'),
            "{word:?} is not a number"
        );
        Ok(Token::Text(word.into()))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.events.iter().position(|alias| alias.name == name)
    }
}

/// What stands before and after the first `=`, if both are there.
fn sides(text: &str) -> Option<(&str, &str)> {
    let (left, right) = text.split_once('=')?;
    Some((left.trim(), right.trim())).filter(|(left, right)| !left.is_empty() && !right.is_empty())
}

fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

fn continues_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// A sign belongs to a number only after the `e` of its exponent.
pub(super) fn length_of_number(text: &str) -> usize {
    let belongs = |&(at, character): &(usize, char)| match character {
        '+' | '-' => text[..at].ends_with(['e', 'E']),
        _ => continues_name(character) || character == '.',
    };
    let end = text.char_indices().find(|place| !belongs(place));
    end.map_or(text.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../../tests/samples/group-v1.txt");

    #[test]
    fn reads_the_stored_sample() {
        let group = group(SAMPLE, "sample").unwrap();
        assert_eq!(group.about, "Page faults, and what they cost");
        let choices: Vec<_> = group
            .events
            .iter()
            .map(|alias| alias.choices.join(" "))
            .collect();
        assert_eq!(
            choices,
            [
                "no-such-event page-faults",
                "minor-faults:u=1:k=0",
                "task-clock"
            ]
        );
        let shown = |metric: &Metric| {
            let formula = metric
                .substituted(|index| Some(format!("E{index}")))
                .unwrap();
            format!("{}|{}|{formula}", metric.name, metric.unit)
        };
        assert_eq!(
            group.metrics.iter().map(shown).collect::<Vec<_>>(),
            [
                "touched memory|MiB|E1 * 4096 / ( 1024 * 1024 )",
                "faults per CPU second||E0 / ( 1.0E-09 * E2 )",
                "fault rate|1/s|E0 / time",
            ]
        );
    }

    #[test]
    fn takes_any_line_ends_and_spacing() {
        for text in [
            format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
            SAMPLE.replace('\n', "\r"),
            SAMPLE
                .replace('\n', " \n\n\t")
                .replace(" = ", "=")
                .replace("\tevent ", "EVENT\t"),
        ] {
            assert_eq!(
                group(&text, "variant").unwrap(),
                group(SAMPLE, "sample").unwrap()
            );
        }
    }

    #[test]
    fn an_error_names_the_file_the_line_and_the_cause() {
        let complaint = |text: &str| format!("{:#}", group(text, "g.txt").unwrap_err());
        let deep = format!("metric m = {}a{}", "(".repeat(40), ")".repeat(40));
        for (line, cause) in [
            ("evnt b = cycles", "not \"evnt\""),
            ("event cycles", "NAME = EVENT"),
            ("event page-faults = faults", "letters"),
            ("event time = cycles", "another name"),
            ("event a = cycles", "already"),
            ("event b = cycles |", "missing"),
            ("event b = cycles + faults", "not one event"),
            ("metric [s] = a", "no name"),
            ("metric m = a / b", "the names are a, time"),
            ("metric m = a * 1,5", "no ','"),
            ("metric m = a * 1.2.3", "not a number"),
            ("metric m = a * 1e999", "not a number"),
            ("metric m = 2 a", "\"a\" where an operator"),
            ("metric m = (a", "parenthesis"),
            (&deep, "nested"),
        ] {
            let complaint = complaint(&format!("version 1\n\nevent a = faults\n{line}"));
            assert!(
                complaint.starts_with("g.txt:4: ") && complaint.contains(cause),
                "{complaint}"
            );
        }
        assert!(
            complaint("# new\nversion 2")
                .starts_with("g.txt:2: this papi reads groups of version 1")
        );
        assert!(complaint("event a = faults").contains("'version 1'"));
        assert!(complaint("").contains("no event"));
    }
}
