//! The high-level files of PAPI 6. Their threads and regions are lists, each region is the sum of its calls, and
//! they say neither which region lies in which nor of what type an event is.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;

use super::high_level::{self, Definition};
use crate::json::{self, Number};
use crate::merge::measurement::{CALLS, Measurement, TIME};
use crate::merge::paths::ROOT;

/// The members of a region that are no events.
const FIXED: [&str; 2] = ["region_count", "cycles"];

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "cpu in mhz")]
    megahertz: Option<Number>,
    threads: Vec<Thread>,
}

#[derive(Deserialize)]
struct Thread {
    /// Each has one member, under the region's name.
    regions: Vec<BTreeMap<String, BTreeMap<String, Number>>>,
}

pub(super) fn read(text: &[u8]) -> Result<Measurement> {
    let document: Document =
        serde_json::from_str(&String::from_utf8_lossy(text)).map_err(json::explain)?;
    let regions = document.threads.iter().flat_map(|it| &it.regions).flatten();
    let names = regions.flat_map(|(_, members)| members.keys());
    let names: BTreeSet<_> = names
        .filter(|name| !FIXED.contains(&name.as_str()))
        .collect();
    // The CPU's events are counts. Another component's may be sensors.
    let definition = |name: &&String| match name.split_once(":::") {
        Some((component, _)) => Definition::new(component, ""),
        None => Definition::new("perf_event", "delta"),
    };
    let events: Vec<_> = names
        .iter()
        .map(|name| (name.to_string(), definition(name)))
        .collect();
    let mut file = high_level::measurement(&events, false)?;
    let clock = file.columns.iter().position(|column| column.unit == "ns");
    let megahertz = document.megahertz.map_or(f64::NAN, |Number(it)| it);
    for thread in &document.threads {
        file.begin_thread();
        for (name, members) in thread.regions.iter().flatten() {
            let value = |key: &str| members.get(key).map_or(f64::NAN, |it| it.0);
            let mut row = Vec::from_iter(file.columns.iter().map(|column| value(&column.name)));
            row[CALLS] = members.get(FIXED[0]).map_or(1.0, |it| it.0);
            row[TIME] = (value(FIXED[1]) * 1e3 / megahertz).round();
            // Not every CPU's cycles come at that rate, as its time on the CPU may show.
            if !row[TIME].is_finite() || clock.is_some_and(|clock| row[clock] > 1.1 * row[TIME]) {
                row[TIME] = f64::NAN;
            }
            let path = file.paths.child(ROOT, name)?;
            file.add(path, &row, false)?;
        }
    }
    let note = "PAPI 6 does not record how regions are nested; times are computed from its cycle \
                counts and the CPU's nominal clock rate";
    file.notes.push(note.into());
    file.is_flat = true;
    Ok(file)
}
