//! Formulas of presets, groups and reports: parsed once, then evaluated without allocating.
//!
//! The crate is internal, and may change in any release.

#![forbid(unsafe_code)]

mod parse;
#[cfg(test)]
mod tests;

use std::fmt::Write;

use rpapi_os::{Error, ErrorKind, Result};

/// The most values that an evaluation holds at once, and so the deepest nesting.
const MAX_DEPTH: usize = 32;
/// Bounds on definitions that build on each other, which could double in size with each one.
const MAX_EXPANDED_STEPS: usize = 512;
const MAX_EXPANDED_OPERANDS: usize = 64;

/// Arithmetic on the values of named events.
///
/// Sums, differences and products of integers are exact. A quotient is a float until the end,
/// where the result is truncated. Division by zero gives zero.
///
/// ```
/// let formula = rpapi_formula::Formula::parse("(loads + stores) * 64 / cycles")?;
/// assert_eq!(formula.operands(), ["loads", "stores", "cycles"]);
/// assert_eq!(formula.postfix(), "N0|N1|+|64|*|N2|/|");
/// # Ok::<(), rpapi_os::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    operands: Vec<String>,
    steps: Vec<Step>,
}

/// The kinds of formula that listings tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One event, as it is.
    Single,
    /// The sum of all operands.
    Sum,
    /// The first operand less all the others.
    Difference,
    /// Anything else.
    General,
}

impl Shape {
    /// PAPI's name for this kind of derivation.
    pub fn papi_name(self) -> &'static str {
        match self {
            Self::Single => "NOT_DERIVED",
            Self::Sum => "DERIVED_ADD",
            Self::Difference => "DERIVED_SUB",
            Self::General => "DERIVED_POSTFIX",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Operand(usize),
    Constant(Number),
    Apply(char),
}

/// An operand's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Exact.
    Integer(i64),
    /// Inexact.
    Float(f64),
}

impl Number {
    fn to_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Without its fraction.
    pub fn truncated(self) -> i64 {
        match self {
            Self::Integer(value) => value,
            Self::Float(value) => value as i64,
        }
    }

    fn apply(self, operator: char, right: Self) -> Self {
        let exact = match (self, operator, right) {
            (Self::Integer(a), '+', Self::Integer(b)) => a.checked_add(b),
            (Self::Integer(a), '-', Self::Integer(b)) => a.checked_sub(b),
            (Self::Integer(a), '*', Self::Integer(b)) => a.checked_mul(b),
            _ => None,
        };
        let (a, b) = (self.to_float(), right.to_float());
        let inexact = match operator {
            '+' => a + b,
            '-' => a - b,
            '*' => a * b,
            _ if b == 0.0 => 0.0,
            _ => a / b,
        };
        exact.map_or(Self::Float(inexact), Self::Integer)
    }
}

impl Formula {
    /// One event, as it is.
    pub fn single(name: &str) -> Self {
        Self {
            operands: vec![name.to_owned()],
            steps: vec![Step::Operand(0)],
        }
    }

    /// A formula without operands.
    pub fn constant(value: i64) -> Self {
        Self {
            operands: Vec::new(),
            steps: vec![Step::Constant(Number::Integer(value))],
        }
    }

    /// Puts the formulas of `terms` in the place of the operands with their names, which must all
    /// be there. The result has the operands of every term, used or not, in the order of the terms.
    pub fn substituted(&self, terms: &[(&str, &Self)]) -> Result<Self> {
        let mut result = Self::empty();
        let renumbered = |(_, term): &(&str, &Self)| -> Vec<Step> {
            let places: Vec<_> = term
                .operands
                .iter()
                .map(|name| result.place_of(name))
                .collect();
            let renumber = |step: &Step| match *step {
                Step::Operand(index) => Step::Operand(places[index]),
                other => other,
            };
            term.steps.iter().map(renumber).collect()
        };
        let expansions: Vec<_> = terms.iter().map(renumbered).collect();
        for step in &self.steps {
            if let Step::Operand(index) = *step {
                let term = terms.iter().position(|term| term.0 == self.operands[index]);
                let term = term.ok_or_else(|| malformed("has an operand that is not defined"))?;
                result.steps.extend(&expansions[term]);
            } else {
                result.steps.push(*step);
            }
            if result.steps.len() > MAX_EXPANDED_STEPS {
                return Err(malformed(
                    "has more than 512 operands and operators, with those of the events that it uses",
                ));
            }
        }
        if result.operands.len() > MAX_EXPANDED_OPERANDS {
            return Err(malformed("needs more than 64 native events"));
        }
        result.checked()
    }

    /// The same formula over other names, which must differ from each other.
    pub fn renamed(mut self, rename: impl Fn(&str) -> String) -> Self {
        self.operands
            .iter_mut()
            .for_each(|name| *name = rename(name));
        self
    }

