//! The manual pages and completions. They are committed because a cross build cannot run the program
//! that describes them.

use anyhow::Result;
use clap_complete::Shell;

use crate::Files;

const FOLDER: &str = "packaging/share";

pub(crate) fn files() -> Result<Files> {
    let mut papi = rpapi_utils::grammar().disable_help_subcommand(true);
    papi.build();
    let mut files = Vec::new();
    for command in papi.get_subcommands().chain([&papi]) {
        let page = clap_mangen::Man::new(command.clone()).source("rpapi");
        let mut text = Vec::new();
        page.render(&mut text)?;
        files.push((format!("{FOLDER}/man/man1/{}", page.get_filename()), text));
    }
    for (shell, name) in [
        (Shell::Bash, "bash-completion/completions/papi"),
        (Shell::Fish, "fish/vendor_completions.d/papi.fish"),
        (Shell::Zsh, "zsh/site-functions/_papi"),
    ] {
        let mut text = Vec::new();
        clap_complete::generate(shell, &mut papi, "papi", &mut text);
        files.push((format!("{FOLDER}/{name}"), text));
    }
    Ok(files)
}
