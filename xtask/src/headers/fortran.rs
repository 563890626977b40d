//! The three Fortran headers. Each works in both fixed and free form, so no line passes column 72.

use std::ffi::c_int;

use super::{NOTICE, groups, presets};

const ABOUT: &str = "The constants of PAPI for Fortran, which papi.h explains.";

pub(crate) fn preprocessor_header() -> String {
    let definitions = definitions(|name, value| format!("#define {name} {value}\n"));
    format!("/* {ABOUT} */\n/* {NOTICE} */\n\n{definitions}")
}

pub(crate) fn fortran_77_header() -> String {
    let definitions = definitions(|name, value| {
        format!("      INTEGER {name}\n      PARAMETER ({name}={value})\n")
    });
    format!("! {ABOUT}\n! {NOTICE}\n\n{definitions}")
}

pub(crate) fn fortran_90_header() -> String {
    let definitions =
        definitions(|name, value| format!("      INTEGER,PARAMETER::{name}={value}\n"));
    format!("! {ABOUT}\n! {NOTICE}\n\n{definitions}")
}

fn definitions(define: impl Fn(&str, &str) -> String) -> String {
    let constants = groups()
        .flat_map(|group| group.constants)
        .map(|constant| (constant.name, constant.value));
    constants
        .chain(presets().map(|(preset, code)| (preset.name, code)))
        .filter(|(name, _)| name.starts_with("PAPI"))
        .map(|(name, value)| match value {
            // Fortran reads the digits before it applies the sign, and these would overflow.
            c_int::MIN => define(name, "(-2147483647-1)"),
            _ => define(name, &value.to_string()),
        })
        .collect()
}
