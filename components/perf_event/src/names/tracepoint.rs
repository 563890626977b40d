//! The kernel's tracepoints: `SUBSYSTEM:NAME`.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::{fs, io};

use rpapi_engine::Result;
use rpapi_os::file::if_present;

use super::{Encoding, Found};
use crate::sys::abi;
use crate::sysfs;

const USUAL_PLACES: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];
/// The kernel files this subsystem's hits under the caller's mode, so they need no privilege.
const SYSTEM_CALLS: &str = "syscalls";

const UNMOUNTED: &str =
    "tracefs is not mounted; as root, run 'mount -t tracefs none /sys/kernel/tracing'";
const UNREADABLE: &str = "this user may not read tracefs; run as root, or have root run \
                          'mount -o remount,gid=GROUP,mode=750 /sys/kernel/tracing'";
const ABSENT: &str = "this kernel has no tracefs; tracepoints need one built with CONFIG_FTRACE";

/// The root of tracefs, or the reason why there is none to read. It is not remembered, since the
/// remedy needs no restart.
fn root() -> Result<Result<PathBuf, &'static str>> {
    let mut is_refused = false;
    let mut first_readable = |roots: &mut dyn Iterator<Item = PathBuf>| {
        for root in roots {
            let events = fs::metadata(root.join("events/."));
            if (events.as_ref()).is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied) {
                is_refused = true;
            } else if if_present(events)?.is_some() {
                return Result::<_>::Ok(Some(root));
            }
        }
        Ok(None)
    };
    if let Some(root) = first_readable(&mut USUAL_PLACES.iter().map(PathBuf::from))? {
        return Ok(Ok(root));
    }
    let mounts = sysfs::text("/proc/self/mounts")?.unwrap_or_default();
    let found = first_readable(&mut mounts.lines().filter_map(mounted_root))?;
    if let Some(root) = found {
        return Ok(Ok(root));
    }
    // A debugfs that only root may enter refuses too, but a remount of tracefs is no remedy for that.
    let is_tracefs = |line: &str| line.split(' ').nth(2) == Some("tracefs");
    let is_mounted = mounts.is_empty() || mounts.lines().any(is_tracefs);
    let known = sysfs::text("/proc/filesystems")?;
    Ok(Err(match known {
        _ if is_refused && is_mounted => UNREADABLE,
        Some(known) if !known.contains("tracefs") => ABSENT,
        _ => UNMOUNTED,
    }))
}

fn mounted_root(line: &str) -> Option<PathBuf> {
    let mut fields = line.split(' ').skip(1);
    let place = PathBuf::from(fields.next()?.replace("\\040", " "));
    match fields.next()? {
        "tracefs" => Some(place),
        "debugfs" => Some(place.join("tracing")),
        _ => None,
    }
}

/// Why no tracepoint can be found, if none can.
pub fn obstacle() -> Option<&'static str> {
    let root = match root().ok()? {
        Ok(root) => root,
        Err(reason) => return Some(reason),
    };
    // The folders may be open to a user whom the files in them refuse.
    let refusal = fs::File::open(root.join("events/header_page")).err()?;
    (refusal.kind() == io::ErrorKind::PermissionDenied).then_some(UNREADABLE)
}

pub(super) fn find(subsystem: &str, name: &str) -> Result<Option<Found>> {
    match root()? {
        Ok(root) => find_in(&root, subsystem, name),
        Err(_) => Ok(None),
    }
}

fn find_in(root: &Path, subsystem: &str, name: &str) -> Result<Option<Found>> {
    let Some(subsystem) = sysfs::entry(&root.join("events"), subsystem)? else {
        return Ok(None);
    };
    let Some(folder) = sysfs::entry(&subsystem, name)? else {
        return Ok(None);
    };
    let id = sysfs::text(folder.join("id"))?.and_then(|id| id.parse().ok());
    Ok(id.map(|id| {
        let encoding = Encoding::new(abi::PERF_TYPE_TRACEPOINT, id);
        let mut found = Found::plain(encoding, "Hits of this kernel tracepoint");
        found.in_kernel = !subsystem.ends_with(SYSTEM_CALLS);
        found
    }))
}

pub(super) fn is_seen_from_user_mode(name: &str) -> bool {
    name.split(':').next() == Some(SYSTEM_CALLS)
}

/// The name of every tracepoint.
pub(super) fn names() -> Result<Vec<String>> {
    let Ok(root) = root()? else {
        return Ok(Vec::new());
    };
    let list = sysfs::text(root.join("available_events"))?.unwrap_or_default();
    let mut names: Vec<_> = list.lines().map(str::to_owned).collect();
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_tracefs_among_the_mounts() {
        let root = mounted_root;
        assert_eq!(root("none /a\\040b tracefs rw 0 0"), Some("/a b".into()));
        assert_eq!(root("none /d debugfs rw 0 0"), Some("/d/tracing".into()));
        assert_eq!(root("tracefs /tracefs ext4 rw 0 0"), None);
    }
}
