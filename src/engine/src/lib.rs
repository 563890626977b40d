//! The event-set engine of rpapi.
