//! The uncore events that have one name on every machine. `tables/uncore.txt` has their syntax.

#![forbid(unsafe_code)]

use super::{Identity, text};

const TEXT: &str = include_str!("../../tables/uncore.txt");

/// One such event.
pub(crate) struct Portable {
    pub(crate) name: &'static str,
    pub(crate) units: &'static str,
    pub(crate) text: &'static str,
}

/// How one kind of machine counts it.
pub(crate) struct Way {
    pub(crate) factor: f64,
    pub(crate) pmu: &'static str,
    /// Lists of terms, whose counts are summed.
    pub(crate) terms: Vec<&'static str>,
}

impl Portable {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        text::events(TEXT).map(|entry| {
            let (name, rest) = text::word(entry);
            let (units, text) = text::word(rest);
            let units = units.trim_start_matches('-');
            Self { name, units, text }
        })
    }

    /// The ways whose numbers have this meaning on `cpu`, best first.
    pub(crate) fn ways(&self, cpu: Option<Identity>) -> impl Iterator<Item = Way> {
        let is_own = |entry: &str| entry.split(' ').take(2).eq(["event", self.name]);
        let below = text::entries(TEXT).skip_while(move |entry| !is_own(entry));
        let ways = below.skip(1).map_while(|entry| entry.strip_prefix("way "));
        ways.filter_map(move |entry| {
            let mut words = entry.split_ascii_whitespace();
            let (cpus, factor, pmu) = (words.next()?, words.next()?.parse().ok()?, words.next()?);
            let terms = words.collect();
            let fits = cpus == "any" || cpu.is_some_and(|cpu| cpu.fits(cpus));
            fits.then_some(Way { factor, pmu, terms })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The terms of each way that uses `pmu`.
    fn terms(
        event: &str,
        maker: &'static str,
        [family, model]: [u32; 2],
        pmu: &str,
    ) -> Vec<Vec<&'static str>> {
        let numbers = [family, model, 0];
        let event = Portable::all().find(|it| it.name == event).unwrap();
        let ways = event.ways(Some(Identity { maker, numbers }));
        ways.filter(|way| way.pmu == pmu)
            .map(|way| way.terms)
            .collect()
    }

    #[test]
    fn each_zen_gets_only_its_own_codes_of_the_data_fabric() {
        let events = [
            "uncore_dram_bytes",
            "uncore_dram_read_bytes",
            "uncore_dram_write_bytes",
        ];
        let cases = [
            ([0x17, 0x01], [2, 0, 0]),
            ([0x17, 0x31], [8, 0, 0]),
            ([0x17, 0x60], [0, 0, 0]),
            ([0x19, 0x01], [8, 0, 0]),
            ([0x19, 0x21], [0, 0, 0]),
            ([0x19, 0x11], [0, 24, 24]),
            ([0x19, 0x61], [0, 0, 0]),
            ([0x19, 0xa0], [0, 24, 24]),
            ([0x1a, 0x02], [0, 0, 0]),
            ([0x1a, 0x11], [0, 0, 0]),
        ];
        for (cpu, expected) in cases {
            let codes = events.map(|event| terms(event, "amd", cpu, "amd_df").concat().len());
            assert_eq!(codes, expected, "{cpu:x?}");
        }
    }

    #[test]
    fn granite_rapids_counts_both_subchannels_whatever_its_kernel_lists() {
        let first =
            |model| terms("uncore_dram_read_bytes", "intel", [6, model], "uncore_imc").remove(0);
        assert_eq!(
            first(0xad),
            ["event=0x05,umask=0xcf", "event=0x06,umask=0xcf"]
        );
        assert_eq!(first(0xaf), first(0xad));
        assert_eq!(first(0x8f), ["cas_count_read_sch0", "cas_count_read_sch1"]);
    }
}
