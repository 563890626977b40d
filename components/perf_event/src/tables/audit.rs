//! Checks what the presets mean, with the generic events resolved as Linux resolves them.
//! `audit.txt` says what is known of each CPU's events.

use std::collections::{BTreeMap, BTreeSet};

use rpapi_engine::presets;

use super::*;

/// Each total, with the sums of presets that it must not be below. A `*` is a level of cache.
const TOTALS: [(&str, &str); 18] = [
    ("TLB_TL", "TLB_DM+TLB_IM"),
    ("L*_TCA", "L*_DCA L*_ICA L*_TCR L*_TCW L*_TCH L*_TCM"),
    ("L*_TCM", "L*_DCM+L*_ICM L*_DCM L*_ICM L*_LDM L*_STM"),
    ("L*_TCH", "L*_DCH L*_ICH"),
    ("L*_TCR", "L*_DCR L*_ICR"),
    ("L*_TCW", "L*_DCW"),
    ("L*_DCA", "L*_DCR L*_DCW L*_DCH L*_DCM"),
    ("L*_DCM", "L*_LDM L*_STM"),
    ("L*_DCR", "L*_LDM"),
    ("L*_DCW", "L*_STM"),
    ("L*_ICA", "L*_ICR L*_ICH L*_ICM"),
    ("L*_ICR", "L*_ICH L*_ICM"),
    ("LST_INS", "LD_INS+SR_INS"),
    ("FP_OPS", "SP_OPS+DP_OPS"),
    ("FP_INS", "FMA_INS FML_INS FAD_INS FDV_INS FSQ_INS"),
    ("VEC_INS", "VEC_SP VEC_DP"),
    ("BR_INS", "BR_CN BR_UCN BR_TKN BR_NTK BR_MSP BR_PRC"),
    ("BR_CN", "BR_TKN BR_NTK BR_MSP BR_PRC"),
];

/// Parts that count more than their total by PAPI's definition, with the note by which they say so.
const WIDER: [(&str, &str); 3] = [
    ("BR_CN", "Unconditional branches too"),
    ("BR_INS", "Speculative, and unconditional branches too"),
    ("VEC_INS", "Scalar instructions too"),
];

const HYBRIDS: [&str; 6] = [
    "adl_glc adl_grt",
    "mtl_rwc mtl_cmt",
    "arl_lnc arl_skt",
    "arl_lnc arl_skt arl_cmt",
    "lnl_lnc lnl_skt",
    "arm_ac72 arm_ac53",
];

/// How often each of some counts is taken. No count is below zero.
#[derive(Clone, Default)]
struct Sum(BTreeMap<String, i64>);

impl Sum {
    fn plus(mut self, factor: i64, other: &Self) -> Self {
        for (count, weight) in &other.0 {
            *self.0.entry(count.clone()).or_default() += factor * weight;
        }
        self.0.retain(|_, weight| *weight != 0);
        self
    }

    /// Whether it is made of counts and of at most `steps` of the `facts`, none of which is negative.
    fn is_never_negative(&self, facts: &[Self], steps: u32) -> bool {
        let Some((count, &weight)) = self.0.iter().find(|(_, weight)| **weight < 0) else {
            return true;
        };
        let mut bounds = facts.iter().filter(|fact| fact.0.get(count) == Some(&-1));
        steps > 0
            && bounds.any(|fact| {
                let rest = self.clone().plus(weight, fact);
                rest.is_never_negative(facts, steps - 1)
            })
    }
}

/// One type of core, and the entries of `audit.txt` about it.
struct Core {
    name: &'static str,
    table: Option<Table>,
    entries: Vec<(&'static str, &'static str)>,
    /// Sums that are never negative.
    facts: Vec<Sum>,
}

fn audit_entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    text::entries(include_str!("audit.txt")).map(text::word)
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

