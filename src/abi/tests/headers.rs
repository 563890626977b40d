//! Compares every constant and every field with a C compiler's view of a `papi.h`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rpapi_abi::component_flags::BIT_FIELDS;
use rpapi_abi::describe::{COMMON_GROUPS, COMMON_RECORDS, Constant, Group, Record};
use rpapi_abi::{v7_0, v7_2};

const PRELUDE: &str = r#"
#include <papi.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define EXPECT(in_c, in_rust) \
    if ((long long)(in_c) != (in_rust)) printf("%s is %lld, not %s\n", #in_c, (long long)(in_c), #in_rust)

#define EXPECT_BIT(type, bit_field, offset, mask) do { \
    type record; \
    unsigned word; \
    memset(&record, 0, sizeof record); \
    record.bit_field--; \
    memcpy(&word, (char *)&record + (offset), sizeof word); \
    EXPECT(word, mask); \
} while (0)
"#;

struct Layout {
    groups: &'static [Group],
    records: &'static [Record],
}

const V7_0: Layout = Layout {
    groups: v7_0::GROUPS,
    records: v7_0::RECORDS,
};
const V7_2: Layout = Layout {
    groups: v7_2::GROUPS,
    records: v7_2::RECORDS,
};

impl Layout {
    fn constants(&self) -> impl Iterator<Item = &'static Constant> {
        COMMON_GROUPS
            .into_iter()
            .flatten()
            .chain(self.groups)
            .flat_map(|group| group.constants)
    }

    fn records(&self) -> impl Iterator<Item = &'static Record> {
        COMMON_RECORDS.into_iter().flatten().chain(self.records)
    }

    /// A C program that prints each way in which its header differs from this layout.
    fn comparison(&self) -> String {
        let mut checks = Vec::new();
        // Releases of one layout differ in the rest of the version.
        for Constant { name, value, .. } in self.constants().filter(|c| c.name != "PAPI_VERSION") {
            checks.push(format!("EXPECT((int)({name}), {value}LL);"));
        }
        for record @ Record {
            name,
            size,
            align,
            keyword,
            tag,
            ..
        } in self.records()
        {
            checks.push(format!("EXPECT(sizeof({name}), {size});"));
            checks.push(format!("EXPECT(_Alignof({name}), {align});"));
            if !tag.is_empty() {
                checks.push(format!(
                    "EXPECT(_Generic(({name} *)0, {keyword} {tag} *: 1, default: 0), 1);"
                ));
            }
            for field in record.fields {
                let (member, offset, size) = (field.name(), field.offset, field.size);
                if field.is_component_flags() {
                    checks.extend(BIT_FIELDS[0].constants.iter().map(|bit| {
                        let member = bit.name.to_lowercase();
                        format!("EXPECT_BIT({name}, {member}, {offset}, {});", bit.value)
                    }));
                } else {
                    checks.push(format!("EXPECT(offsetof({name}, {member}), {offset});"));
                    checks.push(format!("EXPECT(sizeof((({name} *)0)->{member}), {size});"));
                }
            }
        }
        format!("{PRELUDE}\nint main(void) {{\n{}\n}}\n", checks.join("\n"))
    }

    fn differences(&self, include: &Path) -> String {
        let folder = tempfile::tempdir().unwrap();
        let (source, program) = (
            folder.path().join("compare.c"),
            folder.path().join("compare"),
        );
        fs::write(&source, self.comparison()).unwrap();
        output_of(
            Command::new("cc")
                .arg("-I")
                .arg(include)
                .arg(&source)
                .arg("-o")
                .arg(&program),
        );
        output_of(&mut Command::new(program))
    }

    /// The constants that the header defines and this layout lacks.
    fn missing_constants(&self, include: &Path) -> BTreeSet<String> {
        let text = output_of(
            Command::new("cc")
                .args(["-E", "-dD", "-P"])
                .arg(include.join("papi.h")),
        );
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let words: BTreeSet<&str> = text.split(|c| !is_word(c)).collect();
        let known: BTreeSet<&str> = self.constants().map(|constant| constant.name).collect();
        let is_preset = |word: &str| {
            words.contains(format!("{word}_idx").as_str()) || word.starts_with("PAPI_CUDA_")
        };
        let takes_arguments = |word: &str| text.contains(&format!("#define {word}("));
        words
            .difference(&known)
            .filter(|word| word.starts_with("PAPI") && **word == word.to_uppercase())
            .filter(|word| !is_preset(word) && !takes_arguments(word))
            .map(|word| word.to_string())
            .collect()
    }

    fn assert_matches(&self, include: &Path) {
        assert_eq!(self.differences(include), "");
        assert_eq!(self.missing_constants(include), BTreeSet::new());
    }
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn our_headers() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../include")
}

#[test]
#[ignore = "needs PAPI's header"]
fn the_old_layout_is_that_of_papi_7_0() {
    let header = fs::read_to_string("/usr/include/papi.h").unwrap_or_default();
    if header.contains("PAPI_VERSION_NUMBER(7,0,") {
        V7_0.assert_matches(Path::new("/usr/include"));
    } else {
        panic!("skipped: needs PAPI 7.0's /usr/include/papi.h, from Debian 12's libpapi-dev");
    }
}

#[test]
#[ignore = "needs PAPI's header"]
fn the_new_layout_is_that_of_papi_7_2() {
    match env::var_os("PAPI_72_PREFIX").filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => V7_2.assert_matches(&PathBuf::from(prefix).join("include")),
        None => panic!("skipped: needs PAPI 7.2, with its prefix in PAPI_72_PREFIX"),
    }
}

#[test]
fn our_header_has_the_new_layout() {
    V7_2.assert_matches(&our_headers());
}

#[test]
fn the_comparison_notices_a_moved_field_and_a_missing_constant() {
    let differences = V7_0.differences(&our_headers());
    assert!(
        differences.contains("CmpIdx) is 2572, not 1544"),
        "{differences}"
    );
    assert!(
        V7_0.missing_constants(&our_headers())
            .contains("PAPI_PARTIAL")
    );
}
