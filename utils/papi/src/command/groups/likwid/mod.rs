//! Reads a group in LIKWID's format. `docs/stat.md` says how its events are counted.

mod events;
mod formula;

use anyhow::{Context, Result, bail, ensure};

use super::{Alias, Group, Metric, parse};

/// A line of the section EVENTSET.
struct Counter {
    /// What formulas call it: the counter, with its options if it has any.
    name: String,
    /// The factor from our event's unit to LIKWID's.
    scale: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Section {
    Head,
    Events,
    Metrics,
}

/// Each line that says something: its number, its first word, and the whole of it.
fn statements(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    parse::lines(text).filter_map(|(line, number)| {
        let first = line.split_whitespace().next()?;
        (!first.starts_with('#')).then_some((number, first, line.trim()))
    })
}

pub(super) fn is_format_of(text: &str) -> bool {
    let keywords = ["SHORT", "REQUIRE_NOHT", "EVENTSET", "METRICS", "LONG"];
    (statements(text).next()).is_some_and(|(_, first, _)| keywords.contains(&first))
}

/// An error starts with `origin` and the line's number.
pub(super) fn group(text: &str, origin: &str) -> Result<Group> {
    let mut group = Group {
        names_missing_metrics: true,
        ..Group::default()
    };
    let (mut section, mut counters, mut metrics) = (Section::Head, Vec::new(), Vec::new());
    for (number, first, line) in statements(text) {
        match (first, section) {
            ("LONG", _) => break,
            ("SHORT", _) => group.about = line[first.len()..].trim().into(),
            // Its authors trust the metrics only where a core runs one thread.
            ("REQUIRE_NOHT", _) => group.needs_whole_cores = true,
            ("EVENTSET", _) => section = Section::Events,
            ("METRICS", _) => section = Section::Metrics,
            (_, Section::Events) => {
                let (counter, alias) = event(line).with_context(|| format!("{origin}:{number}"))?;
                counters.push(counter);
                group.events.push(alias);
            }
            (_, Section::Metrics) => metrics.push((number, line)),
            (_, Section::Head) => bail!(
                "{origin}:{number}: in LIKWID's format, SHORT, EVENTSET, METRICS or LONG must come here, not {first:?}"
            ),
        }
    }
    ensure!(
        !counters.is_empty(),
        "{origin}: the group has no event; list them below a line 'EVENTSET'"
    );
    for (number, line) in metrics {
        let (title, text) = formula::split(line).with_context(|| {
            format!("{origin}:{number}: write a metric as 'NAME [UNIT] FORMULA'")
        })?;
        let (name, unit) = parse::name_and_unit(&title);
        // LIKWID's own files have wrong formulas, which must not cost the other metrics.
        match formula::tokens(&text, &counters) {
            Ok(formula) => group.metrics.push(Metric {
                name: name.into(),
                unit: unit.into(),
                formula,
            }),
            Err(error) => {
                (group.faulty_metrics).push((title, format!("{origin}:{number}: {error:#}")))
            }
        }
    }
    // Metrics are told apart by their names, and LIKWID's may differ in their units alone.
    let names: Vec<_> = group.metrics.iter().map(|it| it.name.clone()).collect();
    for metric in group.metrics.iter_mut().filter(|it| !it.unit.is_empty()) {
        if names.iter().filter(|name| **name == metric.name).count() > 1 {
            metric.name = format!("{} ({})", metric.name, metric.unit);
        }
    }
    Ok(group)
}

fn event(line: &str) -> Result<(Counter, Alias)> {
    let words = line
        .split_whitespace()
        .take_while(|it| !it.starts_with('#'));
    let (name, event) = match words.collect::<Vec<_>>()[..] {
        [counter, event] => (counter.to_owned(), event),
        [counter, event, options] => (format!("{counter}:{options}"), event),
        _ => bail!("write an event as 'COUNTER EVENT', such as 'FIXC0 INSTR_RETIRED_ANY'"),
    };
    let (alias, scale) = events::translate(&name, event);
    Ok((Counter { name, scale }, alias))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "SHORT Pace and power\n\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY\nPMC1:EDGEDETECT A_B\nPMC1 A_B\n\
        PWR0  PWR_PKG_ENERGY\n\nMETRICS\nRuntime (RDTSC) [s] time\nPower [W]  PWR0/time\nPower [mW] 1.E+03*PWR0/time\n\
        Length PMC1/PMC1:EDGEDETECT\nSum of two (FIXC0 +  PMC1) * 2\nLess FIXC0 - PMC1\nTypo PM5/2\nOpen (FIXC0\n\n\
        LONG\nEVENTSET is a word of this text.\n";

    #[test]
    fn formulas_keep_their_meaning() {
        let group = group(SAMPLE, "g.txt").unwrap();
        assert_eq!(group.about, "Pace and power");
        let shown = |metric: &Metric| {
            let formula = metric.substituted(|index| Some(format!("E{index}")));
            format!("{}|{}|{}", metric.name, metric.unit, formula.unwrap())
        };
        assert_eq!(
            group.metrics.iter().map(shown).collect::<Vec<_>>(),
            [
                "Runtime (RDTSC)|s|time",
                "Power (W)|W|( 1e-9 * E3 ) / time",
                "Power (mW)|mW|1.E+03 * ( 1e-9 * E3 ) / time",
                "Length||E2 / E1",
                "Sum of two||( E0 + E2 ) * 2",
                "Less||E0 - E2",
            ]
        );
        let [(typo, unknown), (open, unclosed)] = &group.faulty_metrics[..] else {
            panic!("{:?}", group.faulty_metrics);
        };
        assert!(typo == "Typo" && unknown.starts_with("g.txt:16: ") && unknown.contains("PM5"));
        assert!(open == "Open" && unclosed.contains("parenthesis"));
    }

    #[test]
    fn takes_any_line_ends_and_spacing() {
        for text in [
            format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
            SAMPLE.replace('\n', "\r"),
            SAMPLE
                .replace(" [", "\t[")
                .replace("0 ", "0\t")
                .replace('\n', " \n\t"),
            SAMPLE[..SAMPLE.find("\n\nLONG").unwrap()].into(),
        ] {
            assert!(is_format_of(&text));
            assert_eq!(group(&text, "g").unwrap(), group(SAMPLE, "g").unwrap());
        }
    }

    #[test]
    fn an_error_names_the_line_and_the_remedy() {
        for (text, expected) in [
            ("SHORT a\nFIXC0 A", "g:2: in LIKWID's format"),
            ("EVENTSET\n\nFIXC0", "g:3: write an event"),
            ("EVENTSET\nFIXC0 A\nMETRICS\ntime", "g:4: write a metric"),
            ("SHORT a", "g: the group has no event"),
        ] {
            let complaint = format!("{:#}", group(text, "g").unwrap_err());
            assert!(complaint.starts_with(expected), "{complaint}");
        }
    }
}
