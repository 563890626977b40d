//! `ctests/suites/presets.bats` checks the tables against libpfm and PAPI.

use std::collections::BTreeSet;

use rpapi_engine::presets;

use super::*;

fn tables(names: &[&str]) -> Vec<Option<Table>> {
    names.iter().map(|name| Table::named(name)).collect()
}

fn best(preset: &str, cores: &[&str]) -> Option<PresetDefinition> {
    definitions(preset, &tables(cores), || None).next()
}

fn assert_best(preset: &str, cores: &[&str], formula: &str) {
    let found = best(preset, cores).unwrap().formula;
    assert_eq!(found, Formula::parse(formula).unwrap());
}

fn is_generic(name: &str) -> bool {
    name.starts_with("perf::") && crate::names::resolve(name).is_ok()
}

/// The readers pass over a malformed or repeated entry, so this is what catches one.
#[test]
fn every_entry_of_every_table_is_understood() {
    for (_, table) in lines_of_index() {
        let name = table.name;
        let files = table.files.split_ascii_whitespace();
        assert_eq!(table.texts().count(), files.count());
        for file in table.texts() {
            assert!(file.contains("\n# Source: ") && file.ends_with('\n'));
        }
        let events: BTreeSet<_> = table.events().map(|event| event.name).collect();
        assert!(table.events().all(|event| !event.text.is_empty()));
        let mut defined = 0;
        for preset in presets::ALL {
            let Some(definition) = table.definition(preset.name) else {
                continue;
            };
            defined += 1;
            for operand in definition.formula.operands() {
                let known = events.contains(operand.as_str()) || is_generic(operand);
                assert!(known, "{name} lacks {operand}");
            }
            // A hybrid's sum is put together word by word.
            assert!(
                !table
                    .recipes(preset.name)
                    .next()
                    .unwrap()
                    .formula
                    .contains('(')
            );
        }
        let config = |event| table.events().find(|it| it.name == event).unwrap().config[0];
        let sums: Vec<_> = table.texts().flat_map(text::sums).collect();
        for [total, first, second] in sums.iter().map(|sum| sum.map(config)) {
            assert_eq!((first | second, first & second), (total, total & 0xff));
        }
        for vetoed in table.texts().flat_map(text::vetoes) {
            assert!(GENERIC.definition(vetoed).is_some(), "{name}: {vetoed}");
        }
        let is_veto = |entry: &&str| entry.starts_with("veto ") && entry.contains(" ; ");
        let entries = table.texts().flat_map(text::entries);
        let others = entries.filter(|entry| !is_veto(entry)).count();
        assert_eq!(events.len() + defined + sums.len(), others, "in {name}");
    }
}

#[test]
fn every_generic_entry_is_understood() {
    let generic =
        |preset: &presets::Preset| definitions(preset.name, &[None], || None).collect::<Vec<_>>();
    let all: Vec<_> = presets::ALL.iter().flat_map(generic).collect();
    assert_eq!(all.len(), GENERIC.texts().flat_map(text::entries).count());
    for name in all.iter().flat_map(|one| one.formula.operands()) {
        assert!(is_generic(name), "{name} is not defined");
    }
}

#[test]
fn recognises_cpus() {
    let cases = [
        ("intel", [6, 0x3f, 2], Some("hsw_ep")),
        ("intel", [6, 0x55, 4], Some("skx")),
        ("intel", [6, 0x55, 7], Some("clx")),
        ("intel", [6, 0xcf, 2], Some("emr")),
        ("intel", [6, 0xad, 1], Some("gnr")),
        ("intel", [6, 0xb7, 1], Some("adl_glc")),
        ("atom", [6, 0xb7, 1], Some("adl_grt")),
        ("intel", [6, 0xbe, 0], Some("adl_grt")),
        ("intel", [6, 0x3e, 4], None),
        ("intel", [0x13, 0x3c, 0], None),
        ("intel", [6, 0xaf, 3], Some("srf")),
        ("intel", [6, 0xaa, 4], Some("mtl_rwc")),
        ("atom", [6, 0xaa, 4], Some("mtl_cmt")),
        ("atom", [6, 0xb5, 0], Some("mtl_cmt")),
        ("intel", [6, 0xc6, 2], Some("arl_lnc")),
        ("atom", [6, 0xc5, 2], Some("arl_skt")),
        ("lowpower", [6, 0xc5, 2], Some("arl_cmt")),
        ("intel", [6, 0xbd, 1], Some("lnl_lnc")),
        ("atom", [6, 0xbd, 1], Some("lnl_skt")),
        ("atom", [6, 0xcc, 0], None),
        ("amd", [0x17, 0x01, 2], Some("amd64_fam17h_zen1")),
        ("amd", [0x17, 0x31, 0], Some("amd64_fam17h_zen2")),
        ("amd", [0x19, 0x01, 1], Some("amd64_fam19h_zen3")),
        ("amd", [0x19, 0x11, 1], Some("amd64_fam19h_zen4")),
        ("amd", [0x19, 0x50, 0], Some("amd64_fam19h_zen3")),
        ("amd", [0x19, 0x90, 1], Some("amd64_fam19h_zen4")),
        ("amd", [0x1a, 0x02, 1], Some("amd64_fam1ah_zen5")),
        ("amd", [0x1a, 0x50, 0], None),
        ("arm", [0x41, 0xd4f, 0], Some("arm_v2")),
        ("arm", [0x46, 0x001, 1], Some("arm_a64fx")),
        ("arm", [0x48, 0xd03, 0], Some(ARCHITECTURAL)),
    ];
    for (maker, numbers, expected) in cases {
        let identity = Identity { maker, numbers };
        assert_eq!(
            Table::of(identity).map(Table::cpu_name),
            expected,
            "{identity}"
        );
    }
}

