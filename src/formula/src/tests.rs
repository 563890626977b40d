use proptest::prelude::*;

use super::*;

fn value(text: &str, operands: &[i64]) -> i64 {
    Formula::parse(text)
        .unwrap()
        .evaluate(|index| Number::Integer(operands[index]))
}

#[test]
fn follows_precedence_and_associativity() {
    assert_eq!(value("a + b * c", &[1, 2, 3]), 7);
    assert_eq!(value("(a + b) * c", &[1, 2, 3]), 9);
    assert_eq!(value("a - b - c", &[10, 2, 3]), 5);
    assert_eq!(value("a / b * 10", &[1, 2]), 5);
    assert_eq!(value("L1-LOADS - L1-MISSES + L1-LOADS * 0.5", &[10, 4]), 11);
}

#[test]
fn integers_stay_exact_and_division_by_zero_gives_zero() {
    assert_eq!(value("a + b", &[1 << 60, 1]), (1 << 60) + 1);
    assert_eq!(value("a * b", &[i64::MAX, 2]), i64::MAX);
    assert_eq!(value("a / b", &[5, 0]), 0);
}

#[test]
fn tells_shapes_apart() {
    let shape = |text| Formula::parse(text).unwrap().shape();
    assert_eq!(shape("(a)"), Shape::Single);
    assert_eq!(shape("a + b + c"), Shape::Sum);
    assert_eq!(shape("a - b - c"), Shape::Difference);
    assert_eq!(shape("a + a"), Shape::General);
    assert_eq!(shape("a - (b - c)"), Shape::General);
}

#[test]
fn tells_weighted_sums_from_other_formulas() {
    let is_linear = |text| Formula::parse(text).unwrap().is_linear();
    for text in ["a", "(a + b) * (512 / 128) - c / 2", "- a + 2 * b"] {
        assert!(is_linear(text), "{text}");
    }
    for text in ["a / b", "a * b", "1 / a", "a + 1", "2 * (a / b) + c"] {
        assert!(!is_linear(text), "{text}");
    }
}

