//! What only Rust sees, on the mocks of NVIDIA's libraries. `ctests/gpu/cuda` has the rest.

mod wheels;

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;
use std::process::{self, Command};
use std::ptr::{null, null_mut};

use libloading::Library;
use rpapi_conformance::Suite;
use rpapi_cuda::Cuda;
use rpapi_engine::{ComponentId, EventSet, Meaning};

/// `struct mock_count` and `struct mock_kernel` of `mock.h`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Count(*const c_char, [f64; 4], f64);
#[repr(C)]
struct Kernel(*const c_char, u64, [Count; 8]);

const KERNEL: &Kernel = &{
    let mut counts = [Count(null(), [0.0; 4], 0.0); 8];
    counts[0] = Count(c"sm__inst_executed".as_ptr(), [1.0, 1.0, 1.0, 2.0], 0.0);
    counts[1] = Count(
        c"lts__t_request_hit_rate".as_ptr(),
        [3.0, 0.0, 0.0, 0.0],
        8.0,
    );
    counts[2] = Count(c"lts__t_requests".as_ptr(), [2.0; 4], 0.0);
    Kernel(c"kernel".as_ptr(), 1000, counts)
};

/// Builds and loads the mocks, and returns what launches [`KERNEL`] on any thread.
fn start_mocks(wheels: &Path, folder: &Path) -> impl Fn() + Sync {
    type Pointer = *mut c_void;
    type Launch =
        extern "C" fn(&Kernel, u32, u32, u32, u32, u32, u32, u32, Pointer, Pointer, Pointer) -> u32;
    let built = Command::new("make")
        .current_dir(wheels::REPOSITORY)
        .args(["--silent", "-j2", "-C", "ctests/gpu/mocks", "cuda"])
        .env("OUT", folder)
        .env("NVIDIA", wheels)
        .status();
    assert!(built.unwrap().success());
    let (mut context, parent) = (null_mut(), process::id());
    // SAFETY: the mocks' constructors only read variables, and the types are those of cuda.h.
    let (set_current, launch) = unsafe {
        // It depends on the driver, so its handle leads to the driver's functions too.
        let cupti = Box::leak(
            Library::new(folder.join("lib/libcupti.so.13"))
                .unwrap()
                .into(),
        );
        let cupti: &Library = cupti;
        assert_eq!(
            cupti.get::<extern "C" fn(u32) -> u32>("cuInit").unwrap()(0),
            0
        );
        let retain =
            cupti.get::<extern "C" fn(&mut Pointer, c_int) -> u32>("cuDevicePrimaryCtxRetain");
        assert_eq!(retain.unwrap()(&mut context, 0), 0);
        (
            *cupti
                .get::<extern "C" fn(usize) -> u32>("cuCtxSetCurrent")
                .unwrap(),
            *cupti.get::<Launch>("cuLaunchKernel").unwrap(),
        )
    };
    let context = context.addr();
    move || {
        if process::id() == parent {
            let none = null_mut();
            assert_eq!(set_current(context), 0);
            assert_eq!(launch(KERNEL, 1, 1, 1, 32, 1, 1, 0, none, none, none), 0);
        }
    }
}

fn fractions_are_kept(launch: impl Fn()) {
    let set = EventSet::new().unwrap();
    set.add_named("cuda:::lts__t_request_hit_rate.ratio")
        .unwrap();
    set.add_named("cuda:::sm__inst_executed.avg").unwrap();
    let meanings = [Meaning::FloatLevel, Meaning::FloatCount];
    assert_eq!(set.meanings().unwrap(), meanings);
    let mut values = [0_i64; 2];
    set.start().unwrap();
    for expected in [[0.375, 1.25], [0.375, 2.5]] {
        launch();
        set.read(&mut values).unwrap();
        let floats = values.map(|bits| f64::from_bits(bits.cast_unsigned()));
        assert_eq!(floats, expected);
    }
}

/// One test, because the counters serve one set at a time.
#[test]
#[ignore = "needs NVIDIA's wheels"]
fn the_component_conforms_and_keeps_fractions() {
    let wheels = wheels::folder();
    let folder = tempfile::tempdir().unwrap();
    let launch = start_mocks(&wheels, folder.path());
    ComponentId::register(Cuda::default()).unwrap();
    fractions_are_kept(&launch);
    let suite = |events: [&str; 2]| Suite::of_registered("cuda").events(events).work(&launch);
    let counters = suite(["sm__inst_executed.sum", "sm__inst_executed.avg"]);
    counters.exclusive().run().assert_passed();
    suite(["kernel_launches", "kernel_time"])
        .run()
        .assert_passed();
}
