//! What must hold for any input to each parser. `docs/testing.md` says how to run the targets.
//!
//! Each function panics if a property fails, and says whether the parser accepted the input.
//! libFuzzer calls them from `targets/`. The test here runs them on `seeds/`.

#![forbid(unsafe_code)]

mod definitions;
mod formulas;
mod groups;
mod names;
mod outputs;
mod reports;
mod shared_memory;
mod system;

use std::fs;
use std::path::PathBuf;

pub use definitions::definitions;
pub use formulas::formulas;
pub use groups::groups;
pub use names::names;
pub use reports::{profiles, reports};
pub use shared_memory::shared_memory;
pub use system::system;

/// Writes a file in a folder of this thread's own.
fn put(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().unwrap());
    let path = FOLDER.with(|folder| folder.path().join(name));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Truncating a file makes ext4 write it to the disk.
    let _ = fs::remove_file(&path);
    fs::write(&path, content).unwrap();
    path
}

/// A terminal would only show it.
#[track_caller]
fn assert_printable(text: &str) {
    let is_command = |character: char| character.is_control() && character != '\n';
    assert!(!text.contains(is_command), "{text:?}");
}

/// One test, since the targets share the library's state.
#[test]
fn every_seed_is_accepted_and_has_the_properties() {
    type Target = fn(&[u8]) -> bool;
    let targets: [(&str, Target); 8] = [
        ("definitions", definitions),
        ("formulas", formulas),
        ("groups", groups),
        ("names", names),
        ("profiles", profiles),
        ("reports", reports),
        ("shared_memory", shared_memory),
        ("system", system),
    ];
    if let Err(error) = rpapi_highlevel::initialize()
        .and_then(|()| rpapi_highlevel::EventCode::named("task-clock")?.check_available())
    {
        panic!("skipped: {error}");
    }
    let home = env!("CARGO_MANIFEST_DIR");
    for (name, target) in targets {
        for seed in fs::read_dir(format!("{home}/seeds/{name}")).unwrap() {
            let seed = seed.unwrap().path();
            assert!(target(&fs::read(&seed).unwrap()), "{}", seed.display());
        }
    }
    let object = put("object", "");
    let made = std::process::Command::new(format!("{home}/make-object"))
        .arg(&object)
        .status();
    assert!(made.unwrap().success() && system(&fs::read(object).unwrap()));
}