impl Core {
    fn new(name: &'static str) -> Self {
        let (mut applies, mut entries) = (false, Vec::new());
        for (keyword, rest) in audit_entries() {
            match keyword {
                "cpus" => applies = rest.split_ascii_whitespace().any(|cpu| cpu == name),
                "linux" | "masks" | "fact" | "right" => {
                    entries.extend(applies.then_some((keyword, rest)));
                }
                _ => panic!("audit.txt has the keyword {keyword}"),
            }
        }
        assert!(!entries.is_empty(), "audit.txt lacks {name}");
        let table = Table::named(name);
        let mut core = Self {
            name,
            table,
            entries,
            facts: Vec::new(),
        };
        core.facts = core.read_facts();
        core
    }

    fn all(&self, keyword: &str) -> impl Iterator<Item = &'static str> {
        let entries = self.entries.iter().filter(move |it| it.0 == keyword);
        entries.map(|&(_, rest)| rest)
    }

    fn words(&self, keyword: &str) -> impl Iterator<Item = &'static str> {
        self.all(keyword).flat_map(str::split_ascii_whitespace)
    }

    fn identity(&self) -> Option<Identity> {
        let (maker, numbers) = self.name.split_once(':')?;
        let (family, model) = numbers.split_once(':')?;
        let numbers = [family, model, "0"].map(|text| u32::from_str_radix(text, 16).unwrap());
        let identity = Identity { maker, numbers };
        assert_eq!(Table::of(identity), None);
        Some(identity)
    }

    /// `None` if the core lacks the event.
    fn event(&self, name: &str) -> Option<Sum> {
        let counts = |names: Vec<String>| Sum(names.into_iter().map(|name| (name, 1)).collect());
        if let Some((table, event)) = name.split_once("::") {
            return match table {
                "perf" => {
                    let mut map = self.all("linux").map(text::word);
                    self.event(map.find(|(generic, _)| *generic == name)?.1)
                }
                _ if table == self.name => self.event(event),
                _ => Some(Sum::default()),
            };
        }
        let [config, extra, _] = match hex(name) {
            Some(config) => [config, 0, 0],
            None if name == "0" => return Some(Sum::default()),
            None if name == name.to_lowercase() => return Some(counts(vec![name.into()])),
            None => self.table?.events().find(|it| it.name == name)?.config,
        };
        let code = config & !0xff00;
        if self.words("masks").all(|word| hex(word) != Some(code)) {
            return Some(counts(vec![format!("{config:#x},{extra:#x}")]));
        }
        let bits = (8..16).map(|bit| 1 << bit).filter(|bit| config & bit != 0);
        Some(counts(
            bits.map(|bit| format!("{:#x}", code | bit)).collect(),
        ))
    }

    fn sum(&self, formula: &Formula) -> Option<Sum> {
        let mut operands = formula.operands().iter().enumerate();
        operands.try_fold(Sum::default(), |sum, (index, name)| {
            let weight = formula.evaluate_float(|other| f64::from(u8::from(other == index)))?;
            Some(sum.plus(weight as i64, &self.event(name)?))
        })
    }

    fn read_facts(&self) -> Vec<Sum> {
        let side = |text: &str| {
            let mut events = text.split('+').map(str::trim);
            events.try_fold(Sum::default(), |sum, name| {
                Some(sum.plus(1, &self.event(name)?))
            })
        };
        let difference = |fact: &str| {
            let (greater, smaller) = fact.split_once(">=").unwrap();
            Some(side(greater)?.plus(-1, &side(smaller)?))
        };
        self.all("fact").filter_map(difference).collect()
    }
}

struct Machine(Vec<Core>);

impl Machine {
    /// Each table alone, each CPU of `audit.txt` that has none, and the hybrids.
    fn all() -> Vec<Self> {
        let lists = audit_entries().filter(|(keyword, _)| *keyword == "cpus");
        let mut names: BTreeSet<_> = lists
            .flat_map(|(_, list)| list.split_ascii_whitespace())
            .collect();
        names.extend(Table::all().into_iter().map(Table::cpu_name));
        let machine = |cores: &'static str| Self(cores.split(' ').map(Core::new).collect());
        names.into_iter().chain(HYBRIDS).map(machine).collect()
    }

