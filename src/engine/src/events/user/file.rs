//! Reads a file of definitions, and works out what each comes down to.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::string::FromUtf8Error;

use rpapi_formula::{Formula, Shape};
use rpapi_os::file::OFlag;
use rpapi_os::fork::Gate;
use rpapi_os::intern;
use rpapi_os::stderr::warn;

use super::syntax::{Fields, Kind, Line, Quoted, Written, bad};
use super::{Definitions, UserEvent, mixed};
use crate::events::{EventCode, Native, PresetEvent, components_for, suggestion};
use crate::{ComponentId, Error, ErrorKind, MAX_NAME_LENGTH, Result};

const MAX_BYTES: usize = 4 << 20;
const MAX_DEFINITIONS: usize = 4096;
/// Each is compared with all that libpfm knows.
const MAX_CPU_NAMES: usize = 4096;
/// A file with more is not a file of definitions, and looking up unknown names takes time.
const MAX_BAD_LINES: usize = 100;

fn read(path: &Path) -> Result<String> {
    let failed = |cause| Error::system("the file cannot be read", &cause);
    // Opening or reading a pipe could wait for ever.
    let mut options = OpenOptions::new();
    let options = options
        .read(true)
        .custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits());
    let file = options.open(path).map_err(failed)?;
    if file.metadata().map_err(failed)?.file_type().is_fifo() {
        return Err(bad("this is a pipe; put the definitions in a file"));
    }
    let mut bytes = Vec::new();
    let mut start = file.take(MAX_BYTES as u64 + 1);
    start.read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() > MAX_BYTES {
        return Err(bad("a file of definitions can have at most 4 MiB"));
    }
    if bytes.contains(&0) {
        return Err(bad("the file is binary or UTF-16; save it as UTF-8 text"));
    }
    let lossy = |error: FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
    Ok(String::from_utf8(bytes).unwrap_or_else(lossy))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').split('\r'));
    // Files that were joined have a byte-order mark at the start of each.
    lines.map(|line| line.trim_start_matches('\u{feff}'))
}

/// Adds the definitions of the file to `known`, and returns them. A bad line gives a warning.
pub(super) fn load(gate: &Gate, path: &Path, known: &mut Definitions) -> Result<Vec<UserEvent>> {
    let text = read(path).map_err(|error| error.about(path.display()))?;
    let mut loader = Loader {
        gate,
        text: &text,
        known,
        applies: true,
        after_cpu_line: false,
        cpu_names: 0,
        added: Vec::new(),
        all_names: OnceCell::new(),
    };
    let mut bad_lines = 0;
    for (line, number) in lines(&text).zip(1..) {
        let place = || format!("{}:{number}", path.display());
        rpapi_os::heap::check()?;
        let Err(error) = loader.take(line, place) else {
            continue;
        };
        if error.is_shortage() {
            return Err(error.about(place()));
        }
        bad_lines += 1;
        if bad_lines == MAX_BAD_LINES || error.kind() == ErrorKind::TooMany {
            warn(&format!(
                "{}: {error}; the rest of the file is left out",
                place()
            ));
            break;
        }
        warn(&format!("{}: {error}", place()));
    }
    Ok(loader.added)
}

struct Loader<'a> {
    gate: &'a Gate,
    text: &'a str,
    known: &'a mut Definitions,
    /// Whether the last run of `CPU` lines names this machine, or there was none.
    applies: bool,
    after_cpu_line: bool,
    cpu_names: usize,
    added: Vec<UserEvent>,
    /// Of every definition in the text, in upper case.
    all_names: OnceCell<BTreeSet<String>>,
}

/// What one of the events that a definition names stands for.
struct Term {
    formula: Formula,
    component: ComponentId,
    is_signed: bool,
}

