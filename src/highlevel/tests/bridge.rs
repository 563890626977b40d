//! The components of another PAPI run the conformance suite. The variables are read once, so this is one test.

use std::path::Path;

use rpapi_conformance::Suite;

#[test]
#[ignore = "it needs the PAPI that ctests/components/bridge/setup builds, in TEST_SITE_PAPI"]
fn bridged_components_conform() {
    let library = std::env::var_os("TEST_SITE_PAPI").filter(|it| Path::new(it).exists());
    let library =
        library.expect("\nskipped: needs the PAPI that ctests/components/bridge/setup builds\n");
    // SAFETY: no other thread of this program looks at the environment meanwhile.
    unsafe {
        std::env::set_var("PAPI_BRIDGE", library);
        std::env::set_var("PAPI_DISABLE_COMPONENTS", "io");
    }
    rpapi_highlevel::initialize().unwrap();
    // As in PAPI, a thread runs one set of a component at a time.
    let suite = |name, event| Suite::of_registered(name).events([event]).exclusive();
    let write = || std::fs::write("/dev/null", [0; 100]).unwrap();
    suite("io", "wchar").work(write).run().assert_passed();
    suite("example", "EXAMPLE_ZERO").run().assert_passed();
}
