//! The known names that are closest to an unknown one.

use rpapi_os::fork::Gate;

use super::{components_for, preset, user};
use crate::{ComponentId, Error, ErrorKind};

const MOST_SUGGESTIONS: usize = 3;
const MOST_EDITS: usize = 3;
/// Comparing takes time in the square of the length, and nobody types more.
const LONGEST_NAME: usize = 128;

/// Goes on, in an error that says that `name` is unknown, with what may have been meant.
#[cold]
pub(super) fn add(gate: &Gate, error: Error, name: &str) -> Error {
    if error.kind() != ErrorKind::NoSuchEvent || name.len() > LONGEST_NAME {
        return error;
    }
    let suggestions = suggestions(gate, name);
    if suggestions.is_empty() {
        return error;
    }
    error.followed_by(format_args!("did you mean {}?", suggestions.join(" or ")))
}

fn suggestions(gate: &Gate, name: &str) -> Vec<String> {
    let (components, rest) = components_for(name);
    let components: Vec<_> = components.collect();
    let prefix = &name[..name.len() - rest.len()];
    let (mut ours, mut users): (Vec<&str>, _) = Default::default();
    let (typed, before, after) = match prefix.strip_suffix(":::") {
        Some(component) if components.is_empty() => {
            ours.extend(ComponentId::all().map(|id| id.identity().name));
            (component, "", &name[component.len()..])
        }
        Some(_) => (rest, prefix, ""),
        None => {
            ours.extend(preset::all().map(|(_, event)| event.name));
            users = Vec::from_iter(user::names(gate));
            (name, "", "")
        }
    };
    let started = components.iter().filter_map(|id| id.started(gate).ok());
    let natives: Vec<_> = started.map(|component| component.known_names()).collect();
    let theirs = natives.iter().flat_map(|names| &**names).chain(&users);
    let known = ours.into_iter().chain(theirs.map(String::as_str));
    let closest = closest(typed, known).into_iter();
    closest
        .map(|known| format!("{before}{known}{}", after.escape_debug()))
        .collect()
}

/// Letter case, and the choice between a dash and an underscore, are no difference.
fn folded(name: &str) -> impl Iterator<Item = char> {
    let fold = |c: char| {
        if c == '_' {
            '-'
        } else {
            c.to_ascii_lowercase()
        }
    };
    name.chars().map(fold)
}

/// The nearest of the `known` names to `typed`, which may go on with qualifiers.
fn closest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    // There are thousands, and some programs try one name after another, so they share a buffer.
    let (whole, mut candidate) = (String::from_iter(folded(typed)), String::new());
    let colons = whole.match_indices(':').map(|(at, _)| &whole[..at]);
    let stems: Vec<_> = colons.take(3).chain([whole.as_str()]).collect();
    let mut near: Vec<_> = known
        .filter(|&name| name != typed)
        .filter_map(|name| {
            candidate.clear();
            candidate.extend(folded(name));
            // Taking the rest for qualifiers is an edit, since it may be half of a tracepoint's name.
            let distances = stems.iter().filter_map(|stem| {
                Some(distance(stem, &candidate)? + usize::from(stem.len() < whole.len()))
            });
            Some((distances.min()?, name))
        })
        .collect();
    near.sort_unstable();
    near.dedup_by(|a, b| folded(a.1).eq(folded(b.1)));
    let best = near.first().map(|&(distance, _)| distance);
    near.into_iter()
        .take_while(|&(distance, _)| Some(distance) == best)
        .map(|(_, name)| name)
        .take(MOST_SUGGESTIONS)
        .collect()
}

/// The number of edits from `typed` to `known`, if they are few. Leaving out a prefix, as in
/// `TOT_INS` or `sys_enter_write`, is one.
fn distance(typed: &str, known: &str) -> Option<usize> {
    let prefix = known.strip_suffix(typed).filter(|_| typed.len() > 3);
    if prefix.is_some_and(|prefix| prefix.ends_with(['-', ':'])) {
        return Some(1);
    }
    let most = (typed.len() / 3).min(MOST_EDITS);
    (typed.len().abs_diff(known.len()) <= most)
        .then(|| strsim::osa_distance(typed, known))
        .filter(|&edits| edits <= most)
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn finds_what_was_meant() {
        let known = [
            "PAPI_TOT_INS",
            "PAPI_L1_DCM",
            "PAPI_L2_DCM",
            "page-faults",
            "cycles",
            "syscalls:sys_enter_write",
            "other:many_syscall",
        ];
        let cases: [(&str, &[&str]); 8] = [
            ("PAPI_TOT_INST", &["PAPI_TOT_INS"]),
            ("tot_ins", &["PAPI_TOT_INS"]),
            ("PAPI_L4_DCM", &["PAPI_L1_DCM", "PAPI_L2_DCM"]),
            ("page_fualts:u", &["page-faults"]),
            ("sys_enter_write", &["syscalls:sys_enter_write"]),
            ("syscall:sys_enter_write", &["syscalls:sys_enter_write"]),
            ("bananas", &[]),
            ("", &[]),
        ];
        for (typed, expected) in cases {
            assert_eq!(closest(typed, known.into_iter()), expected, "for {typed:?}");
        }
    }
}
