//! Groups: text files of events and of the metrics computed from them. `docs/stat.md` has the format.

mod likwid;
mod parse;

use std::collections::BTreeSet;
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// The group that is counted when nothing is asked for.
pub(super) const DEFAULT: &str = "default";
/// The operand of a metric that stands for the seconds that passed.
pub(super) const TIME: &str = "time";

const EXTENSION: &str = "txt";
const MAX_BYTES: u64 = 64 * 1024;

macro_rules! built_in {
    ($($name:literal)+) => {
        &[$(($name, include_str!(concat!("../../../groups/", $name, ".txt")))),+]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in!("default" "ipc" "flops" "flops_dp" "flops_sp" "cache" "branch" "memory" "energy" "os" "gpu" "topdown");

#[derive(Debug, Default, PartialEq)]
pub struct Group {
    pub about: String,
    pub events: Vec<Alias>,
    pub metrics: Vec<Metric>,
    /// Whether a report names the metrics that lack an event. Our own format has spares for other machines.
    pub(super) names_missing_metrics: bool,
    /// The title of each metric whose formula is of no use, and why.
    pub(super) faulty_metrics: Vec<(String, String)>,
    /// Whether the metrics hold only on cores that run one thread each.
    pub(super) needs_whole_cores: bool,
}

/// A short name for the first of some events that can be counted.
#[derive(Debug, PartialEq)]
pub struct Alias {
    pub name: String,
    /// At least one, unless it is foreign. A name with a `*` stands for the sum of the events that match it.
    pub choices: Vec<String>,
    /// Whether it is of some machines only, so that the others do not report it missing.
    pub is_extra: bool,
    pub(super) foreign: Option<Foreign>,
}

/// An event of another tool, whose choices are its possible names here.
#[derive(Debug, PartialEq)]
pub(super) struct Foreign {
    pub(super) name: String,
    /// Why it cannot be counted if none of those is an event.
    pub(super) obstacle: &'static str,
}

#[derive(Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub(super) formula: Vec<Token>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Token {
    /// A position in the group's events.
    Alias(usize),
    /// An operator, a parenthesis, a number or [`TIME`].
    Text(String),
}

impl Group {
    pub fn load(name: &str) -> Result<Self> {
        Ok(Self::load_with_text(name)?.0)
    }

    /// Finds a group by its path, or else by its name: the user's own come before those built in.
    pub(super) fn load_with_text(name: &str) -> Result<(Self, String)> {
        let path = Path::new(name);
        if name.contains('/') || path.extension().is_some_and(|end| end == EXTENSION) {
            return Self::read(path);
        }
        let mut own = folders().map(|folder| folder.join(format!("{name}.{EXTENSION}")));
        if let Some(path) = own.find(|path| path.exists()) {
            return Self::read(&path);
        }
        match BUILT_IN
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
        {
            Some(&(origin, text)) => Ok((parse::group(text, origin)?, text.into())),
            None => bail!(
                "there is no group {name:?}; choose from {}, or give a file's path, such as ./{name}",
                names().join(", ")
            ),
        }
    }

    fn read(path: &Path) -> Result<(Self, String)> {
        let origin = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read the group {origin}"))?;
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "{origin}: a group can have at most {MAX_BYTES} bytes"
        );
        // LIKWID takes any bytes, and the prose at the end of its groups comes in any encoding.
        let lossy = String::from_utf8_lossy(&bytes);
        let is_text = str::from_utf8(&bytes).is_ok() || likwid::is_format_of(&lossy);
        let text = (is_text && !lossy.contains('\0')).then(|| lossy.into_owned());
        let text = text
            .with_context(|| format!("{origin}: this is not UTF-8 text; save the file as UTF-8"))?;
        let group = match likwid::is_format_of(&text) {
            true => likwid::group(&text, &origin)?,
            false => parse::group(&text, &origin)?,
        };
        Ok((group, text))
    }
}

impl Metric {
    /// The positions of its events.
    pub(super) fn aliases(&self) -> impl Iterator<Item = usize> {
        self.formula.iter().filter_map(|token| match token {
            Token::Alias(index) => Some(*index),
            Token::Text(_) => None,
        })
    }

    /// The formula with each alias replaced by its meaning, if all of them have one.
    pub fn substituted(&self, meaning: impl Fn(usize) -> Option<String>) -> Option<String> {
        let words = self.formula.iter().map(|token| match token {
            Token::Alias(index) => meaning(*index),
            Token::Text(text) => Some(text.clone()),
        });
        Some(words.collect::<Option<Vec<_>>>()?.join(" "))
    }
}

/// The built-in groups, then the user's.
pub(super) fn names() -> Vec<String> {
    let files = folders()
        .flat_map(|folder| folder.read_dir())
        .flatten()
        .flatten();
    let stems = files.filter_map(|file| {
        let name = file.file_name().into_string().ok()?;
        Some(name.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned())
    });
    let mut own: BTreeSet<String> = stems.collect();
    own.retain(|name| BUILT_IN.iter().all(|(known, _)| known != name));
    BUILT_IN
        .iter()
        .map(|&(name, _)| name.into())
        .chain(own)
        .collect()
}

/// Where users keep their groups.
fn folders() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let listed = variable("PAPI_GROUP_PATH").unwrap_or_default();
    let mut folders: Vec<_> = env::split_paths(&listed).collect();
    folders.retain(|folder| !folder.as_os_str().is_empty());
    let in_home = || Some(PathBuf::from(variable("HOME")?).join(".config"));
    let settings = variable("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(in_home);
    folders
        .into_iter()
        .chain(settings.map(|folder| folder.join("papi/groups")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_of_the_folder_is_built_in_and_well_formed() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("groups");
        assert_eq!(folder.read_dir().unwrap().count(), BUILT_IN.len());
        for (name, text) in BUILT_IN {
            let group = parse::group(text, name).unwrap();
            assert!(
                !group.about.is_empty() && !group.metrics.is_empty(),
                "{name}"
            );
            let choices = group.events.iter().flat_map(|alias| &alias.choices);
            for preset in choices.filter(|choice| choice.starts_with("PAPI_")) {
                rpapi_highlevel::initialize().unwrap();
                rpapi_highlevel::EventCode::named(preset).unwrap();
            }
        }
    }
}
