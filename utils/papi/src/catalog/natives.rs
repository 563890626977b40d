//! Native events.

use rpapi_highlevel::{ComponentId, ErrorKind, EventCode, Result, Status};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Native {
    pub(crate) name: &'static str,
    /// It differs from one process to the next.
    #[serde(skip)]
    pub(crate) code: EventCode,
    pub(crate) component: &'static str,
    pub(crate) description: String,
    pub(crate) units: String,
    /// Whether values are floats.
    float: bool,
    /// Whether values are levels, such as a temperature, rather than counts.
    level: bool,
    pub(crate) qualifiers: Vec<Qualifier>,
    #[serde(skip)]
    pub(crate) always_fits: bool,
    /// Why [`check`](Self::check) could not open it.
    pub(crate) reason: Option<String>,
}

/// A unit mask or a qualifier.
#[derive(Serialize)]
pub(crate) struct Qualifier {
    /// What follows the event's name and a colon.
    pub(crate) suffix: String,
    pub(crate) description: String,
}

impl Native {
    /// The events that `component` can count here and whose names are `wanted`. This starts it.
    pub(crate) fn of(component: ComponentId, wanted: impl Fn(&str) -> bool) -> Result<Vec<Self>> {
        let names = component.event_names()?;
        let names = names.iter().filter(|name| wanted(name));
        names
            .map(|name| Self::describe(EventCode::named(name)?))
            .collect()
    }

    pub(crate) fn describe(code: EventCode) -> Result<Self> {
        let info = code.info()?;
        let description = info.description;
        let qualifiers = description.variants.into_iter().map(|variant| Qualifier {
            suffix: variant.suffix,
            description: variant.text,
        });
        Ok(Self {
            name: info.name,
            code,
            component: info.component.identity().name,
            description: description.text,
            units: description.units,
            float: description.meaning.is_float(),
            level: description.meaning.is_level(),
            qualifiers: qualifiers.collect(),
            always_fits: description.always_fits,
            reason: None,
        })
    }

    /// Opens the event. One that needs a unit mask passes if it opens with any.
    pub(crate) fn check(&mut self) {
        let opens = |qualifier| {
            let qualified = self.qualified(qualifier);
            qualified.and_then(EventCode::check_available).is_ok()
        };
        self.reason = match self.code.check_available() {
            Err(error)
                if error.kind() != ErrorKind::Qualifier || !self.qualifiers.iter().any(opens) =>
            {
                Some(error.to_string())
            }
            _ => None,
        };
    }

    pub(crate) fn qualified_name(&self, qualifier: &Qualifier) -> String {
        format!("{}:{}", self.name, qualifier.suffix)
    }

    pub(crate) fn qualified(&self, qualifier: &Qualifier) -> Result<EventCode> {
        EventCode::named(&self.qualified_name(qualifier))
    }
}

/// Lists one component among others, whose listing goes on if this fails. The failure is told on
/// standard error, unless the component was known to be disabled and the user has not `named` it.
pub(crate) fn try_listing(
    component: ComponentId,
    named: bool,
    list: impl FnOnce() -> Result<Vec<Native>>,
) -> Option<Vec<Native>> {
    if !named && matches!(component.status(), Status::Disabled(_)) {
        return None;
    }
    let name = component.identity().name;
    let tell = |error: &_| crate::remark(format_args!("Note: {name} is not listed: {error}"));
    list().inspect_err(tell).ok()
}
