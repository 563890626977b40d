//! The components that work on any machine run the kit's conformance suite. Those that need a device
//! run it in their own crates, on a stand-in.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rpapi_conformance::Suite;
use rpapi_sde_producer::{Library, Mode};

fn suite<'a>(component: &str) -> Suite<'a> {
    rpapi_highlevel::initialize().unwrap();
    Suite::of_registered(component)
}

#[test]
fn perf_event() {
    let work = || {
        // The allocator maps a block of this size anew each time.
        black_box(vec![0_u8; 64 << 20])[32 << 20] = black_box(1);
        let began = Instant::now();
        while began.elapsed() < Duration::from_micros(100) {}
    };
    let suite = suite("perf_event").events(["perf::PAGE-FAULTS", "perf::TASK-CLOCK"]);
    suite.work(work).run().assert_passed();
}

#[test]
fn sde() {
    let library = Library::new("conforming").unwrap();
    let [few, many] = ["few", "many"].map(|name| library.counter(name, Mode::DELTA).unwrap());
    let work = || few.increment(1).and(many.increment(1000)).unwrap();
    let suite = suite("sde").events(["conforming::few", "conforming::many"]);
    suite.work(work).run().assert_passed();
}

#[test]
fn sysdetect() {
    suite("sysdetect").run().assert_passed();
}

#[cfg(feature = "node")]
mod node {
    use std::net::{Ipv4Addr, UdpSocket};

    use super::suite;

    #[test]
    fn net() {
        let work = || {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            let own_address = socket.local_addr().unwrap();
            socket.send_to(&[0; 100], own_address).unwrap();
        };
        let suite = suite("net").events(["lo:tx:packets", "lo:tx:bytes"]);
        suite.work(work).run().assert_passed();
    }

    #[test]
    fn io() {
        let work = || std::fs::write("/dev/null", [0; 100]).unwrap();
        let suite = suite("io").events(["syscw", "wchar"]);
        suite.work(work).run().assert_passed();
    }

    #[test]
    fn stealtime() {
        suite("stealtime").run().assert_passed();
    }
}
