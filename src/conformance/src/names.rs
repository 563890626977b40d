//! The check of a component's listing.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;

use rpapi_engine::{ComponentId, ErrorKind, EventCode};

use crate::{Verdict, require};

pub(crate) fn check(component: ComponentId, listed: &[String]) -> Verdict {
    let mut seen = BTreeSet::new();
    for name in listed {
        require!(seen.insert(name), "{name} is listed twice");
        require!(
            !name.ends_with(":::") && !name.contains(char::is_control),
            "{name:?} is empty or has a control character"
        );
        let info = EventCode::named(name)?.info()?;
        require!(info.name == name, "{name} comes back as {}", info.name);
        require!(
            info.component == component,
            "{name} leads to another component"
        );
        require!(
            !info.description.text.is_empty(),
            "{name} has no description"
        );
    }
    let unknown = format!("{}:::NO_SUCH_EVENT", component.identity().name);
    match EventCode::named(&unknown) {
        Err(error) if error.kind() == ErrorKind::NoSuchEvent => Ok(()),
        other => Err(format!("{unknown} should be no event, and gives {other:?}").into()),
    }
}
