//! From text to a formula.

use std::iter::Peekable;

use rpapi_os::{Error, Result};

use super::{Formula, MAX_DEPTH, Number, Step, malformed, too_deep};

const MAX_LENGTH: usize = 4096;

fn is_symbol(character: char) -> bool {
    "+-*/()".contains(character)
}

fn ends_word(character: char) -> bool {
    is_symbol(character) || character.is_whitespace()
}

fn check_length(text: &str) -> Result<()> {
    if text.len() > MAX_LENGTH {
        return Err(malformed("is longer than 4096 bytes"));
    }
    Ok(())
}

fn number(word: &str) -> Option<Number> {
    let float = || word.parse().ok().filter(|value: &f64| value.is_finite());
    let integer = word.parse().ok().map(Number::Integer);
    integer.or_else(|| float().map(Number::Float))
}

/// The number or the longest of `names` with which `text` begins, if a word ends there.
fn leading_operand<'a>(text: &'a str, names: &[&'a str]) -> Option<&'a str> {
    let is_there = |name: &&str| {
        text.split_at_checked(name.len())
            .is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(name) && rest.chars().next().is_none_or(ends_word)
            })
    };
    let found = names
        .iter()
        .copied()
        .filter(|name| !name.is_empty())
        .filter(is_there);
    // Of names that differ in letter case only, the one that is spelt so.
    let name = found.max_by_key(|name| (name.len(), text.starts_with(name)));
    // The sign of an exponent does not end a number, so one may reach to the second end.
    let ends = text.match_indices(ends_word).map(|(at, _)| at);
    let mut words = ends.chain([text.len()]).take(2).map(|end| &text[..end]);
    name.or_else(|| words.find(|word| number(word).is_some()))
}

fn unknown(word: &str, names: &[&str]) -> Error {
    let word = &word[..word.floor_char_boundary(40)];
    malformed(&format!(
        "has {word:?}, which is not a number, one of + - * /, or one of {}",
        names.join(" ")
    ))
}

impl Formula {
    /// Parses infix text with `+ - * /`, parentheses and numbers. Spaces must surround an
    /// operator, because event names contain hyphens and slashes.
    pub fn parse(text: &str) -> Result<Self> {
        check_length(text)?;
        let spaced = text.replace('(', " ( ").replace(')', " ) ");
        Parser::run(spaced.split_whitespace())
    }

    /// Like [`parse`](Self::parse), for a formula whose operands are all among `names`, in any letter
    /// case. Operators then need no spaces: where one name begins another, the longer is meant.
    ///
    /// ```
    /// let names = ["time", "page-faults"];
    /// let formula = rpapi_formula::Formula::parse_among("page-faults/time-1", &names)?;
    /// assert_eq!(formula.operands(), ["page-faults", "time"]);
    /// # Ok::<(), rpapi_os::Error>(())
    /// ```
    pub fn parse_among(text: &str, names: &[&str]) -> Result<Self> {
        check_length(text)?;
        let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
        while !rest.is_empty() {
            let symbol = rest.starts_with(is_symbol).then(|| &rest[..1]);
            let token = symbol.or_else(|| leading_operand(rest, names));
            let word = || rest.split(ends_word).next().unwrap_or(rest);
            let token = token.ok_or_else(|| unknown(word(), names))?;
            tokens.push(token);
            rest = rest[token.len()..].trim_start();
        }
        Parser::run(tokens.into_iter())
    }

    /// Parses PAPI's postfix notation, such as `N0|N1|+|`, with operands from `names`.
    pub fn parse_postfix(text: &str, names: &[&str]) -> Result<Self> {
        check_length(text)?;
        let mut formula = Self::empty();
        for word in text.split('|').flat_map(str::split_whitespace) {
            let name = names.iter().find(|name| name.eq_ignore_ascii_case(word));
            let step = match (word.parse(), name) {
                (Ok(operator @ ('+' | '-' | '*' | '/')), _) => Step::Apply(operator),
                (_, Some(name)) => Step::Operand(formula.place_of(name)),
                _ => Step::Constant(number(word).ok_or_else(|| unknown(word, names))?),
            };
            formula.steps.push(step);
        }
        formula.checked()
    }
}

/// Recursive descent. Each method takes the number of values that wait on the evaluation stack,
/// with one more for each open parenthesis, which bounds the recursion.
struct Parser<Tokens: Iterator> {
    tokens: Peekable<Tokens>,
    formula: Formula,
}

impl<'a, Tokens: Iterator<Item = &'a str>> Parser<Tokens> {
    fn run(tokens: Tokens) -> Result<Formula> {
        let mut parser = Self {
            tokens: tokens.peekable(),
            formula: Formula::empty(),
        };
        parser.sum(0)?;
        match parser.tokens.next() {
            None => parser.formula.checked(),
            Some(token) => Err(malformed(&format!(
                "has {token:?} where an operator belongs"
            ))),
        }
    }

    fn sum(&mut self, depth: usize) -> Result<()> {
        self.chain(['+', '-'], Self::product, depth)
    }

    fn product(&mut self, depth: usize) -> Result<()> {
        self.chain(['*', '/'], Self::term, depth)
    }

    fn chain(
        &mut self,
        operators: [char; 2],
        part: fn(&mut Self, usize) -> Result<()>,
        depth: usize,
    ) -> Result<()> {
        part(self, depth)?;
        while let Some(operator) = self.tokens.peek().and_then(|token| token.parse().ok())
            && operators.contains(&operator)
        {
            self.tokens.next();
            part(self, depth + 1)?;
            self.formula.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn term(&mut self, depth: usize) -> Result<()> {
        if depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        let step = match self.tokens.next() {
            None | Some(")" | "+" | "*" | "/") => return Err(malformed("lacks an operand")),
            Some("(") => {
                self.sum(depth + 1)?;
                let closed = self.tokens.next_if_eq(&")");
                return closed
                    .map(drop)
                    .ok_or_else(|| malformed("lacks a closing parenthesis"));
            }
            Some("-") => {
                self.formula.steps.push(Step::Constant(Number::Integer(0)));
                self.term(depth + 1)?;
                Step::Apply('-')
            }
            Some(word) => number(word).map_or_else(
                || Step::Operand(self.formula.place_of(word)),
                Step::Constant,
            ),
        };
        self.formula.steps.push(step);
        Ok(())
    }
}