impl Loader<'_> {
    fn take(&mut self, line: &str, place: impl Fn() -> String) -> Result<()> {
        let mut fields = Fields::of(line);
        match fields.line()? {
            Line::Blank => {}
            Line::Cpu(names) => {
                self.cpu_names += names.len();
                if self.cpu_names > MAX_CPU_NAMES {
                    let message = "the CPU lines of a file can have at most 4,096 names";
                    return Err(Error::new(ErrorKind::TooMany, message));
                }
                self.applies &= self.after_cpu_line;
                for name in names {
                    self.applies = self.applies || names_this_machine(&name)?;
                }
                self.after_cpu_line = true;
            }
            Line::Definition => {
                self.after_cpu_line = false;
                if self.applies {
                    let written = fields.definition()?;
                    let event = self.define(&written, place());
                    let event = event.map_err(|error| error.about(&written.name))?;
                    self.known.insert(event.clone());
                    self.added.push(event);
                }
            }
        }
        Ok(())
    }

    fn define(&self, written: &Written, place: String) -> Result<UserEvent> {
        if self.added.len() == MAX_DEFINITIONS {
            let message = "a file can make at most 4,096 definitions for one machine";
            return Err(Error::new(ErrorKind::TooMany, message));
        }
        let terms = written.terms.iter().map(|name| self.term(name));
        let terms: Vec<_> = terms.collect::<Result<_>>()?;
        let component = terms[0].component;
        if let Some(other) = terms.iter().find(|term| term.component != component) {
            return Err(mixed(component, other.component));
        }
        let formula = combine(written, &terms)?;
        let is_alias = written.kind == Kind::Alias;
        // Listings tell the other kinds by the shape of the formula.
        let has_own_name = matches!(
            written.kind,
            Kind::PerSecond | Kind::AddPerSecond | Kind::Compound
        ) && formula.operands().len() == terms.len()
            && terms
                .iter()
                .all(|term| term.formula.shape() == Shape::Single);
        let preset = EventCode::of_preset_named(&written.name).transpose()?;
        Ok(UserEvent {
            name: preset
                .and_then(EventCode::preset)
                .map_or_else(|| intern(&written.name), |preset| preset.name),
            preset,
            component,
            formula: formula.into(),
            kind_name: has_own_name.then(|| written.kind.keyword()),
            is_signed: preset.is_none() && (!is_alias || terms[0].is_signed),
            long_text: intern(&written.long_text),
            short_text: intern(&written.short_text),
            note: intern(&written.note),
            place: place.into(),
        })
    }

    /// An earlier definition stands for its formula as it is now, so no cycle can form.
    fn term(&self, name: &str) -> Result<Term> {
        let preset = EventCode::of_preset_named(name).transpose()?;
        if let Some(earlier) = self.known.find(name, preset) {
            return Ok(Term {
                formula: Formula::clone(&earlier.formula),
                component: earlier.component,
                is_signed: earlier.is_signed,
            });
        }
        let component = match preset {
            Some(code) => PresetEvent::of(self.gate, code)?.component()?,
            None => self.component_of_native(name)?,
        };
        Ok(Term {
            formula: Formula::single(name),
            component,
            is_signed: preset.is_none(),
        })
    }

    /// A name with a component's prefix is looked up only when it is used: the component may take
    /// long to start, or get the event later.
    fn component_of_native(&self, name: &str) -> Result<ComponentId> {
        if name.len() > MAX_NAME_LENGTH {
            return Err(bad("an event's name can have at most 1023 bytes"));
        }
        let (mut candidates, bare_name) = components_for(name);
        let first = candidates.next();
        if let Some(component) = first.filter(|_| bare_name != name) {
            return Ok(component);
        }
        match (Native::named(self.gate, name), first) {
            (Ok(native), _) => Ok(native.component),
            (Err(error), _) if error.is_shortage() => Err(error),
            (Err(_), _) if self.is_defined_somewhere(name) => Err(bad(format!(
                "{} has no good definition before this line, and definitions cannot form a cycle",
                Quoted(name)
            ))),
            // Whatever else keeps the event from being counted is no fault of the line.
            (Err(error), Some(component)) if error.kind() != ErrorKind::NoSuchEvent => {
                Ok(component)
            }
            (Err(error), _) => Err(suggestion::add(self.gate, error, name)),
        }
    }

    fn is_defined_somewhere(&self, name: &str) -> bool {
        let defined = |mut fields: Fields| match fields.line() {
            Ok(Line::Definition) => Some(fields.next().ok()?.to_ascii_uppercase()),
            _ => None,
        };
        let all = || (lines(self.text).map(Fields::of).filter_map(defined)).collect();
        (self.all_names.get_or_init(all)).contains(&name.to_ascii_uppercase())
    }
}

fn names_this_machine(name: &str) -> Result<bool> {
    for id in ComponentId::all() {
        if id.identity().answers_to(name) || id.component().has_pmu(name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The definition's formula, over native events and built-in presets.
fn combine(written: &Written, terms: &[Term]) -> Result<Formula> {
    let numbered: Vec<_> = (0..terms.len()).map(|index| format!("N{index}")).collect();
    let mut names: Vec<_> = numbered.iter().map(String::as_str).collect();
    let text = match written.kind {
        Kind::Alias | Kind::Compound => "N0".to_owned(),
        Kind::Add => names.join("+"),
        Kind::Subtract => names.join("-"),
        Kind::PerSecond => "N1*#/N0".to_owned(),
        Kind::AddPerSecond => "(N1+N2)*#/N0".to_owned(),
        Kind::Postfix | Kind::Infix => written.formula.clone(),
    };
    let clock = text.contains('#').then(|| {
        names.push("#");
        Formula::constant(i64::from(rpapi_machine::hardware().max_mhz) * 1_000_000)
    });
    let outer = match written.kind {
        Kind::Postfix => Formula::parse_postfix(&text, &names)?,
        _ => Formula::parse_among(&text, &names)?,
    };
    let formulas = terms.iter().map(|term| &term.formula).chain(&clock);
    outer.substituted(&names.into_iter().zip(formulas).collect::<Vec<_>>())
}