    fn empty() -> Self {
        Self {
            operands: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// The index of the operand `name`, which is added if it is new.
    fn place_of(&mut self, name: &str) -> usize {
        let known = self.operands.iter().position(|known| known == name);
        known.unwrap_or_else(|| {
            self.operands.push(name.to_owned());
            self.operands.len() - 1
        })
    }

    /// Every formula passes this as it is made, so that evaluating it cannot fail.
    fn checked(self) -> Result<Self> {
        let mut height = 0;
        for step in &self.steps {
            height = match step {
                Step::Apply(_) if height < 2 => return Err(malformed("lacks an operand")),
                Step::Apply(_) => height - 1,
                _ if height == MAX_DEPTH => return Err(too_deep()),
                _ => height + 1,
            };
        }
        match height {
            _ if self.operands.is_empty() => Err(malformed("names no event")),
            1 => Ok(self),
            _ => Err(malformed("lacks an operator")),
        }
    }

    /// The names of the events, each once, in order of first appearance.
    pub fn operands(&self) -> &[String] {
        &self.operands
    }

    /// What kind of formula this is.
    pub fn shape(&self) -> Shape {
        let is_chain = |operator| {
            let rest =
                (1..self.operands.len()).flat_map(|i| [Step::Operand(i), Step::Apply(operator)]);
            self.steps
                .iter()
                .copied()
                .eq(std::iter::once(Step::Operand(0)).chain(rest))
        };
        match self.operands.len() {
            1 if self.steps == [Step::Operand(0)] => Shape::Single,
            _ if is_chain('+') => Shape::Sum,
            _ if is_chain('-') => Shape::Difference,
            _ => Shape::General,
        }
    }

    /// Whether it is a sum of its operands with weights. Only then is the difference of two of its
    /// values its value for the time between them.
    pub fn is_linear(&self) -> bool {
        #[derive(Clone, Copy)]
        enum Part {
            Constant(Number),
            Linear,
        }
        use Part::{Constant, Linear};
        let apply = |left, operator, right| match (left, operator, right) {
            (Constant(a), _, Constant(b)) => Some(Constant(Number::apply(a, operator, b))),
            (Linear, '+' | '-', Linear)
            | (Linear, '*' | '/', Constant(_))
            | (Constant(_), '*', Linear)
            | (Constant(Number::Integer(0)), '-', Linear) => Some(Linear),
            _ => None,
        };
        self.fold(|_| Linear, Constant, apply).is_some()
    }

    /// The formula in PAPI's postfix notation.
    pub fn postfix(&self) -> String {
        self.steps.iter().fold(String::new(), |mut text, step| {
            // Writing to a string cannot fail.
            let _ = match step {
                Step::Operand(index) => write!(text, "N{index}|"),
                Step::Constant(Number::Integer(value)) => write!(text, "{value}|"),
                // With a point or an exponent, or it would be read back as an integer.
                Step::Constant(Number::Float(value)) => write!(text, "{value:?}|"),
                Step::Apply(operator) => write!(text, "{operator}|"),
            };
            text
        })
    }

    /// The formula as [`parse_among`](Self::parse_among) reads it.
    pub fn infix(&self) -> String {
        // Each part has the precedence of its last operator.
        let mut parts: Vec<(String, u8)> = Vec::new();
        for step in &self.steps {
            let part = match *step {
                Step::Operand(index) => (self.operands[index].clone(), 2),
                Step::Constant(Number::Integer(value)) => (value.to_string(), 2),
                Step::Constant(Number::Float(value)) => (format!("{value:?}"), 2),
                Step::Apply(operator) => {
                    let precedence = u8::from("*/".contains(operator));
                    let mut operand = |least| match parts.pop().unwrap_or_default() {
                        (text, own) if own < least => format!("({text})"),
                        (text, _) => text,
                    };
                    let (right, left) = (operand(precedence + 1), operand(precedence));
                    (format!("{left} {operator} {right}"), precedence)
                }
            };
            parts.push(part);
        }
        parts.pop().unwrap_or_default().0
    }

    /// The [postfix](Self::postfix) notation, or nothing if the [shape](Self::shape) says it all, as in PAPI's listings.
    pub fn listed_postfix(&self) -> String {
        match self.shape() {
            Shape::General => self.postfix(),
            _ => String::new(),
        }
    }

    /// The value in floating point, given that of each of the [`operands`](Self::operands). There is
    /// none if the formula divides by zero, or if any step of it is infinite or NaN.
    ///
    /// ```
    /// let formula = rpapi_formula::Formula::parse("1 / (a / b)")?;
    /// assert_eq!(formula.evaluate_float(|index| [4.0, 1.0][index]), Some(0.25));
    /// assert_eq!(formula.evaluate_float(|index| [4.0, 0.0][index]), None);
    /// # Ok::<(), rpapi_os::Error>(())
    /// ```
    pub fn evaluate_float(&self, operand: impl Fn(usize) -> f64) -> Option<f64> {
        let apply = |left: f64, operator, right: f64| {
            let is_defined =
                left.is_finite() && right.is_finite() && (operator, right) != ('/', 0.0);
            let value = Number::Float(left).apply(operator, Number::Float(right));
            is_defined.then_some(value.to_float())
        };
        self.fold(operand, Number::to_float, apply)
            .filter(|value| value.is_finite())
    }

    /// Its value, given that of each operand.
    pub fn evaluate(&self, operand: impl Fn(usize) -> Number) -> i64 {
        let apply = |left: Number, operator, right| Some(left.apply(operator, right));
        self.fold(operand, |value| value, apply)
            .map_or(0, Number::truncated)
    }

    /// Runs the steps on a stack of `T`, for as long as `apply` gives a result.
    #[inline]
    fn fold<T: Copy>(
        &self,
        operand: impl Fn(usize) -> T,
        constant: impl Fn(Number) -> T,
        apply: impl Fn(T, char, T) -> Option<T>,
    ) -> Option<T> {
        let mut stack = [constant(Number::Integer(0)); MAX_DEPTH];
        let mut height = 0;
        for step in &self.steps {
            let value = match *step {
                Step::Operand(index) => operand(index),
                Step::Constant(value) => constant(value),
                Step::Apply(operator) => {
                    height -= 2;
                    apply(stack[height], operator, stack[height + 1])?
                }
            };
            stack[height] = value;
            height += 1;
        }
        Some(stack[0])
    }
}

fn malformed(problem: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("the formula {problem}"))
}

fn too_deep() -> Error {
    malformed("is nested more than 32 deep")
}
