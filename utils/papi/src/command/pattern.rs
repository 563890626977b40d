//! Patterns in which `*` stands for any text, and letter case does not matter.

pub fn matches_whole(text: &str, pattern: &str) -> bool {
    let (text, pattern) = (text.to_lowercase(), pattern.to_lowercase());
    let Some((before, last)) = pattern.rsplit_once('*') else {
        return text == pattern;
    };
    let mut parts = before.split('*');
    let middle = parts
        .next()
        .and_then(|first| text.strip_prefix(first)?.strip_suffix(last));
    middle.is_some_and(|middle| {
        parts
            .try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))
            .is_some()
    })
}

pub fn occurs_in(text: &str, pattern: &str) -> bool {
    matches_whole(text, &format!("*{pattern}*"))
}

#[test]
fn a_star_stands_for_any_text() {
    assert!(matches_whole("net:::eth0:rx:bytes", "NET:::*:rx:*s"));
    assert!(!matches_whole(
        "net:::eth0:rx:bytes_lost",
        "net:::*:rx:bytes"
    ));
    assert!(!matches_whole("aba", "ab*ba"));
    assert!(occurs_in("PAPI_L1_DCM", "l1*m") && !occurs_in("PAPI_L1_DCM", "m*l1"));
}
