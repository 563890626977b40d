//! Writes the manual pages and completions in `packaging/share`: `cargo run -p rpapi-utils --example
//! manuals`. They are committed because a cross build cannot run the program that describes them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap_complete::Shell;

fn files() -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../packaging/share");
    let mut papi = rpapi_utils::grammar().disable_help_subcommand(true);
    papi.build();
    let mut files = Vec::new();
    for command in papi.get_subcommands().chain([&papi]) {
        let (page, mut text) = (
            clap_mangen::Man::new(command.clone()).source("rpapi"),
            Vec::new(),
        );
        page.render(&mut text)?;
        files.push((folder.join("man/man1").join(page.get_filename()), text));
    }
    for (shell, name) in [
        (Shell::Bash, "bash-completion/completions/papi"),
        (Shell::Fish, "fish/vendor_completions.d/papi.fish"),
        (Shell::Zsh, "zsh/site-functions/_papi"),
    ] {
        let mut text = Vec::new();
        clap_complete::generate(shell, &mut papi, "papi", &mut text);
        files.push((folder.join(name), text));
    }
    Ok(files)
}

fn main() -> io::Result<()> {
    files()?.into_iter().try_for_each(|(path, text)| {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)
    })
}

#[test]
fn the_committed_manuals_are_up_to_date() {
    for (path, text) in files().unwrap() {
        assert!(
            fs::read(&path).is_ok_and(|committed| committed == text),
            "{} is stale; run: cargo run -p rpapi-utils --example manuals",
            path.display()
        );
    }
}
