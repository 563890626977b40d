//! The description of one event.

#![forbid(unsafe_code)]

use crate::Meaning;

/// An event of a component, with the key by which its counters know it.
///
/// ```
/// use rpapi_kit::{Event, Meaning};
///
/// let limit = Event::new("gpu0:limit", "The power limit of GPU 0", 0)
///     .unit("mW")
///     .meaning(Meaning::Level)
///     .writable();
/// assert_eq!(limit.unit, "mW");
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event<K> {
    /// The name, without the `component:::` prefix. Users may write it in any letter case.
    pub name: String,
    /// What is counted.
    pub description: String,
    /// The unit of the values; empty for a plain count.
    pub unit: String,
    /// What kind of number it gives.
    pub meaning: Meaning,
    /// Whether a program can set it.
    pub writable: bool,
    /// Whether listings show it.
    pub listed: bool,
    /// What [`Counters::add`](crate::Counters::add) is given.
    pub key: K,
    /// For a gauge that is a mean since the start, the name of the component's count that weights it. This is for the
    /// library's own use; a plug-in's is not passed on.
    #[doc(hidden)]
    pub weight: Option<&'static str>,
}

impl<K> Event<K> {
    /// A growing integer without a unit.
    pub fn new(name: impl Into<String>, description: impl Into<String>, key: K) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            unit: String::new(),
            meaning: Meaning::Count,
            writable: false,
            listed: true,
            key,
            weight: None,
        }
    }

    /// Gives the unit of the values.
    #[must_use]
    pub fn unit(mut self, unit: impl Into<String>) -> Self {
        self.unit = unit.into();
        self
    }

    /// Says what kind of number it gives, if that is not a [`Meaning::Count`].
    #[must_use]
    pub fn meaning(mut self, meaning: Meaning) -> Self {
        self.meaning = meaning;
        self
    }

    /// Lets programs set it, through [`Counters::write`](crate::Counters::write).
    #[must_use]
    pub fn writable(mut self) -> Self {
        self.writable = true;
        self
    }

    /// Keeps it out of listings, as suits a second spelling of another event's name.
    #[must_use]
    pub fn unlisted(mut self) -> Self {
        self.listed = false;
        self
    }
}
