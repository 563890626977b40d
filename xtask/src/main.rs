//! Writes the generated files that are committed: `cargo xtask headers` those in `include/`, and
//! `cargo xtask manuals` those in `packaging/share`. The tests fail when one is stale.

#![forbid(unsafe_code)]

mod headers;
mod manuals;
mod markup;
mod pages;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

/// Each file's path in the repository, and its content.
type Files = Vec<(String, Vec<u8>)>;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn generate(task: &str) -> Result<Files> {
    match task {
        "headers" => headers::files(),
        "manuals" => manuals::files(),
        _ => bail!("usage: cargo xtask headers|manuals"),
    }
}

fn main() -> Result<()> {
    for (name, content) in generate(&env::args().nth(1).unwrap_or_default())? {
        let path = in_repository(&name);
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {name}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_up_to_date(task: &str) {
        for (name, content) in generate(task).unwrap() {
            assert!(
                fs::read(in_repository(&name)).is_ok_and(|committed| committed == content),
                "{name} is stale; run: cargo xtask {task}"
            );
        }
    }

    #[test]
    fn the_committed_headers_are_up_to_date() {
        assert_up_to_date("headers");
    }

    #[test]
    fn the_committed_manuals_are_up_to_date() {
        assert_up_to_date("manuals");
    }
}
