//! The uncore component keeps the rules of all components. The kernel's CPU clock stands in for a
//! PMU, which few test machines have.

use std::time::Duration;
use std::{fs, ptr, thread};

use rpapi_conformance::Suite;
use rpapi_engine::{Backend, ComponentId};
use rpapi_perf_event::Uncore;

/// Hides the kernel's PMUs from this thread and from those that it starts.
fn hide_pmus() -> bool {
    let (folder, tmpfs) = (c"/sys/bus/event_source/devices".as_ptr(), c"tmpfs".as_ptr());
    let private = libc::MS_REC | libc::MS_PRIVATE;
    // SAFETY: each pointer is a C string, or null where the call ignores it.
    unsafe {
        libc::unshare(libc::CLONE_NEWNS) == 0
            && libc::mount(
                ptr::null(),
                c"/".as_ptr(),
                ptr::null(),
                private,
                ptr::null(),
            ) == 0
            && libc::mount(tmpfs, folder, tmpfs, 0, ptr::null()) == 0
    }
}

#[test]
#[ignore = "needs the right to mount, and to count a whole CPU"]
fn conforms() {
    if !hide_pmus() {
        panic!("skipped: this user may not mount file systems");
    }
    let pmu_name = "/sys/bus/event_source/devices/clock";
    fs::create_dir_all(format!("{pmu_name}/events")).unwrap();
    for (file, text) in [
        ("type", "1"),
        ("cpumask", "0"),
        ("events/nanoseconds", "config=0"),
        ("events/seconds", "config=0"),
        ("events/seconds.scale", "1e-9"),
    ] {
        fs::write(format!("{pmu_name}/{file}"), text).unwrap();
    }
    if let Err(error) = Uncore.start() {
        assert_eq!(error.kind(), rpapi_engine::ErrorKind::Permission);
        panic!("skipped: {error}");
    }
    ComponentId::register(Uncore).unwrap();
    Suite::of_registered("perf_event_uncore")
        .work(|| thread::sleep(Duration::from_millis(2)))
        .run()
        .assert_passed();
}