#[test]
fn refuses_malformed_text() {
    for text in [
        "",
        "1 + 2",
        "a +",
        "+ a",
        "a b",
        "(a",
        "a)",
        "()",
        &"(".repeat(4000),
    ] {
        assert!(Formula::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_complaint_sends_no_command_to_the_terminal() {
    let error = Formula::parse("a \x1b[2J").unwrap_err();
    assert!(error.message().contains(r#""\u{1b}[2J" where"#), "{error}");
}

#[test]
fn whatever_parses_fits_the_stack() {
    let nested = |depth| format!("{}a{}", "a + a * (".repeat(depth), ")".repeat(depth));
    for depth in 0..=10 {
        assert_eq!(value(&nested(depth), &[1]), depth as i64 + 1);
    }
    assert!(Formula::parse(&nested(11)).is_err());
}

fn among(text: &str, names: &[&str]) -> Result<String> {
    let formula = Formula::parse_among(text, names)?;
    Ok(format!(
        "{} {}",
        formula.postfix(),
        formula.operands.join(" ")
    ))
}

#[test]
fn known_names_need_no_spaces() {
    let names = ["a", "a-b", "b", "msr/tsc/", "e"];
    let cases = [
        ("a*2/b", "N0|2|*|N1|/| a b"),
        ("a-b-b", "N0|N1|-| a-b b"),
        ("a - b", "N0|N1|-| a b"),
        ("A/msr/tsc/+1e-3*e", "N0|N1|/|0.001|N2|*|+| a msr/tsc/ e"),
        ("2*-(a)", "2|0|N0|-|*| a"),
    ];
    for (text, expected) in cases {
        assert_eq!(among(text, &names).unwrap(), expected);
    }
    for text in ["ab", "a+c", "2a", "a%b", "a+é", "a+1.2.3", "a+inf"] {
        assert!(among(text, &names).is_err(), "{text}");
    }
}

#[test]
fn refuses_malformed_postfix() {
    let parse = |text: &str| Formula::parse_postfix(text, &["N0", "N1"]);
    assert_eq!(parse("|n0| N1 |-").unwrap().postfix(), "N0|N1|-|");
    let tall = "N0|".repeat(33) + &"+|".repeat(32);
    for text in [
        "", "|", "N0|+|", "+|N0|N1|", "N0|N1|", "N2|", "N0|N1|%|", "3|", &tall,
    ] {
        assert!(parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_float_is_still_one_after_postfix() {
    let cases = [
        ("N0*.0+N0", "N0|0.0|*|N0|+|"),
        ("N0*2.+2", "N0|2.0|*|2|+|"),
        ("N0/1e308", "N0|1e308|/|"),
    ];
    for (text, postfix) in cases {
        let formula = Formula::parse_among(text, &NAMES).unwrap();
        assert_eq!(formula.postfix(), postfix);
        assert_eq!(Formula::parse_postfix(postfix, &NAMES).unwrap(), formula);
    }
}

#[test]
fn definitions_that_double_reach_a_limit() {
    let twice = Formula::parse("x + x").unwrap();
    let doublings = std::iter::successors(Some(Formula::single("a")), |last| {
        twice.substituted(&[("x", last)]).ok()
    });
    let last = doublings.take(20).last().unwrap();
    assert_eq!(last.evaluate(|_| Number::Integer(1)), 256);
}

const NAMES: [&str; 3] = ["N0", "N1", "N2"];

/// A formula as a tree, which is written out and worked out with none of the code under test.
#[derive(Clone, Debug)]
enum Tree {
    Operand(usize),
    Constant(u8),
    Apply(Box<Tree>, char, Box<Tree>),
}

impl Tree {
    /// With only the parentheses that precedence needs.
    fn infix(&self, space: &str, least_precedence: u8) -> String {
        let Self::Apply(left, operator, right) = self else {
            return self.postfix().replace('|', "");
        };
        let precedence = u8::from("*/".contains(*operator));
        let (left, right) = (
            left.infix(space, precedence),
            right.infix(space, precedence + 1),
        );
        let text = format!("{left}{space}{operator}{space}{right}");
        if precedence < least_precedence {
            format!("({text})")
        } else {
            text
        }
    }

    fn postfix(&self) -> String {
        match self {
            Self::Operand(index) => format!("N{index}|"),
            Self::Constant(value) => format!("{value}|"),
            Self::Apply(left, operator, right) => {
                format!("{}{}{operator}|", left.postfix(), right.postfix())
            }
        }
    }

    fn value(&self, operands: &[i64; 3]) -> f64 {
        match self {
            Self::Operand(index) => operands[*index] as f64,
            Self::Constant(value) => f64::from(*value),
            Self::Apply(left, operator, right) => {
                match (left.value(operands), operator, right.value(operands)) {
                    (a, '+', b) => a + b,
                    (a, '-', b) => a - b,
                    (a, '*', b) => a * b,
                    (_, _, 0.0) => 0.0,
                    (a, _, b) => a / b,
                }
            }
        }
    }
}

/// Up to eight leaves below 64, so that a float holds every integer on the way exactly.
fn trees(operators: &'static [char]) -> impl Strategy<Value = Tree> {
    let leaf = prop_oneof![3 => (0..3_usize).prop_map(Tree::Operand), 1 => (0..64_u8).prop_map(Tree::Constant)];
    let trees = leaf.prop_recursive(3, 8, 2, move |inner| {
        (inner.clone(), prop::sample::select(operators), inner)
            .prop_map(|(left, operator, right)| Tree::Apply(left.into(), operator, right.into()))
    });
    trees.prop_filter("names an event", |tree| tree.postfix().contains('N'))
}

fn evaluated(formula: &Formula, operands: &[i64; 3]) -> i64 {
    let place = |index: usize| {
        NAMES
            .iter()
            .position(|name| *name == formula.operands[index])
    };
    formula.evaluate(|index| Number::Integer(operands[place(index).unwrap()]))
}

const ALL_OPERATORS: &[char] = &['+', '-', '*', '/'];

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_notation_gives_the_value_of_the_tree(
        tree in trees(ALL_OPERATORS),
        operands in [0..64_i64, 0..64_i64, 0..2_i64],
    ) {
        let spaced = Formula::parse(&tree.infix(" ", 0)).unwrap();
        prop_assert_eq!(&Formula::parse_among(&tree.infix("", 0), &NAMES).unwrap(), &spaced);
        prop_assert_eq!(&Formula::parse_postfix(&tree.postfix(), &NAMES).unwrap(), &spaced);
        prop_assert_eq!(spaced.infix(), tree.infix(" ", 0));
        prop_assert_eq!(evaluated(&spaced, &operands), tree.value(&operands) as i64);
    }

    #[test]
    fn substituting_is_evaluating_in_two_steps(
        outer in trees(ALL_OPERATORS),
        inner in [trees(&['+', '-']), trees(&['+', '-']), trees(&['+', '-'])],
        operands in [0..64_i64, 0..64_i64, 0..64_i64],
    ) {
        let parse = |tree: &Tree| Formula::parse_postfix(&tree.postfix(), &NAMES).unwrap();
        let (outer, inner) = (parse(&outer), inner.each_ref().map(parse));
        let terms: Vec<_> = NAMES.into_iter().zip(&inner).collect();
        let values = inner.each_ref().map(|term| evaluated(term, &operands));
        let whole = outer.substituted(&terms).unwrap();
        prop_assert_eq!(evaluated(&whole, &operands), evaluated(&outer, &values));
    }

    #[test]
    fn whatever_parses_can_be_evaluated_with_any_values(
        words in prop::collection::vec(
            prop::sample::select(&["N0", "N1", "+", "-", "*", "/", "(", ")", "|", " ", "0", "1e308", ".", "é"][..]),
            0..8,
        ),
        operand: i64,
    ) {
        let text = words.concat();
        let parsed = [
            Formula::parse(&text),
            Formula::parse_among(&text, &NAMES),
            Formula::parse_postfix(&text, &NAMES),
        ];
        for formula in parsed.into_iter().flatten() {
            let value = formula.evaluate(|_| Number::Integer(operand));
            let numbered = Formula::parse_postfix(&formula.postfix(), &["N0", "N1", "N2", "N3"]).unwrap();
            prop_assert_eq!(numbered.evaluate(|_| Number::Integer(operand)), value);
        }
    }
}
