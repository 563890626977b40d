//! Named parts of a program.

use rpapi_highlevel::regions;

use crate::Result;

/// A named part of the program, which ends when this is dropped, on the thread that entered it.
///
/// Regions nest, and a name may be used many times. The variable `PAPI_EVENTS` chooses the events,
/// and the process writes a report into the folder `papi_hl_output` as it exits, for `papi report`.
///
/// ```no_run
/// use rpapi::Region;
///
/// let _solving = Region::enter("solve")?;
/// for _ in 0..10 {
///     let _step = Region::enter("step")?;
///     // ...
/// }
/// # Ok::<(), rpapi::Error>(())
/// ```
///
/// Bind it to a name: `let _ = Region::enter(..)` ends the region at once.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region<'a>(regions::Region<'a>);

impl<'a> Region<'a> {
    /// Begins a region. Events that cannot be counted are named on standard error and left out,
    /// which is no failure.
    ///
    /// # Errors
    ///
    /// There is no memory left for the report.
    #[inline]
    pub fn enter(name: &'a str) -> Result<Self> {
        regions::Region::enter(name).map(Self)
    }

    /// Puts the counts so far into the report, and goes on.
    ///
    /// # Errors
    ///
    /// The region was ended through the C interface.
    pub fn read(&self) -> Result<()> {
        self.0.read()
    }
}