    fn name(&self) -> String {
        let names: Vec<_> = self.0.iter().map(|core| core.name).collect();
        names.join("+")
    }

    /// The first definition that the kernel can count on every core, and whether it is generic.
    fn preset(&self, name: &str) -> Option<(PresetDefinition, bool)> {
        let tables: Vec<_> = self.0.iter().map(|core| core.table).collect();
        // `definitions` would ask this machine's sysfs which architectural events there are.
        let own = match &self.0[..] {
            [core] => core.table.and_then(|table| table.definition(name)),
            _ => on_every_core(name, &tables),
        };
        let is_counted = |definition: &PresetDefinition| {
            let mut cores = self.0.iter();
            cores.all(|core| core.sum(&definition.formula).is_some())
        };
        own.map(|own| (own, false)).or_else(|| {
            let mut generic = definitions(name, &tables, || self.0[0].identity());
            Some((generic.find(is_counted)?, true))
        })
    }

    /// Whether `total` is at least the sum of `parts`, or `None` if one of them is not available.
    fn is_at_least(&self, total: &str, parts: &str) -> Option<bool> {
        let definition = |name: &str| Some(self.preset(&format!("PAPI_{name}"))?.0);
        let whole = definition(total)?;
        let parts: Vec<_> = parts.split('+').map(definition).collect::<Option<_>>()?;
        let says_so = |&(wider_than, note): &(&str, &str)| {
            wider_than == total && parts[0].note.starts_with(note)
        };
        let holds = |core: &Core| {
            let sum = |definition: &PresetDefinition| core.sum(&definition.formula).unwrap();
            let rest = parts
                .iter()
                .fold(sum(&whole), |rest, part| rest.plus(-1, &sum(part)));
            rest.is_never_negative(&core.facts, 6)
        };
        Some(WIDER.iter().any(says_so) || self.0.iter().all(holds))
    }
}

#[test]
fn a_preset_falls_back_only_where_the_generic_events_mean_it() {
    let mut faults = Vec::new();
    for machine in Machine::all() {
        for preset in presets::ALL.iter().map(|preset| preset.name) {
            let is_right = |core: &Core| core.words("right").any(|name| name == preset);
            let falls_back = machine.preset(preset).is_some_and(|(_, generic)| generic);
            if falls_back && !machine.0.iter().all(is_right) {
                faults.push(format!("{}: {preset}", machine.name()));
            }
        }
    }
    assert!(faults.is_empty(), "define or veto {faults:#?}");
}

#[test]
fn a_total_is_at_least_its_parts() {
    let mut relations = BTreeSet::new();
    for (total, sums) in TOTALS {
        for parts in sums.split(' ') {
            let at = |level| [total, parts].map(|name| name.replace('*', level));
            relations.extend(["1", "2", "3"].map(at));
        }
    }
    let mut faults = Vec::new();
    for machine in Machine::all() {
        let mut checked = 0;
        for [total, parts] in &relations {
            let outcome = machine.is_at_least(total, parts);
            checked += usize::from(outcome.is_some());
            if outcome == Some(false) {
                faults.push(format!("{}: {total} < {parts}", machine.name()));
            }
        }
        assert!(checked >= 3, "{} has too few presets", machine.name());
    }
    assert!(faults.is_empty(), "nothing rules out {faults:#?}");
}

#[test]
fn a_total_from_other_events_than_its_parts_is_found() {
    let zen = Core::new("amd64_fam19h_zen3");
    let own = zen.table.unwrap().definition("PAPI_TLB_DM").unwrap();
    let generic = Formula::parse("perf::DTLB-LOAD-MISSES + perf::ITLB-LOAD-MISSES").unwrap();
    let [part, total] = [&own.formula, &generic].map(|formula| zen.sum(formula).unwrap());
    assert!(!total.plus(-1, &part).is_never_negative(&zen.facts, 6));
}
