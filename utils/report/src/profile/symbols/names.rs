//! From the linker's names to the programmer's.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

pub(super) const PLT_STUB: &str = "<PLT stub>";
/// A few hundred bytes of a mangled name can stand for gigabytes.
const MAX_NAME_BYTES: usize = 16 << 10;
/// What compilers append to a part or a specialized copy of a function.
const COPIES: [&str; 8] = [
    "cold",
    "constprop",
    "isra",
    "llvm",
    "localalias",
    "lto_priv",
    "part",
    "specialized",
];

/// How a compiler names Fortran's procedures.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fortran {
    /// gfortran and flang, whose procedures in modules have names that no other language has.
    Plain,
    /// ifx and ifort, whose `heat_mp_step_` could be an external procedure of the others.
    Intel,
}

impl Fortran {
    /// What a file with this symbol has.
    pub(super) fn shown_by(symbol: &str) -> Option<Self> {
        let begins = |starts: &[&str]| starts.iter().any(|start| symbol.starts_with(start));
        // Intel's compilers mark each module with such a symbol.
        if symbol.ends_with("._") || begins(&["for_set_reentrancy", "for_write_seq"]) {
            return Some(Self::Intel);
        }
        (begins(&["_gfortran_", "_FortranA", "_QM", "_QQ", "MAIN__"]) || symbol.contains("_MOD_"))
            .then_some(Self::Plain)
    }
}

/// The name without parameters. A final underscore goes only if the code is `fortran`.
pub(super) fn readable(symbol: &str, fortran: Option<Fortran>) -> String {
    if let Some(name) = rust(symbol) {
        return name;
    }
    let (stem, suffix) = split(symbol);
    let name = cpp(stem, false);
    let name = name.map(|name| name.trim_end_matches(" const").into());
    let name = name.or_else(|| procedure(stem, fortran));
    // The GNU C library calls its own functions by such names.
    name.unwrap_or_else(|| stem.trim_start_matches("__GI_").into()) + suffix
}

/// The name of a function of C++ with its parameters.
pub(super) fn signature(symbol: &str) -> Option<String> {
    let (stem, suffix) = split(symbol);
    rust(symbol).is_none().then_some(())?;
    Some(cpp(stem, true)? + suffix)
}

/// A symbol that is [`readable`] without knowing its file.
pub(super) fn unmangle_fortran(symbol: &str, fortran: Option<Fortran>) -> String {
    let (stem, suffix) = split(symbol);
    procedure(stem, fortran).map_or(symbol.into(), |name| name + suffix)
}

