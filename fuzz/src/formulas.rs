//! Formulas in infix notation. Those in postfix notation come only in definitions.

use rpapi_formula::Formula;

use crate::assert_printable;

const NAMES: [&str; 6] = ["a", "A", "a-b", "b", "msr/tsc/", "time"];

/// A formula has the value of its postfix text, and both parsers give it the same.
pub fn formulas(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let [spaced, among] = [Formula::parse(&text), Formula::parse_among(&text, &NAMES)]
        .map(|parsed| parsed.map_err(|error| assert_printable(&error.to_string())));
    for formula in [&spaced, &among].into_iter().flatten() {
        assert_eq!(value(formula), value_of_postfix(formula));
    }
    if let Ok(spaced) = &spaced {
        let names: Vec<_> = spaced.operands().iter().map(String::as_str).collect();
        // Without spaces, any other name could be part of a number or begin with an operator.
        if names.iter().all(|it| it.starts_with(char::is_alphabetic))
            && let Ok(among) = Formula::parse_among(&text, &names)
        {
            assert_eq!(among.operands(), names);
            assert_eq!(value(&among), value(spaced));
        }
    }
    spaced.is_ok() || among.is_ok()
}

fn operand(index: usize) -> f64 {
    3.0 + 4.0 * index as f64
}

fn value(formula: &Formula) -> Option<f64> {
    formula.evaluate_float(operand)
}

fn value_of_postfix(formula: &Formula) -> Option<f64> {
    let mut stack = Vec::<f64>::new();
    for word in formula.postfix().split_terminator('|') {
        let value = if let "+" | "-" | "*" | "/" = word {
            let (right, left) = (stack.pop().unwrap(), stack.pop().unwrap());
            match word {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                _ => left / right,
            }
        } else if let Some(index) = word.strip_prefix('N') {
            operand(index.parse().unwrap())
        } else {
            word.parse().unwrap()
        };
        stack.push(value.is_finite().then_some(value)?);
    }
    assert_eq!(stack.len(), 1);
    stack.pop()
}
