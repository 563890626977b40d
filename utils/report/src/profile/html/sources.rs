//! The source lines of the largest functions, as far as a page has room for them.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use serde::Serialize;

use super::calls::Calls;
use crate::profile::merge::Merged;
use crate::profile::source::{self, CONTEXT, MAX_COLUMNS};
use crate::render::{self, Page, Room};

const ROOM: usize = 2_000_000;

/// The lines of one function in one file.
#[derive(Serialize)]
pub(super) struct Listing {
    site: usize,
    file: String,
    doubt: Option<&'static str>,
    /// Each has a number, a text, and for each metric its self and total, unless it has no samples.
    lines: Vec<(u32, String, Vec<[u64; 2]>)>,
}

impl Merged {
    /// With a remark on what is left out.
    pub(super) fn listings(
        &self,
        calls: &Calls,
        metrics: &[usize],
    ) -> io::Result<(Vec<Listing>, Option<String>)> {
        // By function and file: its share of the run, and the costs of its lines.
        let mut all = BTreeMap::<_, (f64, BTreeMap<u32, Vec<[u64; 2]>>)>::new();
        for (index, &metric) in metrics.iter().enumerate() {
            for (id, cost) in self.detailed().costs(metric) {
                let (site, function) = (&self.sites[id], self.sites.function(id));
                // With --lines, each line is a site of the page.
                let ours = [function, id]
                    .into_iter()
                    .find_map(|it| calls.numbers.get(&(it as usize)));
                if let Some(&ours) = ours.filter(|_| site.line != 0) {
                    let (share, lines) = all.entry((ours, &*site.source)).or_default();
                    *share = share.max(cost.total as f64 / self.columns[metric].sum as f64);
                    let line = lines
                        .entry(site.line)
                        .or_insert_with(|| vec![[0; 2]; metrics.len()]);
                    line[index] = [cost.own, cost.total];
                }
            }
        }
        let mut all = Vec::from_iter(all);
        all.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
        let (count, mut room, mut files) = (all.len(), Room(ROOM), HashMap::new());
        let mut listings = Vec::new();
        for ((site, path), (_, mut costs)) in all {
            let file = match files.entry(path) {
                Entry::Occupied(known) => &*known.into_mut(),
                Entry::Vacant(place) => place.insert(source::read(path, self.heading.started)?),
            };
            let text = file.as_ref().map_or(&[][..], |it| &it.0);
            let around =
                |&line: &u32| line.saturating_sub(CONTEXT).max(1)..=line.saturating_add(CONTEXT);
            let near = costs
                .keys()
                .flat_map(around)
                .filter(|&it| it as usize <= text.len());
            let shown = BTreeSet::from_iter(near.chain(costs.keys().copied()));
            let line = |number: u32| {
                let text = text.get(number as usize - 1).map_or("", |it| it);
                let text = Page::text(&render::shortened(text, MAX_COLUMNS));
                (number, text, costs.remove(&number).unwrap_or_default())
            };
            let listing = Listing {
                site,
                file: Page::text(path),
                doubt: source::doubt(file.as_ref()),
                lines: shown.into_iter().map(line).collect(),
            };
            if !room.take(&listing) {
                break;
            }
            listings.push(listing);
        }
        let remark = (listings.len() < count).then(|| {
            let missing = render::counted(count - listings.len(), "small function");
            format!(
                "The page leaves out the source of {missing}; 'papi report --source FUNCTION' \
                 lists the source of any function"
            )
        });
        Ok((listings, remark))
    }
}
