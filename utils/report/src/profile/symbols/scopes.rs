//! The scopes of C++'s functions that DWARF gives no mangled name. g++ omits that for whatever is local to a
//! file or a function, and so each lambda is only `operator()`. The file tells static functions of one name apart.

use std::cell::RefCell;

use gimli::{AttributeValue, DebuggingInformationEntry, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use super::dwarf::Bytes;
use super::names;

type Unit<'a> = UnitRef<'a, Bytes>;
type Entry = DebuggingInformationEntry<Bytes>;

/// Damaged references may lead in a circle.
const MAX_DEPTH: usize = 16;

/// The scopes so far, by where the function's declaration is in memory.
#[derive(Default)]
pub(super) struct Scopes(RefCell<FxHashMap<(*const u8, UnitOffset), Option<String>>>);

impl Scopes {
    /// What stands before the name of a function, as in `main::{lambda at a.cpp:4:7}::`. `None` in other languages.
    pub(super) fn of(&self, unit: Unit<'_>, function: UnitOffset) -> Option<String> {
        is_cpp(unit).filter(|&it| it)?;
        let declaration = declarations(unit, function).last()?.offset();
        let start = unit.header.range_from(unit.header.root_offset()..).ok()?;
        let mut known = self.0.borrow_mut();
        let scope = known.entry((start.as_ptr(), declaration));
        (scope.or_insert_with(|| scope_of(unit, declaration, 0))).clone()
    }
}

/// The name of the file that defines a function.
pub(super) fn file_of(unit: Unit<'_>, function: UnitOffset) -> Option<String> {
    declarations(unit, function).find_map(|entry| file_name(unit, &entry))
}

fn file_name(unit: Unit<'_>, entry: &Entry) -> Option<String> {
    let number = entry.attr(gimli::DW_AT_decl_file)?.udata_value()?;
    let file = unit.line_program.as_ref()?.header().file(number)?;
    let path = unit.attr_string(file.path_name()).ok()?;
    path.to_string_lossy().rsplit('/').next().map(String::from)
}

fn is_cpp(unit: Unit<'_>) -> Option<bool> {
    let root = unit.entry(unit.header.root_offset()).ok()?;
    match root.attr_value(gimli::DW_AT_language)? {
        AttributeValue::Language(it) => Some(it.static_string()?.contains("C_plus_plus")),
        _ => None,
    }
}

/// The entry, and those to which it refers for its name.
fn declarations(unit: Unit<'_>, start: UnitOffset) -> impl Iterator<Item = Entry> {
    let referred = move |entry: &Entry| {
        let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        match links.into_iter().find_map(|link| entry.attr_value(link))? {
            AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
            _ => None,
        }
    };
    std::iter::successors(unit.entry(start).ok(), referred).take(MAX_DEPTH)
}

fn text(unit: Unit<'_>, entry: &Entry, attribute: gimli::DwAt) -> Option<String> {
    let bytes = unit.attr_string(entry.attr_value(attribute)?).ok()?;
    Some(bytes.to_string_lossy().into())
}

/// The entries around `target`, the outermost first.
fn ancestors(unit: Unit<'_>, target: UnitOffset) -> Option<Vec<Entry>> {
    let (mut found, mut parent) = (Vec::new(), unit.header.root_offset());
    loop {
        let mut tree = unit.entries_tree(Some(parent)).ok()?;
        let (mut children, mut last) = (tree.root().ok()?.children(), None);
        while let Some(child) = children.next().ok()? {
            let offset = child.entry().offset();
            if offset >= target {
                if offset == target {
                    return Some(found);
                }
                break;
            }
            last = Some(offset);
        }
        parent = last?;
        found.push(unit.entry(parent).ok()?);
    }
}

fn scope_of(unit: Unit<'_>, declaration: UnitOffset, depth: usize) -> Option<String> {
    let mut parts = Vec::new();
    for entry in ancestors(unit, declaration)?.iter().rev() {
        let name = text(unit, entry, gimli::DW_AT_name);
        match entry.tag() {
            // What is directly inside a function is a part of it, such as a region of OpenMP, and is named after it.
            gimli::DW_TAG_subprogram if parts.is_empty() => break,
            gimli::DW_TAG_subprogram => {
                parts.extend(function_name(unit, entry.offset(), depth));
                break;
            }
            gimli::DW_TAG_namespace => parts.push(name.unwrap_or("(anonymous namespace)".into())),
            gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type => {
                let name = name.filter(|name| !name.starts_with("<lambda"));
                parts.extend(name.or_else(|| lambda(unit, entry)));
            }
            _ => {}
        }
    }
    Some(parts.iter().rev().flat_map(|part| [part, "::"]).collect())
}

fn function_name(unit: Unit<'_>, function: UnitOffset, depth: usize) -> Option<String> {
    let find = |attribute| declarations(unit, function).find_map(|it| text(unit, &it, attribute));
    if let Some(symbol) = find(gimli::DW_AT_linkage_name) {
        return Some(names::readable(&symbol, None));
    }
    let declaration = declarations(unit, function).last()?.offset();
    let scope = (depth < MAX_DEPTH).then(|| scope_of(unit, declaration, depth + 1));
    Some(scope.flatten().unwrap_or_default() + &find(gimli::DW_AT_name)?)
}

/// A class without a name, by its place in the source.
fn lambda(unit: Unit<'_>, class: &Entry) -> Option<String> {
    let number = |attribute| class.attr(attribute)?.udata_value();
    let file = file_name(unit, class);
    let line = number(gimli::DW_AT_decl_line)?;
    let place = file.map_or(format!("line {line}"), |file| format!("{file}:{line}"));
    Some(match number(gimli::DW_AT_decl_column) {
        Some(column) => format!("{{lambda at {place}:{column}}}"),
        None => format!("{{lambda at {place}}}"),
    })
}
