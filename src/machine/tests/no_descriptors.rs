//! A test of its own process, because it lowers that process's limit on descriptors.

use rpapi_machine::{hardware, try_hardware};
use rpapi_os::Errno;
use rpapi_os::process::Resource::RLIMIT_NOFILE;
use rpapi_os::process::{getrlimit, setrlimit};

#[test]
fn a_description_made_without_descriptors_is_not_kept() {
    let (soft, hard) = getrlimit(RLIMIT_NOFILE).unwrap();
    setrlimit(RLIMIT_NOFILE, 0, hard).unwrap();
    let (failure, partial) = (try_hardware(), hardware());
    setrlimit(RLIMIT_NOFILE, soft, hard).unwrap();
    assert_eq!(failure.unwrap_err().os_error(), Some(Errno::EMFILE as i32));
    assert_eq!(partial.topology.nodes[0].memory_bytes, None);
    assert!(hardware().topology.nodes[0].memory_bytes.is_some());
}
