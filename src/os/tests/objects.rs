//! Checks the answers against what the test knows of its own process.

use std::sync::atomic::AtomicU32;
use std::{env, fs};

use rpapi_os::objects::{executable, shared_libraries};

#[test]
fn the_executable_holds_its_own_code_and_data() {
    static INITIALISED: AtomicU32 = AtomicU32::new(7);
    static ZEROED: AtomicU32 = AtomicU32::new(0);
    let program = executable().unwrap();
    assert_eq!(program.path, env::current_exe().unwrap());
    assert!(
        program
            .text
            .contains(&(the_executable_holds_its_own_code_and_data as *const ()).addr())
    );
    assert!(program.data.contains(&INITIALISED.as_ptr().addr()));
    assert!(program.bss.contains(&ZEROED.as_ptr().addr()));
}

#[test]
fn each_library_has_the_code_pages_that_the_kernel_maps() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libraries = shared_libraries().unwrap();
    assert!(libraries.iter().any(|library| {
        library
            .text
            .contains(&(nix::libc::getpid as *const ()).addr())
    }));
    for library in libraries {
        let code = format!("{:x}-{:x} r-xp", library.text.start, library.text.end);
        let path = library.path.to_str().unwrap();
        assert!(
            maps.lines()
                .any(|line| line.starts_with(&code) && line.ends_with(path)),
            "{library:x?}\n{maps}"
        );
    }
}
