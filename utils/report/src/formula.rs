//! A metric's formula, with its operands found in a row of values.

use rpapi_formula::Formula;

/// The operand that stands for the seconds that passed.
pub(crate) const TIME: &str = "time";

#[derive(Debug)]
pub(crate) struct Bound {
    formula: Formula,
    /// For each operand, its place in a row.
    places: Vec<usize>,
}

impl Bound {
    /// The error says what is wrong with the text, or names an operand that has no place.
    pub(crate) fn new(
        parsed: rpapi_os::Result<Formula>,
        place: impl Fn(&str) -> Option<usize>,
    ) -> Result<Self, String> {
        let formula = parsed.map_err(|error| error.to_string())?;
        let places = formula
            .operands()
            .iter()
            .map(|name| place(name).ok_or_else(|| format!("{name} was not counted")))
            .collect::<Result<_, _>>()?;
        Ok(Self { formula, places })
    }

    pub(crate) fn places(&self) -> &[usize] {
        &self.places
    }

    /// NaN stands for an unknown value, in the row and in the result.
    pub(crate) fn evaluate(&self, row: &[f64]) -> f64 {
        let operand = |index: usize| row.get(self.places[index]).copied().unwrap_or(f64::NAN);
        self.formula.evaluate_float(operand).unwrap_or(f64::NAN)
    }
}
