//! Finds ranks and threads that are bound to fewer CPUs than they need.

use std::collections::BTreeMap;

use super::Place;

/// The CPUs that a rank may use, as in `0-3,8`, and how many threads one of its processes has in regions at once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Affinity {
    pub(crate) cpus: String,
    pub(crate) threads: usize,
}

#[derive(Default)]
pub(super) struct Placement {
    /// The ranks of the present host, by their CPUs.
    ranks: BTreeMap<String, Vec<u32>>,
    /// The first finding of each kind, and how many there are.
    of_ranks: Option<(String, usize)>,
    of_threads: Option<(String, usize)>,
}

/// `None` if it is no list.
fn count(cpus: &str) -> Option<usize> {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(usize::from(last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
    };
    cpus.split(',').map(length).sum()
}

fn named(cpus: &str) -> String {
    format!(
        "CPU{} {cpus}",
        if count(cpus) == Some(1) { "" } else { "s" }
    )
}

fn note(finding: &mut Option<(String, usize)>, text: impl FnOnce() -> String) {
    finding.get_or_insert_with(|| (text(), 0)).1 += 1;
}

impl Placement {
    pub(super) fn add(&mut self, Affinity { cpus, threads }: Affinity, rank: u32) {
        let Some(count) = count(&cpus) else { return };
        if threads > count {
            note(&mut self.of_threads, || {
                format!("{threads} threads of rank {rank} share {}", named(&cpus))
            });
        }
        let ranks = self.ranks.entry(cpus).or_default();
        ranks.extend((ranks.last() != Some(&rank)).then_some(rank));
    }

    /// `last` is any rank of the host.
    pub(super) fn finish_host(&mut self, last: &Place) {
        for (cpus, ranks) in std::mem::take(&mut self.ranks) {
            if count(&cpus).is_some_and(|count| ranks.len() > count) && !last.host.is_empty() {
                note(&mut self.of_ranks, || {
                    format!(
                        "{} ranks share {} on host {}, among them {} and {}",
                        ranks.len(),
                        named(&cpus),
                        last.host,
                        ranks[0],
                        ranks[1]
                    )
                });
            }
        }
    }

    pub(super) fn findings(self) -> Vec<String> {
        let sentence = |(text, count): (String, usize)| match count {
            1 => format!("{text}; check how they are bound"),
            _ => format!(
                "{text}, and there are {} more such cases; check how they are bound",
                count - 1
            ),
        };
        self.of_ranks
            .into_iter()
            .chain(self.of_threads)
            .map(sentence)
            .collect()
    }
}
