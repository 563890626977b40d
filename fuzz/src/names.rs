//! Event names of every component, the lists of `PAPI_EVENTS` and of `-e`, and patterns.

use rpapi_cuda::name as cuda;
use rpapi_highlevel::EventCode;
use rpapi_highlevel::regions::event_list as variable;
use rpapi_utils::command::pattern;

use crate::assert_printable;

/// An event is found again by the name that it gives, and a list loses no letter of a name.
pub fn names(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let text = text.strip_suffix('\n').unwrap_or(&text);
    check_variable(text);
    check_pattern(text);
    let listed: Vec<_> = variable::split_events(text).map(str::trim).collect();
    let unspaced = |text: &str| text.replace(char::is_whitespace, "");
    assert_eq!(unspaced(&listed.join(",")), unspaced(text));
    // Both run, whatever the first says.
    is_event(listed[0]) | is_cuda_name(text)
}

fn is_event(name: &str) -> bool {
    rpapi_highlevel::initialize().unwrap();
    let found = EventCode::named(name).map_err(|error| assert_printable(&error.to_string()));
    let Ok(code) = found else { return false };
    let info = code.info().unwrap();
    assert_eq!(EventCode::named(info.name).unwrap(), code);
    true
}

fn is_cuda_name(text: &str) -> bool {
    let parsed = cuda::Name::parse(text, 4).map_err(|error| assert_printable(&error.to_string()));
    let Ok(name) = parsed else { return false };
    let device = name.device.map(|number| format!(":DEVICE={number}"));
    let statistic = name.statistic.map(|name| format!(":stat={name}"));
    let qualifiers: String = device.into_iter().chain(statistic).collect();
    let again = format!("{}{qualifiers}", name.event);
    assert_eq!(cuda::Name::parse(&again, 4).unwrap(), name);
    name.may_be_metric() && name.device.is_some()
}

fn check_variable(list: &str) {
    let letters = |text: &str| {
        let without_modes = (text.to_ascii_lowercase().replace("instant", "")).replace("delta", "");
        without_modes.replace(|it: char| !it.is_alphanumeric(), "")
    };
    for exists in [false, true] {
        let requests = variable::parse(list, |_| exists);
        let names: Vec<_> = requests.iter().map(|request| request.name).collect();
        assert!(names.iter().all(|it| !it.is_empty() && it.trim() == *it));
        assert_eq!(letters(&names.join(",")), letters(list));
    }
}

fn check_pattern(text: &str) {
    // The lower case of other letters can depend on their neighbours.
    if text.is_ascii() {
        let (start, end) = (&text[..text.len() / 3], &text[text.len() / 2..]);
        assert!(pattern::matches_whole(text, &format!("{start}*{end}")));
        assert!(pattern::occurs_in(text, &end.to_uppercase()));
        assert!(!pattern::matches_whole(text, &format!("{text}*é")));
    }
}
