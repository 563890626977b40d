//! What only the command's own processes can read: regions, and events such as SDEs.

pub mod collect;
mod likwid;
mod markers;
pub mod mpi;
mod program;
mod tree;

use std::ffi::OsString;

use anyhow::Result;
use rpapi_report::{Event, Report, Sample, Uncounted};

use self::collect::Request;
use self::markers::Markers;
use super::Counters;
use super::counters::floor_presets;

pub(super) struct Inside {
    columns: Vec<usize>,
    /// `None` with `--no-regions`, or for a process that runs already.
    markers: Result<Option<Markers>>,
}

impl Inside {
    pub(super) fn prepare(counters: &Counters, command: &[OsString], report: &Report) -> Self {
        let named = |column: usize| (column, counters.events[column].name.clone());
        let request = Request {
            of_regions: counters.of_regions().map(named).collect(),
            inside: counters.inside().map(named).collect(),
            domain: counters.scope.domain,
            all_threads: counters.regions_count_all_threads,
        };
        Self {
            columns: counters.inside().collect(),
            markers: match counters.reads_inside {
                true => Markers::prepare(request, command, mpi::column(report).is_some()).map(Some),
                false => Ok(None),
            },
        }
    }

    pub(super) fn variables(&self) -> &[(OsString, OsString)] {
        match &self.markers {
            Ok(Some(markers)) => markers.variables(),
            _ => &[],
        }
    }

    /// The nanoseconds that the command has spent in MPI so far, if it has begun to use it.
    pub(super) fn mpi_time(&self) -> Option<u64> {
        self.markers.as_ref().ok()?.as_ref()?.mpi_time()
    }

    pub(super) fn collect(&self, report: &mut Report, sample: &mut Sample) {
        match &self.markers {
            Ok(Some(markers)) => {
                markers.collect(report, sample);
                let threads = report.processes.iter_mut().flat_map(|it| &mut it.threads);
                for region in threads.flat_map(|thread| &mut thread.regions) {
                    floor_presets(&report.events, &mut region.values);
                    if region.calls > 0 {
                        Event::apply_formulas(&report.events, &mut region.values);
                    }
                }
                Event::apply_formulas(&report.events, &mut sample.values);
            }
            // A repeated run fails as the first did.
            Err(error) if report.runs.is_empty() => {
                report
                    .notes
                    .push(format!("Regions were not counted: {error:#}"));
                let uncounted = self.columns.iter().map(|&column| Uncounted {
                    name: report.events[column].name.clone(),
                    reason: format!("{error:#}"),
                });
                report.uncounted.extend(uncounted);
            }
            _ => {}
        }
    }
}
