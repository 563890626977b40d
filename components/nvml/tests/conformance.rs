//! The kit's conformance suite, on the mock of NVML in `ctests/gpu/mocks`.

use std::env;
use std::ffi::{c_int, c_ulonglong};
use std::process::Command;

use libloading::Library;
use rpapi_conformance::Suite;
use rpapi_nvml::Nvml;

const NO_HEADERS: i32 = 77;
const BUILD: &str = r#"
    source ctests/harness/references.sh
    [[ -e $cuda_13/include/nvml.h ]] || exit $2
    make --silent -C ctests/gpu/mocks OUT="$1" NVIDIA="$cuda_13" nvml"#;

#[test]
#[ignore = "needs NVIDIA's wheels"]
fn the_component_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let built = Command::new("bash")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
        .args(["-c", BUILD, "build"])
        .arg(folder.path())
        .arg(NO_HEADERS.to_string())
        .status()
        .unwrap();
    if built.code() == Some(NO_HEADERS) {
        panic!("skipped: needs NVIDIA's wheels");
    }
    assert!(built.success());

    let path = folder.path().join("lib/libnvidia-ml.so.1");
    // SAFETY: this is the program's only test, so no other thread reads the environment.
    unsafe { env::set_var("PAPI_NVML_MAIN", &path) };
    // SAFETY: the mock's constructor only reads variables.
    let mock = unsafe { Library::new(&path) }.unwrap();
    // SAFETY: the type is that of the declaration in mock.h.
    let use_energy = unsafe { mock.get::<extern "C" fn(c_int, c_ulonglong)>("mock_use_energy") };
    let use_energy = *use_energy.unwrap();

    Suite::of(Nvml::default())
        .events([
            "device_0:total_energy_consumption",
            "device_0:power",
            "device_1:temperature",
        ])
        .work(|| use_energy(0, 25))
        .run()
        .assert_passed();
}