#[test]
fn finds_an_event_by_its_whole_name_in_any_case() {
    let table = Table::named("HSW").unwrap();
    let config = |base, masks: &[&str]| table.find(base, masks).map(|event| event.config);
    assert_eq!(config("l1d", &["Replacement"]), Some([0x151, 0, 0]));
    assert_eq!(
        config("UOPS_RETIRED", &["ALL", "c=4"]),
        Some([0x400_01c2, 0, 0])
    );
    assert_eq!(
        config("OFFCORE_RESPONSE_0", &["SNP_FWD"]),
        Some([0x1b7, 0x8_0001_8fff, 0])
    );
    assert_eq!(config("L1D", &[]), None);
    assert_eq!(config("L1", &["REPLACEMENT"]), None);
    assert_eq!(config("L1D", &["REPLACEMENT", "c=1"]), None);
}

#[test]
fn a_hybrid_has_one_formula_or_the_sum_of_its_cores() {
    let alder_lake = ["adl_glc", "adl_grt"];
    assert_best("PAPI_TOT_INS", &alder_lake, "INST_RETIRED:ANY_P");
    assert_best(
        "PAPI_BR_NTK",
        &alder_lake,
        "adl_glc::BR_INST_RETIRED:COND_NTAKEN + adl_grt::BR_INST_RETIRED:COND \
         - adl_grt::BR_INST_RETIRED:COND_TAKEN",
    );
    assert_eq!(
        best("PAPI_L1_DCM", &alder_lake).unwrap().note,
        "On E-cores, loads only"
    );
    assert_best(
        "PAPI_L1_DCA",
        &["arm_ac76", "arm_ac53", "arm_ac76"],
        "arm_ac76::L1D_CACHE + arm_ac53::L1D_CACHE_ACCESS",
    );
}

#[test]
fn a_preset_is_never_counted_on_some_cores_only() {
    assert!(best("PAPI_DP_OPS", &["adl_glc"]).is_some());
    assert!(best("PAPI_DP_OPS", &["adl_glc", "adl_grt"]).is_none());
    assert_best("PAPI_TOT_CYC", &["adl_glc", "unknown"], "perf::CYCLES");
}

#[test]
fn a_hybrid_of_three_types_sums_all_three() {
    assert_best(
        "PAPI_DP_OPS",
        &["arl_lnc", "arl_skt", "arl_cmt"],
        "arl_lnc::FP_ARITH_INST_RETIRED:SCALAR_DOUBLE \
         + 2 * arl_lnc::FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE \
         + 4 * arl_lnc::FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE \
         + arl_skt::FP_FLOPS_RETIRED:FP64 + arl_cmt::FP_FLOPS_RETIRED:FP64",
    );
}

#[test]
fn the_veto_of_one_type_of_core_holds_for_the_machine() {
    assert_best("PAPI_L3_DCW", &["adl_glc", "adl_grt"], "perf::LLC-STORES");
    assert!(best("PAPI_L3_DCW", &["mtl_rwc", "mtl_cmt"]).is_none());
}

#[test]
fn each_event_of_a_sum_follows_from_the_other_two() {
    let equivalent = |preset, operand: &str| {
        let full = |text: &str| text.replace('@', "FP_ARITH_INST_RETIRED:");
        let mut all = best(preset, &["spr"]).unwrap().equivalents.into_iter();
        let (_, equal) = all.find(|(name, _)| *name == full(operand)).unwrap();
        move |expected: &str| assert_eq!(equal, Formula::parse(&full(expected)).unwrap())
    };
    equivalent("PAPI_FP_OPS", "@SCALAR")("@SCALAR_DOUBLE + @SCALAR_SINGLE");
    equivalent("PAPI_DP_OPS", "@512B_PACKED_DOUBLE")("@8_FLOPS - @256B_PACKED_SINGLE");
    equivalent("PAPI_SP_OPS", "@128B_PACKED_SINGLE")("@4_FLOPS - @256B_PACKED_DOUBLE");
}

#[test]
fn an_unknown_cpu_has_the_generic_presets_and_a_note() {
    assert_best("PAPI_TOT_INS", &["unknown"], "perf::INSTRUCTIONS");
    let note = |cores: &[&str]| note_on_unknown(&tables(cores));
    assert!(note(&["unknown"]).unwrap().contains("generic events"));
    assert!(
        note(&["arm_ac76", "armv8"])
            .unwrap()
            .contains("architectural")
    );
    assert_eq!(note(&["adl_glc", "adl_grt"]), None);
}
