//! The sampled stacks of each thread as a trace.

use std::io::{self, Write};
use std::iter;

use anyhow::{Result, ensure};
use serde_json::json;

use super::merge::Merged;
use super::threads::{Sample, Thread};
use super::tree::ROOT;
use crate::detail;
use crate::render::Trace;

impl Merged {
    fn missing_from_trace(&self) -> Option<String> {
        let ranks = self.threads_by_rank();
        let kept = ranks.iter().filter(|it| it[0].rank.is_some()).count();
        detail::remark("trace", kept, self.ranks)
    }

    /// What a trace would leave out.
    pub(crate) fn check_trace(&self) -> Result<Option<String>> {
        ensure!(
            (self.threads.iter().flat_map(|it| &it.samples)).any(|it| it.slice.is_some()),
            "--trace: these files do not say when any sample was taken; give it the files that \
             papi record wrote, not a merged profile"
        );
        Ok(self.missing_from_trace())
    }

    /// Of `metrics`, it shows the first that is a time, or else the first.
    pub(crate) fn write_trace(&self, out: &mut dyn Write, metrics: &[usize]) -> io::Result<()> {
        let is_time = |metric: &usize| self.heading.metrics[*metric].unit == "ns";
        let metric = metrics.iter().copied().find(is_time).unwrap_or(metrics[0]);
        let note = format!(
            "Within each time slice, the length of a call stack shows its share of {}; the order \
             of the stacks within the slice is not known",
            self.heading.metrics[metric].name
        );
        let notes = Vec::from_iter(iter::once(note).chain(self.missing_from_trace()));
        let mut trace = Trace::begin(out, &self.title(), &notes)?;

        let mut order = vec![0; self.tree.len()];
        for (place, (path, _)) in self.tree.walk(|_| true, |_| ()).into_iter().enumerate() {
            order[path] = place;
        }
        let timed = |thread: &Thread| {
            let samples = thread.samples.iter().copied();
            let mut samples =
                Vec::from_iter(samples.filter(|it| it.metric == metric && it.slice.is_some()));
            samples.sort_by_key(|it| (it.slice, order[it.path]));
            samples
        };
        // A count has no length, so its greatest sum fills a slice.
        let greatest = |thread| {
            timed(thread)
                .chunk_by(|a, b| a.slice == b.slice)
                .map(sum)
                .fold(0.0, f64::max)
        };
        let full =
            (!is_time(&metric)).then(|| self.threads.iter().map(greatest).fold(0.0, f64::max));

        let (mut ranks, delay) = (self.threads_by_rank(), self.delays());
        ranks.sort_by_key(|threads| threads[0].rank);
        for threads in ranks {
            let rank = threads[0].rank;
            trace.process(&rank.map_or("other processes".into(), |it| format!("rank {it}")))?;
            for thread in threads {
                let samples = timed(thread);
                if !samples.is_empty() {
                    trace.thread(&thread.name)?;
                    self.trace_samples(
                        &mut trace,
                        &samples,
                        [delay(thread), thread.slice as f64],
                        full,
                    )?;
                }
            }
        }
        trace.finish()
    }

    /// `full` is the value that fills a slice, unless values are times.
    fn trace_samples(
        &self,
        trace: &mut Trace,
        samples: &[Sample],
        [delay, length]: [f64; 2],
        full: Option<f64>,
    ) -> io::Result<()> {
        let describe = |path| {
            let site = &self.sites[self.tree.site(path)];
            (site.label(), json!({"in": site.home()}))
        };
        let mut end = 0.0;
        for slice in samples.chunk_by(|a, b| a.slice == b.slice) {
            let start = delay + f64::from(slice[0].slice.unwrap_or(0)) * length;
            if start > end {
                trace.stack(end, Vec::new(), describe)?;
            }
            let (whole, mut done) = (full.unwrap_or(length).max(sum(slice)), 0.0);
            for sample in slice {
                let upwards = iter::successors(Some(sample.path), |&it| Some(self.tree.parent(it)));
                let mut stack = Vec::from_iter(upwards.take_while(|&it| it != ROOT));
                stack.reverse();
                trace.stack(start + length * (done / whole), stack, describe)?;
                done += sample.value as f64;
            }
            end = start + length * (done / whole);
        }
        trace.stack(end, Vec::new(), describe)
    }
}

fn sum(samples: &[Sample]) -> f64 {
    samples.iter().map(|it| it.value as f64).sum()
}
