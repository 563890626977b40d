//! The manual pages and completions. They are committed because a cross build cannot run the program
//! that describes them.

use anyhow::{Context, Result};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::pages::{self, Page};
use crate::{Files, markup};

const FOLDER: &str = "packaging/share";
const SOURCE: &str = "rpapi";
/// The pages have no date. The `roff` crate would drop an empty argument.
const NO_DATE: &str = r#""""#;

pub(crate) fn files() -> Result<Files> {
    let mut files = [command()?, utilities()?, calls()?].concat();
    for (path, _) in &mut files {
        *path = format!("{FOLDER}/{path}");
    }
    Ok(files)
}

/// The pages and completions of `papi`.
fn command() -> Result<Files> {
    let mut papi = rpapi_utils::grammar().disable_help_subcommand(true);
    papi.build();
    let mut files = Vec::new();
    for command in papi.get_subcommands().chain([&papi]) {
        let page = Man::new(command.clone()).date(NO_DATE).source(SOURCE);
        let mut text = Vec::new();
        page.render(&mut text)?;
        files.push((format!("man/man1/{}", page.get_filename()), text));
    }
    for (shell, name) in [
        (Shell::Bash, "bash-completion/completions/papi"),
        (Shell::Fish, "fish/vendor_completions.d/papi.fish"),
        (Shell::Zsh, "zsh/site-functions/_papi"),
    ] {
        let mut text = Vec::new();
        clap_complete::generate(shell, &mut papi, "papi", &mut text);
        files.push((name.to_owned(), text));
    }
    Ok(files)
}

/// A utility's page is made from its help and its sections in `utilities.txt`.
fn utilities() -> Result<Files> {
    let additions = pages::read("utilities.txt")?;
    let addition = |name: &str| {
        let page = additions.iter().find(|page| page.name == name);
        page.with_context(|| format!("utilities.txt has nothing on {name}"))
    };
    let mut files = Vec::new();
    for mut utility in rpapi_utils::utilities() {
        let name = utility.get_name().to_owned();
        let about = utility.get_about().unwrap_or_default().to_string();
        let usage = utility.render_usage().to_string();
        let mut head = heading(&name, "1", &format!("{name} - {about}"));
        head.control("SH", ["SYNOPSIS"]);
        head.text([roman(usage.trim_start_matches("Usage: "))]);
        let mut text = head.render().into_bytes();
        let help = Man::new(utility);
        help.render_description_section(&mut text)?;
        help.render_options_section(&mut text)?;

        let mut all = [
            &addition(&name)?.sections[..],
            &addition("every utility")?.sections,
        ]
        .concat();
        all.sort_by_key(|(heading, _)| heading == "SEE ALSO");
        let mut tail = Roff::new();
        sections(&mut tail, &all).with_context(|| name.clone())?;
        text.extend(tail.to_roff().bytes());
        files.push((format!("man/man1/{name}.1"), text));
    }
    for script in pages::read("scripts.txt")? {
        files.push(written(&script, "1")?);
    }
    Ok(files)
}

/// The overview, the pages of the calls, and a link for each call that shares another's page.
fn calls() -> Result<Files> {
    let calls = pages::calls()?.into_iter().flat_map(|(_, pages)| pages);
    let mut files = Vec::new();
    for page in calls.chain(pages::read("overview.txt")?) {
        files.push(written(&page, "3")?);
        for other in page.functions().filter(|&name| name != page.name) {
            let link = format!(".so man3/{}.3\n", page.name);
            files.push((format!("man/man3/{other}.3"), link.into()));
        }
    }
    Ok(files)
}

fn written(page: &Page, section: &str) -> Result<(String, Vec<u8>)> {
    let others = page.functions().filter(|&name| name != page.name);
    let names: Vec<_> = [&*page.name].into_iter().chain(others).collect();
    let title = format!("{} - {}", names.join(", "), page.summary);
    let mut roff = heading(&page.name, section, &title);
    if page.functions().next().is_some() {
        roff.control("SH", ["SYNOPSIS"]);
        let include = ["#include <papi.h>", ""];
        markup::code(&mut roff, include.into_iter().chain(page.prototypes()));
    }
    sections(&mut roff, &page.sections).with_context(|| page.name.clone())?;
    let path = format!("man/man{section}/{}.{section}", page.name);
    Ok((path, roff.render().into()))
}

/// The start of a page, up to its section NAME.
fn heading(name: &str, section: &str, title: &str) -> Roff {
    let mut roff = Roff::new();
    roff.control("TH", [name, section, NO_DATE, SOURCE]);
    // A name must not be hyphenated, and without that, justified lines have wide gaps.
    roff.control("nh", []).control("ad", ["l"]);
    roff.control("SH", ["NAME"]).text([roman(title)]);
    roff
}

fn sections(roff: &mut Roff, sections: &[(String, String)]) -> Result<()> {
    for (heading, text) in sections {
        if heading == "FORTRAN" {
            markup::code(roff.control("SS", ["Fortran"]), text.lines());
        } else {
            markup::section(roff, heading, text)?;
        }
    }
    Ok(())
}
