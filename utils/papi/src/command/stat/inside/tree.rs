//! Builds the regions of each process and thread from the shared table's entries, which may refer to
//! entries that are gone.

use std::fmt::Write;

use rpapi_highlevel::Meaning;
use rpapi_highlevel::regions::entry::MAX_TEXT_BYTES;
use rpapi_highlevel::regions::table::MAX_DEPTH;
use rpapi_report::{Process, Region, Thread, Value};
use rpapi_shared_memory::stat::{self, Total};
use rustc_hash::FxHashMap;

pub(crate) struct Forest<'a> {
    /// The position in the report of each event of the plan.
    columns: &'a [usize],
    /// Each with the meanings of its events.
    processes: Vec<(Process, Vec<Meaning>)>,
    /// Each with the position of its process.
    threads: Vec<(usize, Thread)>,
    /// What each entry of the table has become.
    places: FxHashMap<u32, Place>,
    /// The position of each path: a thread, a parent and a name.
    paths: FxHashMap<(usize, Option<usize>, String), usize>,
}

#[derive(Clone, Copy)]
enum Place {
    Process(usize),
    Thread(usize),
    Region {
        thread: usize,
        position: usize,
        depth: usize,
    },
}

/// `None` for a float that is no number.
pub(crate) fn value(bits: i64, meaning: Meaning) -> Option<Value> {
    let float = f64::from_bits(bits as u64);
    match meaning {
        Meaning::Pending => None,
        _ if meaning.is_float() => float.is_finite().then_some(Value::Float(float)),
        _ => Some(Value::Integer(bits)),
    }
}

/// The sum of counts, or the later of two gauges.
pub(crate) fn joined(earlier: Value, later: Value, meaning: Meaning) -> Value {
    let float = |value| match value {
        Value::Integer(value) => value as f64,
        Value::Float(value) => value,
    };
    match (earlier, later) {
        _ if meaning.is_level() => later,
        (Value::Integer(a), Value::Integer(b)) => Value::Integer(a.wrapping_add(b)),
        _ => Value::Float(float(earlier) + float(later)),
    }
}

/// As in the report of `PAPI_hl` calls, a byte that is not UTF-8 becomes `\xNN`.
fn text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        for byte in chunk.invalid() {
            write!(text, "\\x{byte:02x}").expect("a string takes any text");
        }
    }
    if bytes.len() >= MAX_TEXT_BYTES {
        text += "...";
    }
    text
}

impl<'a> Forest<'a> {
    pub(crate) fn new(columns: &'a [usize]) -> Self {
        Self {
            columns,
            processes: Vec::new(),
            threads: Vec::new(),
            places: FxHashMap::default(),
            paths: FxHashMap::default(),
        }
    }

    pub(crate) fn add_process(&mut self, entry: u32, pid: u32, name: &[u8], events: &[Total]) {
        let estimated = events
            .iter()
            .zip(self.columns)
            .filter(|(it, _)| it.estimated);
        let process = Process {
            pid,
            name: text(name),
            estimated: estimated.map(|(_, &column)| column).collect(),
            ..Process::default()
        };
        self.places
            .insert(entry, Place::Process(self.processes.len()));
        let meanings = events.iter().map(|event| match event.has_gaps_in_regions {
            true => Meaning::Pending,
            false => event.meaning,
        });
        self.processes.push((process, meanings.collect()));
    }

    /// Fails if its process is not known.
    pub(crate) fn add_thread(&mut self, entry: u32, process: u32, thread: Thread) -> Option<()> {
        let &Place::Process(process) = self.places.get(&process)? else {
            return None;
        };
        self.places.insert(entry, Place::Thread(self.threads.len()));
        self.threads.push((process, thread));
        Some(())
    }

    /// Fails if its thread or its parent is not known.
    pub(crate) fn add_region(&mut self, found: &stat::Region) -> Option<()> {
        let &Place::Thread(thread) = self.places.get(&found.thread)? else {
            return None;
        };
        let (parent, depth) = match found.parent.map(|parent| self.places.get(&parent)) {
            None => (None, 1),
            Some(Some(&Place::Region {
                thread: owner,
                position,
                depth,
            })) if owner == thread && depth < MAX_DEPTH => (Some(position), depth + 1),
            Some(_) => return None,
        };
        let (process, Thread { regions, .. }) = &mut self.threads[thread];
        let name = text(&found.name);
        let path = self.paths.entry((thread, parent, name.clone()));
        let position = *path.or_insert_with(|| {
            regions.push(Region {
                name,
                parent,
                ..Region::default()
            });
            regions.len() - 1
        });
        add_calls(
            &mut regions[position],
            found,
            self.columns,
            &self.processes[*process].1,
        );
        self.places.insert(
            found.entry,
            Place::Region {
                thread,
                position,
                depth,
            },
        );
        Some(())
    }

    /// The processes that have regions.
    pub(crate) fn into_processes(mut self) -> Vec<Process> {
        for (process, mut thread) in self.threads {
            let meanings = self
                .columns
                .iter()
                .copied()
                .zip(self.processes[process].1.iter().copied());
            thread.regions =
                without_empty_leaves(without_skipped_ends(thread.regions, meanings.collect()));
            if !thread.regions.is_empty() {
                self.processes[process].0.threads.push(thread);
            }
        }
        let processes = self.processes.into_iter().map(|(process, _)| process);
        processes.filter(|it| !it.threads.is_empty()).collect()
    }
}

