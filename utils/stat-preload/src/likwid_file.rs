//! The file of `likwid_markerWriteFile`, in the format that LIKWID's `perfmon_readMarkerFile` reads.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;

use rpapi_highlevel::regions::columns::{self, Column, FIRST_EVENT};
use rpapi_highlevel::regions::redirect;
use rpapi_shared_memory::stat::{self, Item, Region};

/// For each name and each thread's position, the finished calls on all paths.
type Sums = BTreeMap<Vec<u8>, BTreeMap<usize, Region>>;

/// The regions of this process, and how many threads it has had.
fn sums(columns: &[Column]) -> (Sums, usize) {
    let (mut own, mut threads, mut sums) = (None, Vec::new(), Sums::new());
    let (merge, own_pid) = (columns::merger(columns), std::process::id());
    let table = redirect::table().into_iter();
    for item in table.flat_map(|(table, _)| stat::read(table, columns.len())) {
        match item {
            // An earlier one with this number was another program.
            Item::Process { entry, pid, .. } if pid == own_pid => {
                (own, threads, sums) = (Some(entry), Vec::new(), Sums::new());
            }
            Item::Thread { entry, process, .. } if Some(process) == own => threads.push(entry),
            Item::Region(region) if region.calls > 0 => {
                let Some(thread) = threads.iter().position(|&it| it == region.thread) else {
                    continue;
                };
                let add = |sum: &mut Region| {
                    sum.calls += region.calls;
                    sum.nanoseconds += region.nanoseconds;
                    for (event, (sum, more)) in
                        sum.values.iter_mut().zip(&region.values).enumerate()
                    {
                        *sum = (sum.zip(*more))
                            .map(|(sum, more)| merge(FIRST_EVENT + event, sum, more));
                    }
                };
                let of_threads = sums.entry(region.name.clone()).or_default();
                (of_threads.entry(thread).and_modify(add)).or_insert_with(|| region.clone());
            }
            _ => {}
        }
    }
    (sums, threads.len())
}

/// A line of counts; a line for each name; and a line for each name and thread. There is one group, number 0. Threads
/// need not be pinned, so their positions stand where LIKWID has their CPUs.
pub(crate) fn text(columns: &[Column]) -> String {
    let (sums, threads) = sums(columns);
    let mut text = format!("{threads} {} 1\n", sums.len());
    for (number, name) in sums.keys().enumerate() {
        let name = String::from_utf8_lossy(name).replace(char::is_whitespace, "_");
        text += &format!("{number}:{name}-0\n");
    }
    for (number, of_threads) in sums.values().enumerate() {
        for thread in 0..threads {
            let sum = of_threads.get(&thread);
            let (calls, nanoseconds) = sum.map_or((0, 0), |it| (it.calls, it.nanoseconds));
            let (seconds, events) = (nanoseconds as f64 / 1e9, columns.len());
            text += &format!("{number} 0 {thread} {calls} {seconds:e} {events} ");
            for (event, column) in columns.iter().enumerate() {
                let value = |it: &Region| it.values[event].map_or(f64::NAN, |it| column.number(it));
                text += &format!("{:e} ", sum.map_or(0.0, value));
            }
            text.push('\n');
        }
    }
    text
}
