//! How values are to be taken. Inside the library a float travels as the bit pattern of an `f64`.

/// What kind of number an event gives.
///
/// ```
/// # use rpapi_kit::Meaning;
/// let temperature = Meaning::FloatLevel;
/// assert!(temperature.is_level() && temperature.is_float());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Meaning {
    /// A growing integer, reported as its growth since the start or the last reset.
    #[default]
    Count,
    /// A growing float, reported likewise.
    FloatCount,
    /// An integer that is reported as it is, such as a temperature.
    Level,
    /// A float that is reported as it is.
    FloatLevel,
    /// The event does not exist yet, and its value is no count. A later read may settle its meaning.
    /// This is for the library's own use; in a component of the kit it stands for `Count`.
    #[doc(hidden)]
    Pending,
}

impl Meaning {
    /// Whether values are floats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::FloatCount | Self::FloatLevel)
    }

    /// Whether values are reported as they are, without a baseline.
    pub fn is_level(self) -> bool {
        matches!(self, Self::Level | Self::FloatLevel)
    }
}
