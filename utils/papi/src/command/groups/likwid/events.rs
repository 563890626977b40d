//! From LIKWID's events to ours.

use super::super::{Alias, Foreign};

/// Events of the cores that we call otherwise.
const RENAMED: &[(&str, &str)] = &[
    ("INSTR_RETIRED_ANY", "instructions"),
    ("RETIRED_INSTRUCTIONS", "instructions"),
    ("INST_RETIRED", "instructions"),
    ("CPU_CLK_UNHALTED_CORE", "cycles"),
    ("CPU_CLOCKS_UNHALTED", "cycles"),
    ("CPU_CYCLES", "cycles"),
    ("CPU_CLK_UNHALTED_REF", "ref-cycles"),
    ("RETIRED_BRANCH_INSTR", "RETIRED_BRANCH_INSTRUCTIONS"),
    (
        "RETIRED_MISP_BRANCH_INSTR",
        "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED",
    ),
    ("RETIRED_SSE_AVX_FLOPS_ALL", "RETIRED_SSE_AVX_FLOPS:ANY"),
    ("LS_DISPATCH_LOADS", "LS_DISPATCH:LD_DISPATCH"),
    ("LS_DISPATCH_STORES", "LS_DISPATCH:STORE_DISPATCH"),
    ("LS_DISPATCH_LOAD_OP_STORES", "LS_DISPATCH:LD_ST_DISPATCH"),
];

/// Ours count nanojoules, and LIKWID's joules.
const ENERGIES: &[(&str, &str)] = &[
    ("PWR_PKG_ENERGY", "PACKAGE"),
    ("RAPL_PKG_ENERGY", "PACKAGE"),
    ("PWR_PP0_ENERGY", "PP0"),
    ("PWR_PP1_ENERGY", "PP1"),
    ("PWR_DRAM_ENERGY", "DRAM"),
    ("PWR_PLATFORM_ENERGY", "PSYS"),
];

/// Names that the vendor's tables have too, but for which LIKWID sets the counter otherwise on some CPU.
const AMBIGUOUS: &str = include_str!("ambiguous.txt");

const NO_EQUIVALENT: &str = "no event of this CPU is known to count the same as LIKWID's";

/// The event that LIKWID counts on `counter`, which may have options after colons, and the factor to LIKWID's unit.
pub(super) fn translate(counter: &str, event: &str) -> (Alias, Option<&'static str>) {
    let (choices, scale, obstacle) = match choices(counter, event) {
        Ok((choices, scale)) => (choices, scale, NO_EQUIVALENT),
        Err(obstacle) => (Vec::new(), None, obstacle),
    };
    let options = counter.find(':').map_or("", |at| &counter[at..]);
    let alias = Alias {
        name: counter.into(),
        choices,
        // It stands for the second counter that Linux gives AMD's wide events by itself.
        is_extra: event == "MERGE",
        foreign: Some(Foreign {
            name: format!("{event}{options}"),
            obstacle,
        }),
    };
    (alias, scale)
}

fn choices(
    counter: &str,
    event: &str,
) -> Result<(Vec<String>, Option<&'static str>), &'static str> {
    let (counter, options) = counter.split_once(':').unwrap_or((counter, ""));
    let modes = match options {
        "" => "u",
        "KERNEL" | "KERNEL=1" | "KERNEL=0x1" => "u:k",
        _ => return Err("KERNEL is the only one of LIKWID's event options that papi supports"),
    };
    let find =
        |table: &[(&str, &'static str)]| table.iter().find(|it| it.0 == event).map(|it| it.1);
    let unit = counter.trim_end_matches(|it: char| it.is_ascii_digit());
    let names = match (unit, find(RENAMED), find(ENERGIES)) {
        ("PWR", _, Some(domain)) => {
            return Ok((
                vec![format!("rapl:::{domain}_ENERGY:PACKAGE*")],
                Some("1e-9"),
            ));
        }
        ("FIXC" | "PMC", Some(ours), _) => vec![ours.into()],
        ("FIXC" | "PMC", ..) => spellings(event),
        _ => {
            return Err(
                "only LIKWID's counters PMC, FIXC and PWR have equivalents here; 'papi list' shows our own groups, such as memory",
            );
        }
    };
    Ok((
        names.iter().map(|name| format!("{name}:{modes}")).collect(),
        None,
    ))
}

/// LIKWID joins the vendor's names of an event and of its mask with an underscore.
fn spellings(event: &str) -> Vec<String> {
    let is_plain = |it: char| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_';
    if !event.chars().all(is_plain) || event.len() > 128 || AMBIGUOUS.lines().any(|it| it == event)
    {
        return Vec::new();
    }
    let splits = event.rmatch_indices('_');
    let with_masks = splits.map(|(at, _)| format!("{}:{}", &event[..at], &event[at + 1..]));
    // Without an underscore it might be one of Linux's names, or a raw code.
    let whole = event.contains('_').then(|| event.to_owned());
    with_masks.chain(whole).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_the_same_as_likwids_or_none() {
        for (counter, event, expected) in [
            ("FIXC0", "INSTR_RETIRED_ANY", "instructions:u"),
            ("FIXC1:KERNEL", "CPU_CLK_UNHALTED_CORE", "cycles:u:k"),
            (
                "PMC0",
                "L2_RQSTS_MISS",
                "L2_RQSTS:MISS:u L2:RQSTS_MISS:u L2_RQSTS_MISS:u",
            ),
            ("PWR3", "PWR_DRAM_ENERGY", "rapl:::DRAM_ENERGY:PACKAGE*"),
            ("PMC0:EDGEDETECT", "L2_RQSTS_MISS", ""),
            ("CBOX0C0", "CPU_CYCLES", ""),
            ("UPMC0", "L2_RQSTS_MISS", ""),
            ("PWR0", "RAPL_CORE_ENERGY", ""),
            ("PMC0", "L2_*", ""),
            ("PMC0", "CS", ""),
            ("PMC0", AMBIGUOUS.lines().last().unwrap(), ""),
        ] {
            assert_eq!(
                translate(counter, event).0.choices.join(" "),
                expected,
                "{counter} {event}"
            );
        }
    }
}
