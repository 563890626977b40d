//! The formulas of LIKWID's metrics.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rpapi_formula::Formula;

use super::super::{TIME, Token, parse};
use super::Counter;

const OPERATORS: [char; 4] = ['+', '-', '*', '/'];

/// A metric's title and its formula. That is the last word, with the words before it that it is plainly a part of.
pub(super) fn split(line: &str) -> Option<(String, String)> {
    let mut words: Vec<_> = line.split_whitespace().collect();
    let mut formula = words.pop()?.to_owned();
    while let [_, .., last] = words[..]
        && (last.ends_with(OPERATORS)
            || last.ends_with('(')
            || formula.starts_with(['+', '*', '/', ')'])
            || formula.starts_with("- "))
    {
        formula = format!("{last} {formula}");
        words.pop();
    }
    (!words.is_empty()).then(|| (words.join(" "), formula))
}

pub(super) fn tokens(mut formula: &str, counters: &[Counter]) -> Result<Vec<Token>> {
    let text = |text: &str| Token::Text(text.into());
    let mut tokens = Vec::new();
    while let Some(first) = formula.chars().next() {
        let is_end = |it: char| OPERATORS.contains(&it) || "() ".contains(it);
        let length = match first {
            '0'..='9' | '.' => parse::length_of_number(formula),
            _ if is_end(first) => 1,
            _ => formula.find(is_end).unwrap_or(formula.len()),
        };
        let (word, rest) = formula.split_at(length);
        formula = rest.trim_start();
        match (position(word, counters), word) {
            (Some(index), _) => match counters[index].scale {
                Some(scale) => tokens.extend([
                    text("("),
                    text(scale),
                    text("*"),
                    Token::Alias(index),
                    text(")"),
                ]),
                None => tokens.push(Token::Alias(index)),
            },
            (_, "inverseClock") => tokens.push(text(&format!("{:e}", inverse_clock()?))),
            (_, "num_sockets" | "num_numadomains") => {
                bail!(
                    "it uses {word} to scale counters of the uncore; 'papi stat -g memory' counts the traffic to memory"
                )
            }
            _ if is_end(first) || word == TIME => tokens.push(text(word)),
            _ if !first.is_alphabetic() && word.parse().is_ok_and(f64::is_finite) => {
                tokens.push(text(word))
            }
            _ => bail!("{word:?} is neither a number nor one counter of the EVENTSET"),
        }
    }
    let words = tokens.iter().map(|token| match token {
        Token::Alias(_) => "event",
        Token::Text(text) => text,
    });
    Formula::parse(&words.collect::<Vec<_>>().join(" ")).context("its formula is not valid")?;
    Ok(tokens)
}

/// A counter's options may be left out if that leaves no doubt.
fn position(word: &str, counters: &[Counter]) -> Option<usize> {
    let only = |is_meant: &dyn Fn(&str) -> bool| {
        let mut found = (0..counters.len()).filter(|&index| is_meant(&counters[index].name));
        found.next().filter(|_| found.next().is_none())
    };
    only(&|name| name == word).or_else(|| only(&|name| name.split(':').next() == Some(word)))
}

/// The seconds of one cycle at the nominal clock rate, which is that of the time-stamp counter.
fn inverse_clock() -> Result<f64> {
    static MEASURED: LazyLock<f64> = LazyLock::new(|| {
        let (cycles, nanoseconds) = both_clocks();
        std::thread::sleep(Duration::from_millis(5));
        let (later_cycles, later_nanoseconds) = both_clocks();
        1e-9 * (later_nanoseconds - nanoseconds) as f64 / (later_cycles - cycles) as f64
    });
    ensure!(
        cfg!(target_arch = "x86_64") && MEASURED.is_normal() && *MEASURED > 0.0,
        "it uses inverseClock, and this CPU does not report its nominal clock rate"
    );
    Ok(*MEASURED)
}

/// Of several readings, the one that was interrupted least.
fn both_clocks() -> (i64, i64) {
    let readings = (0..16).map(|_| {
        let before = rpapi_machine::real_cycles();
        let nanoseconds = rpapi_os::clock::raw_ns();
        let taken = rpapi_machine::real_cycles() - before;
        (taken.abs(), before + taken / 2, nanoseconds)
    });
    let (_, cycles, nanoseconds) = readings.min().unwrap_or_default();
    (cycles, nanoseconds)
}
