//! Files of definitions.

use rpapi_engine::{Derivation, EventCode, library};

use crate::{assert_printable, put};

/// Each event is found by its name, and keeps its value when it is defined anew from its listing.
pub fn definitions(input: &[u8]) -> bool {
    let mut derivations = Vec::new();
    for code in load(input) {
        let info = code.info().unwrap();
        let found = EventCode::named(&info.name.to_ascii_lowercase());
        assert_eq!(found.unwrap(), code);
        derivations.extend(info.derivation.unwrap().ok());
    }
    for derivation in &derivations {
        if let Some(line) = listed(derivation) {
            let again = load(line.as_bytes())[0].info().unwrap().derivation;
            assert_eq!(value(&again.unwrap().unwrap()), value(derivation), "{line}");
        }
    }
    !derivations.is_empty()
}

/// Makes these the only definitions.
fn load(content: &[u8]) -> Vec<EventCode> {
    library::shut_down().unwrap();
    rpapi_highlevel::initialize().unwrap();
    if let Err(error) = library::load_definitions(&put("events.csv", content)) {
        assert_printable(&error.to_string());
    }
    EventCode::user_defined().unwrap().collect()
}

/// A line that defines the same, if that is within the limits.
fn listed(derivation: &Derivation) -> Option<String> {
    let postfix = derivation.formula.as_ref()?.postfix();
    let quoted = |code: &EventCode| format!(",\"{}\"", code.name().unwrap().replace('"', "\"\""));
    let terms: String = derivation.operands.iter().map(quoted).collect();
    (postfix.len() <= 4096).then(|| format!("EVENT,AGAIN,DERIVED_POSTFIX,{postfix}{terms}"))
}

/// Its value if each native event counted something else.
fn value(derivation: &Derivation) -> Option<f64> {
    let operand = |index: usize| f64::from(derivation.operands[index].raw() % 1009 + 1);
    let formula = derivation.formula.as_ref();
    formula.map_or_else(|| Some(operand(0)), |it| it.evaluate_float(operand))
}