/// The name itself, and a suffix that tells functions apart, such as `._omp_fn.0`.
fn split(symbol: &str) -> (&str, &str) {
    let symbol = symbol.split_once('@').map_or(symbol, |(name, _)| name);
    let (stem, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let copy = suffix.match_indices('.').find(|(dot, _)| {
        let word = suffix[dot + 1..].split('.').next();
        word.is_some_and(|word| COPIES.contains(&word))
    });
    (stem, copy.map_or(suffix, |(dot, _)| &suffix[..dot]))
}

fn rust(symbol: &str) -> Option<String> {
    let name = rustc_demangle::try_demangle(symbol).ok()?;
    (symbol.starts_with("_R") || symbol.contains("17h")).then(|| format!("{name:#}"))
}

fn cpp(symbol: &str, with_parameters: bool) -> Option<String> {
    // Without the prefix, `f` would be taken for the type `float`.
    if !symbol.starts_with("_Z") || symbol.len() > MAX_NAME_BYTES {
        return None;
    }
    let mut name = Bounded(String::new());
    let Ok(parsed) = Symbol::new(symbol.as_bytes()) else {
        return super::cxxfilt::demangle(symbol, with_parameters, MAX_NAME_BYTES);
    };
    let options = DemangleOptions::new().no_return_type();
    let options = if with_parameters {
        options
    } else {
        options.no_params()
    };
    parsed.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

fn procedure(symbol: &str, fortran: Option<Fortran>) -> Option<String> {
    if symbol == "MAIN__" || symbol == "_QQmain" {
        return Some("MAIN".into());
    }
    let in_module = symbol.strip_prefix("__");
    if let Some((module, name)) = in_module.and_then(|rest| rest.split_once("_MOD_")) {
        return Some(format!("{module}::{name}"));
    }
    if let Some(scopes) = symbol.strip_prefix("_Q") {
        return of_flang(scopes);
    }
    let name = symbol.strip_suffix('_')?;
    let name = match fortran? {
        Fortran::Intel => name.replace("_mp_", "::").replace("_IP_", "::"),
        Fortran::Plain => name.into(),
    };
    let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
        && !name.contains(char::is_uppercase);
    is_plain.then_some(name)
}

/// Each name has a capital before it: M for a module, S for a submodule, F for a host and P for the procedure.
fn of_flang(scopes: &str) -> Option<String> {
    let (outer, name) = scopes.split_once('P')?;
    let mut parts = outer.split(['M', 'S', 'F']);
    parts.next()?.is_empty().then_some(())?;
    // A host without a name is the main program.
    let parts = parts.map(|part| if part.is_empty() { "MAIN" } else { part });
    let path = Vec::from_iter(parts.chain([name])).join("::");
    (!name.is_empty() && !path.replace("MAIN", "").contains(char::is_uppercase)).then_some(path)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        match self.0.len() {
            ..=MAX_NAME_BYTES => Ok(()),
            _ => Err(fmt::Error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_the_source() {
        for (symbol, expected) in [
            ("f", "f"),
            ("solve_", "solve_"),
            ("solve.constprop.0.isra.0", "solve"),
            ("main._omp_fn.1.cold", "main._omp_fn.1"),
            (".omp_outlined..3", ".omp_outlined..3"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("_ZN4mesh6refineEid.part.0", "mesh::refine"),
            ("_ZNK4Grid4sizeEv", "Grid::size"),
            ("_Z4axpyIdEvPT_", "axpy<double>"),
            ("_Z3runv._omp_fn.0", "run._omp_fn.0"),
            ("_Zoo", "operator||"),
            ("_Z999", "_Z999"),
            ("_ZN3app4step17h0123456789abcdefE.llvm.12", "app::step"),
            ("_RNvCs1234_3app4step", "app::step"),
            ("__heat_MOD_step._omp_fn.0", "heat::step._omp_fn.0"),
            ("MAIN__", "MAIN"),
            ("_QQmain", "MAIN"),
            ("_QMheatPstep", "heat::step"),
            ("_QMheatSimplFstepPinner", "heat::impl::step::inner"),
            ("_QFPinner", "MAIN::inner"),
            ("_QMheatEfield", "_QMheatEfield"),
            ("_QueryPool", "_QueryPool"),
        ] {
            assert_eq!(readable(symbol, None), expected);
        }
        assert_eq!(readable("solve_", Some(Fortran::Plain)), "solve");
        assert_eq!(readable("_private_", Some(Fortran::Plain)), "_private_");
    }

    #[test]
    fn what_only_binutils_can_read_is_demangled() {
        let symbol = "_ZN4llvm7hashing6detail23hash_combine_range_implIKjEENSt9enable_ifIXsrNS1_16is_hashable_dataIT_EE\
                      5valueENS_9hash_codeEE4typeEPS6_SB_";
        assert!(Symbol::new(symbol.as_bytes()).is_err());
        assert_eq!(
            readable(symbol, None),
            "llvm::hashing::detail::hash_combine_range_impl<unsigned int const>"
        );
    }

    #[test]
    fn only_intels_fortran_has_modules_in_plain_names() {
        let [intel, gnu] = ["heat._", "_gfortran_st_write"].map(Fortran::shown_by);
        assert_eq!(readable("heat_mp_step_", intel), "heat::step");
        assert_eq!(readable("solve_IP_inner_", intel), "solve::inner");
        assert_eq!(readable("set_mp_comm_", gnu), "set_mp_comm");
    }

    #[test]
    fn only_cpp_has_signatures() {
        let of_size = signature("_ZNK4Grid4sizeEi.isra.0");
        assert_eq!(of_size.as_deref(), Some("Grid::size(int) const"));
        assert_eq!(signature("_ZN3app4step17h0123456789abcdefE"), None);
        assert_eq!(signature("solve_"), None);
    }

    #[test]
    fn a_name_that_doubles_with_each_argument_stays_mangled() {
        let mut symbol = String::from("_Z1fI1aIiiE");
        for earlier in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars() {
            symbol += &format!("S0_IS{earlier}_S{earlier}_E");
        }
        symbol += "Evv";
        assert!(Symbol::new(symbol.as_bytes()).is_ok());
        assert_eq!(readable(&symbol, None), symbol);
    }
}
