//! The two C headers: templates into which constants, structures and declarations are set.

use anyhow::{Result, ensure};
use rpapi_abi::component_flags::BIT_FIELDS;
use rpapi_abi::describe::{COMMON_RECORDS, Form, Group, Record};
use rpapi_abi::{PAPI_PRESET_AND_MASK, v7_2};
use rpapi_engine::EventCode;

use super::{NOTICE, groups, presets};
use crate::pages;

/// A longer line of code has its comment above it.
const MAX_CODE_BEFORE_COMMENT: usize = 56;

pub(crate) fn main_header() -> Result<String> {
    let constants: Vec<_> = groups()
        .filter(|group| !is_about_event_codes(group))
        .map(group)
        .collect();
    let records: Vec<_> = v7_2::RECORDS
        .iter()
        .chain(COMMON_RECORDS.into_iter().flatten())
        .map(record)
        .collect();
    let mut header = include_str!("papi.h.in")
        .replace("@NOTICE@", NOTICE)
        .replace("@CONSTANTS@\n", &constants.join("\n"))
        .replace("@RECORDS@\n", &records.join("\n"));
    for (topic, pages) in pages::calls()? {
        let place = format!("@CALLS {topic}@\n");
        ensure!(header.contains(&place), "papi.h.in needs the line {place}");
        let declarations: String = pages.iter().map(|page| &*page.declarations).collect();
        header = header.replace(&place, &declarations);
    }
    Ok(header)
}

pub(crate) fn event_header() -> String {
    let constants: String = groups()
        .filter(|group| is_about_event_codes(group))
        .map(group)
        .collect();
    let indices: String = presets()
        .map(|(preset, code)| {
            format!(
                "    {}_idx = {},\n",
                preset.name,
                code & PAPI_PRESET_AND_MASK
            )
        })
        .collect();
    let codes = presets().map(|(preset, _)| {
        (
            format!("#define {0} ({0}_idx | PAPI_PRESET_MASK)", preset.name),
            preset.description,
        )
    });
    let first = EventCode::FIRST_COMPONENT_PRESET.raw().cast_signed() & PAPI_PRESET_AND_MASK;
    let cuda_codes = rpapi_cuda::PRESETS
        .iter()
        .zip(first..)
        .map(|(preset, index)| {
            (
                format!("#define {} ({index} | PAPI_PRESET_MASK)", preset.name),
                preset.description,
            )
        });
    include_str!("papiStdEventDefs.h.in")
        .replace("@CUDA_CODES@\n", &commented("", cuda_codes.collect()))
        .replace("@NOTICE@", NOTICE)
        .replace("@CONSTANTS@\n", &constants)
        .replace("@INDICES@\n", &indices)
        .replace("@CODES@\n", &commented("", codes.collect()))
}

fn is_about_event_codes(group: &Group) -> bool {
    group
        .constants
        .iter()
        .any(|constant| constant.name == "PAPI_PRESET_MASK")
}

fn group(group: &Group) -> String {
    let enumerators = || {
        let mut constants: Vec<_> = group.constants.iter().collect();
        constants.sort_by_key(|constant| constant.value);
        let mut lines: Vec<_> = constants
            .iter()
            .map(|each| (format!("{} = {},", each.name, each.value), each.doc))
            .collect();
        // C++98 allows no comma after the last.
        lines.last_mut().and_then(|(code, _)| code.pop());
        commented("    ", lines)
    };
    let body = match group.form {
        Form::Macros => {
            let lines = group.constants.iter().map(|each| {
                (
                    format!("#define {} {}", each.name, expression(each.expression)),
                    each.doc,
                )
            });
            commented("", lines.collect())
        }
        Form::Enum => format!("enum {{\n{}}};\n", enumerators()),
        Form::NamedEnum(name) => format!("typedef enum {{\n{}}} {name};\n", enumerators()),
    };
    format!("/** {} */\n{body}", prose(group.doc))
}

/// Translates the few kinds of Rust expression that the constants use.
fn expression(rust: &str) -> String {
    let compact = without_spaces(rust);
    if let Some(digits) = compact.strip_suffix("_u32asc_int") {
        return format!("((int){digits})");
    }
    // PAPI_VERSION stays compact and bare, the form in which build scripts look for it.
    let spaced = ["|", "&", "<<"]
        .iter()
        .fold(compact.replace('!', "~"), |text, operator| {
            text.replace(operator, &format!(" {operator} "))
        });
    if spaced.contains(' ') {
        format!("({spaced})")
    } else {
        spaced
    }
}

fn record(record: &Record) -> String {
    let mut lines = Vec::new();
    for field in record.fields {
        if field.is_component_flags() {
            let bits = BIT_FIELDS[0].constants;
            let bit_field = |name: &str, width| format!("unsigned int {name} : {width};");
            lines.extend(
                bits.iter()
                    .map(|bit| (bit_field(&bit.name.to_lowercase(), 1), bit.doc)),
            );
            lines.push((bit_field("reserved_bits", 32 - bits.len()), "Zeros."));
        } else {
            lines.push((
                declaration(&without_spaces(field.rust_type), field.name()),
                field.doc,
            ));
        }
    }
    let head = [record.keyword, record.tag].join(" ");
    format!(
        "/** {} */\ntypedef {} {{\n{}}} {};\n",
        prose(record.doc),
        head.trim(),
        commented("    ", lines),
        record.name
    )
}

/// Declares `name` in C with a type that is given in Rust, without spaces.
fn declaration(rust_type: &str, name: &str) -> String {
    if let Some(pointee) = rust_type.strip_prefix("*mut") {
        return declaration(pointee, &format!("*{name}"));
    }
    if let Some((element, length)) = rust_type
        .strip_prefix('[')
        .and_then(|array| array.rsplit_once(';'))
    {
        let length = length.trim_end_matches(']').trim_end_matches("asusize");
        return declaration(element, &format!("{name}[{length}]"));
    }
    let c_type = match rust_type {
        "c_uint" => "unsigned int",
        "c_ulong" => "unsigned long",
        "c_longlong" => "long long",
        "AnyComponentInfo" => "PAPI_component_info_t",
        other => other.trim_start_matches("c_"),
    };
    format!("{c_type} {name};")
}

/// Lines of code with their comments in one column.
fn commented(indent: &str, lines: Vec<(String, &str)>) -> String {
    let fits =
        |code: &str| code.len() <= MAX_CODE_BEFORE_COMMENT && !code.contains("PAPI_VERSION_NUMBER");
    let width = lines
        .iter()
        .filter(|(code, _)| fits(code))
        .map(|(code, _)| code.len())
        .max()
        .unwrap_or(0);
    let line = |(code, doc): &(String, &str)| {
        if fits(code) {
            format!("{indent}{code:width$} /**< {} */\n", prose(doc))
        } else {
            format!("{indent}/** {} */\n{indent}{code}\n", prose(doc))
        }
    };
    lines.iter().map(line).collect()
}

fn prose(doc: &str) -> String {
    doc.trim().replace('`', "")
}

/// Where `stringify!` puts spaces differs between compilers.
fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}