fn add_calls(region: &mut Region, found: &stat::Region, columns: &[usize], meanings: &[Meaning]) {
    let width = columns.iter().max().filter(|_| found.calls > 0);
    let mut values = vec![None; width.map_or(0, |last| last + 1)];
    for ((&column, &meaning), bits) in columns.iter().zip(meanings).zip(&found.values) {
        if let Some(place) = values.get_mut(column) {
            *place = bits.and_then(|it| value(it, meaning));
        }
    }
    let more = Region {
        calls: found.calls,
        unfinished: found.unfinished,
        nanoseconds: found.nanoseconds,
        timeline: found.timeline,
        other_threads_nanoseconds: found.other_threads_nanoseconds,
        values,
        ..Region::default()
    };
    absorb(
        region,
        more,
        columns.iter().copied().zip(meanings.iter().copied()),
    );
}

/// Adds later calls, given the position and the meaning of each event.
fn absorb(region: &mut Region, more: Region, meanings: impl Iterator<Item = (usize, Meaning)>) {
    region.unfinished = region.unfinished.saturating_add(more.unfinished);
    if more.calls == 0 {
        return;
    }
    if region.calls == 0 {
        (region.values, region.timeline) = (more.values, more.timeline);
    } else {
        for (column, meaning) in meanings {
            let both = region.values[column].zip(more.values[column]);
            region.values[column] = both.map(|(a, b)| joined(a, b, meaning));
        }
        region.timeline = region.timeline.zip(more.timeline).map(|(a, b)| a.union(b));
    }
    region.calls = region.calls.saturating_add(more.calls);
    region.nanoseconds = region.nanoseconds.saturating_add(more.nanoseconds);
    let others = &mut region.other_threads_nanoseconds;
    *others = others.saturating_add(more.other_threads_nanoseconds);
}

/// A region whose end is skipped again and again buries all later ones under a chain of its open calls. So what lies
/// in a path without any finished call moves up, if its name is open several times.
fn without_skipped_ends(regions: Vec<Region>, meanings: Vec<(usize, Meaning)>) -> Vec<Region> {
    let mut open_calls: FxHashMap<String, u64> = FxHashMap::default();
    for region in regions.iter().filter(|it| it.unfinished > 0) {
        *open_calls.entry(region.name.clone()).or_default() += region.unfinished.min(2);
    }
    if open_calls.values().all(|&calls| calls < 2) {
        return regions;
    }
    // For each region, the parent of its children.
    let (mut kept, mut holders, mut paths) = (Vec::new(), Vec::new(), FxHashMap::default());
    for region in regions {
        let (name, parent) = (
            region.name.clone(),
            region.parent.and_then(|it| holders[it]),
        );
        let is_skipped = region.calls == 0 && open_calls.get(&name) > Some(&1);
        let position = *paths.entry((parent, name.clone())).or_insert_with(|| {
            kept.push(Region {
                name,
                parent,
                ..Region::default()
            });
            kept.len() - 1
        });
        holders.push(if is_skipped { parent } else { Some(position) });
        absorb(&mut kept[position], region, meanings.iter().copied());
    }
    kept
}

/// A path is left without calls when they were reset, or moved up as their parent ended first.
fn without_empty_leaves(regions: Vec<Region>) -> Vec<Region> {
    let mut is_kept: Vec<_> = regions
        .iter()
        .map(|it| it.calls > 0 || it.unfinished > 0)
        .collect();
    for (position, region) in regions.iter().enumerate().rev() {
        if let Some(parent) = region.parent {
            is_kept[parent] |= is_kept[position];
        }
    }
    let (mut kept, mut new_positions) = (Vec::new(), Vec::with_capacity(regions.len()));
    for (mut region, is_kept) in regions.into_iter().zip(is_kept) {
        new_positions.push(kept.len());
        region.parent = region.parent.map(|parent| new_positions[parent]);
        kept.extend(is_kept.then_some(region));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREAD: u32 = 2;

    /// One process with one thread, whose one event is the report's second.
    fn forest() -> Forest<'static> {
        let mut forest = Forest::new(&[1]);
        forest.add_process(1, 77, b"program", &[Total::COUNT]);
        forest.add_thread(THREAD, 1, Thread::default()).unwrap();
        forest
    }

    fn region(entry: u32, parent: Option<u32>, name: &[u8], calls: u64) -> stat::Region {
        stat::Region {
            entry,
            thread: THREAD,
            parent,
            name: name.into(),
            calls,
            unfinished: 0,
            nanoseconds: 0,
            timeline: None,
            other_threads_nanoseconds: 0,
            mpi_nanoseconds: 0,
            values: vec![Some(10)],
        }
    }

    #[test]
    fn records_of_one_path_add_up_and_empty_leaves_go() {
        let mut forest = forest();
        for found in [
            region(3, None, b"empty", 0),
            region(4, None, b"holder", 0),
            region(5, Some(4), b"a\xff", 1),
            region(6, Some(4), b"a\xff", 2),
        ] {
            forest.add_region(&found).unwrap();
        }
        let regions = &forest.into_processes()[0].threads[0].regions;
        let shape: Vec<_> = regions
            .iter()
            .map(|it| (&*it.name, it.parent, it.calls))
            .collect();
        assert_eq!(shape, [("holder", None, 0), ("a\\xff", Some(0), 3)]);
        assert_eq!(regions[1].values, [None, Some(Value::Integer(20))]);
    }

    #[test]
    fn references_that_lead_nowhere_or_too_deep_are_refused() {
        let mut forest = forest();
        assert!(forest.add_thread(9, THREAD, Thread::default()).is_none());
        for parent in [1, THREAD, 3, 99] {
            assert!(
                forest
                    .add_region(&region(3, Some(parent), b"", 1))
                    .is_none()
            );
        }
        let mut parent = None;
        let added =
            (3..1000).map_while(|it| forest.add_region(&region(it, parent.replace(it), b"", 1)));
        assert_eq!(added.count(), MAX_DEPTH);
    }
}
