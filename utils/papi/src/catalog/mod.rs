//! What this machine has and can count, found by trying. The fields' names are those of `--json`.

mod companions;
mod components;
mod machine;
mod natives;
mod presets;

pub(crate) use companions::Companions;
pub(crate) use components::{ComponentInfo, Offer, State};
pub(crate) use machine::{Machine, papi_version};
pub(crate) use natives::{Native, try_listing};
pub(crate) use presets::{Preset, SUBJECTS};
