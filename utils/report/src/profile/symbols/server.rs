//! Debug files from the debuginfod servers that `DEBUGINFOD_URLS` names. They go to the cache that GDB uses too.

use std::cell::RefCell;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

/// curl's status for an answer such as "not found", from a server that works.
const HTTP_ERROR: i32 = 22;

pub(super) struct Servers {
    are_wanted: bool,
    /// One that cannot be reached is not asked again.
    urls: RefCell<Vec<String>>,
    pub(super) notes: RefCell<Vec<String>>,
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
}

fn cache() -> Option<PathBuf> {
    let usual = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("DEBUGINFOD_CACHE_PATH").or_else(|| Some(usual()?.join("debuginfod_client")))
}

impl Servers {
    pub(super) fn of_environment() -> Self {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let urls = urls.split_whitespace().filter(|it| it.contains("://"));
        Self {
            are_wanted: urls.clone().next().is_some(),
            urls: RefCell::new(urls.map(|it| it.trim_end_matches('/').into()).collect()),
            notes: RefCell::default(),
        }
    }

    /// The debug file for a build id, which comes from a profile and so may be any text.
    pub(super) fn debug_file(&self, id: &str) -> Option<PathBuf> {
        let is_id = !id.is_empty() && id.bytes().all(|it| it.is_ascii_hexdigit());
        let cache = cache().filter(|_| is_id && self.are_wanted)?;
        let file = cache.join(id).join("debuginfo");
        // An empty file is how other clients note that no server has it.
        let is_there = || file.metadata().is_ok_and(|it| it.len() > 0);
        self.urls.borrow_mut().retain(|url| {
            let fetch = || -> Result<(), String> {
                let text = |cause: std::io::Error| format!("{}: {cause}", cache.display());
                fs::create_dir_all(&cache).map_err(text)?;
                let part = tempfile::NamedTempFile::new_in(&cache).map_err(text)?;
                if download(&format!("{url}/buildid/{id}/debuginfo"), &part)? {
                    fs::create_dir_all(cache.join(id)).map_err(text)?;
                    part.persist(&file).map_err(|it| text(it.error))?;
                }
                Ok(())
            };
            let note = |cause: &String| {
                self.notes
                    .borrow_mut()
                    .push(format!("No debug files came from {url}: {cause}"))
            };
            is_there() || fetch().inspect_err(note).is_ok()
        });
        is_there().then_some(file)
    }
}

/// Returns whether the server has it. curl knows the site's proxies and certificates.
fn download(url: &str, to: &tempfile::NamedTempFile) -> Result<bool, String> {
    let seconds = env::var("DEBUGINFOD_TIMEOUT")
        .ok()
        .and_then(|it| it.trim().parse().ok());
    let seconds = seconds.unwrap_or(90_u32).to_string();
    let mut curl = Command::new("curl");
    curl.args([
        "--silent",
        "--show-error",
        "--fail",
        "--location",
        "--globoff",
        "--speed-limit",
        "1000",
    ]);
    curl.args([
        "--connect-timeout",
        &seconds,
        "--speed-time",
        &seconds,
        "--url",
        url,
        "--output",
    ]);
    let ended = curl.arg(to.path()).stdin(Stdio::null()).output();
    let ended = ended.map_err(|cause| format!("that needs curl, which cannot be run: {cause}"))?;
    match ended.status.code() {
        Some(status @ (0 | HTTP_ERROR)) => Ok(status == 0),
        _ => Err(String::from_utf8_lossy(&ended.stderr).trim().into()),
    }
}
