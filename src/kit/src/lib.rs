//! Write a source of events for rpapi.
//!
//! A [`Component`] lists [`Event`]s, and opens [`Counters`] for each event set that uses some of
//! them. The library does the rest: names and listings, baselines for start, reset and accumulate,
//! threads, fork, overflow by polling, and catching panics.
//!
//! ```
//! use rpapi_kit::{About, Component, Counters, Event, Result, Target, Value};
//! use std::sync::atomic::{AtomicU64, Ordering};
//!
//! static REQUESTS: AtomicU64 = AtomicU64::new(0);
//!
//! struct Server;
//! struct Chosen(Vec<&'static AtomicU64>);
//!
//! impl Component for Server {
//!     type Key = &'static AtomicU64;
//!     type Counters = Chosen;
//!
//!     fn about(&self) -> About {
//!         About::new("server", "What the server has done")
//!     }
//!
//!     fn events(&self) -> Result<Vec<Event<Self::Key>>> {
//!         Ok(vec![Event::new("requests", "Requests served", &REQUESTS)])
//!     }
//!
//!     fn open(&self, _: &Target) -> Result<Chosen> {
//!         Ok(Chosen(Vec::new()))
//!     }
//! }
//!
//! impl Counters for Chosen {
//!     type Key = &'static AtomicU64;
//!
//!     fn add(&mut self, key: &Self::Key) -> Result<()> {
//!         self.0.push(key);
//!         Ok(())
//!     }
//!
//!     fn read(&mut self, values: &mut [Value]) -> Result<()> {
//!         for (value, counter) in values.iter_mut().zip(&self.0) {
//!             *value = counter.load(Ordering::Relaxed).into();
//!         }
//!         Ok(())
//!     }
//! }
//! ```

mod component;
mod event;
mod meaning;
#[doc(hidden)]
pub mod panic;
#[doc(hidden)]
pub mod plugin;
mod value;

pub use component::{About, Component, Counters, Target};
pub use event::Event;
pub use meaning::Meaning;
pub use rpapi_os::{Error, ErrorKind, Result};
pub use value::Value;
