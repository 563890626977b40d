//! What a measurement lacks, and the sentence that tells the user.

use serde::{Deserialize, Serialize};

use crate::render;

/// Something that a report or a profile lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// What was lost and why, in the plural: "calls of regions that found the table full".
    pub what: String,
    /// How many, if that is known.
    pub count: Option<u64>,
}

/// A cause of losses.
#[derive(Clone, Copy, Debug)]
pub struct LossKind {
    /// What files hold. It identifies the kind across releases, so it must not be reworded. It may have a `{subject}`.
    what: &'static str,
    /// What people read. It may also have the count as `{n}`, and `{s}` for the ending of a plural.
    sentence: &'static str,
}

const SUBJECT: &str = "{subject}";

macro_rules! kinds {
    ($($name:ident: $what:literal => $sentence:literal,)*) => {
        impl LossKind {
            $(#[doc = concat!("Files call it `", $what, "`.")]
            pub const $name: Self = Self { what: $what, sentence: $sentence };)*

            const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

kinds! {
    FULL_REGION_TABLE: "calls of regions that found the table full; use fewer distinct names" =>
        "The results leave out {n} region call{s}, because the table of regions was full; use fewer distinct \
         region names",
    DEEP_REGIONS: "calls that ended after regions had nested more than 256 deep" =>
        "The results leave out {n} region call{s}, because regions were nested more than 256 deep; check that \
         every region is ended",
    TOO_MANY_RANGES: "NVTX or ROCTX ranges that began while 65,536 were open; check that each is ended" =>
        "The results leave out {n} NVTX or ROCTX range{s}, because 65,536 ranges were already open; check that \
         every range is ended",
    UNMATCHED_ENDS: "ends that matched no open region" =>
        "papi stat ignored {n} call{s} to end a region that was not open; check that each end has a begin with \
         the same name on the same thread",
    REGION_READS: "values of PAPI_hl_read, which papi stat does not keep" =>
        "papi stat ignored {n} call{s} of PAPI_hl_read, because it keeps only the totals of each region; with \
         --no-regions the program writes those values to papi_hl_output",
    DAMAGED_REGIONS: "records of regions that the command overwrote, or was killed in writing" =>
        "The results leave out {n} damaged region record{s}: the program overwrote that memory, or was killed \
         while writing it",
    UNFINISHED_PROCESSES: "shares of {subject}, of processes that did not end by calling exit" =>
        "The total of {subject} leaves out {n} of the processes, which did not end by calling exit (a kill, \
         _exit or exec prevents the final read)",
    UNREAD_COMPONENT: "the values of {subject}" =>
        "The results leave out the events of {subject}",
    HIDDEN_CHILDREN: "milliseconds of CPU time that the counts of perf_event lack, because the kernel hides a \
                      child that changes its user or group, or that this user may not read" =>
        "The perf_event counts are too low: they miss {n} ms of CPU time. The kernel stops counting in a child \
         process that runs a set-uid, set-gid or unreadable program; run papi stat as that program's owner",
    UNSAMPLED_TIME: "milliseconds of CPU time without a call path (in <not sampled>)" =>
        "No samples were taken during {n} ms of CPU time, which the profile shows as <not sampled>. This is \
         usual for very short processes and for set-uid programs",
    DROPPED_SAMPLES: "samples that came faster than papi could fetch them; lengthen the period" =>
        "The profile leaves out {n} sample{s}, because the kernel's buffer filled faster than papi could read \
         it; choose a longer period with -e EVENT@PERIOD",
    LATE_SAMPLES: "samples that came too late to have a call path (in <not sampled>)" =>
        "The call stack is unknown for {n} sample{s}, because the sampling signal arrived too late; the profile \
         shows that share as <not sampled>",
    FAILED_UNWINDS: "samples whose stack could not be unwound to its start (in <partial call path>)" =>
        "The call stack is incomplete for {n} sample{s}, usually because some code has no unwind tables; the \
         functions that were found are shown under <partial call path>",
    FULL_CALL_TREE: "frames for which the tree had no room (their samples are charged to a caller)" =>
        "The profile leaves out {n} stack frame{s}, because the call tree was full; those samples are charged to \
         a caller",
    DAMAGED_CALL_PATHS: "call paths that the program overwrote in memory" =>
        "The profile leaves out {n} call path{s}, because the program overwrote the profiler's memory; check the \
         program for stray writes",
}

impl LossKind {
    /// A loss of this many.
    pub fn times(self, count: u64) -> Loss {
        self.of("", Some(count))
    }

    /// A loss of a kind that has a subject, such as an event.
    pub fn of(self, subject: &str, count: Option<u64>) -> Loss {
        let what = self.what.replace(SUBJECT, subject);
        Loss { what, count }
    }

    /// None if `what` is of another kind.
    fn subject_in(self, what: &str) -> Option<&str> {
        match self.what.split_once(SUBJECT) {
            Some((before, after)) => what.strip_prefix(before)?.strip_suffix(after),
            None => (what == self.what).then_some(""),
        }
    }
}

impl Loss {
    /// Says what was lost, what that means for the results, and what to do about it.
    pub fn sentence(&self) -> String {
        let number = |count| render::integer(i64::try_from(count).unwrap_or(i64::MAX));
        let count = self.count.map_or("some".into(), number);
        let mut kinds = LossKind::ALL.iter();
        match kinds.find_map(|kind| Some((kind.sentence, kind.subject_in(&self.what)?))) {
            Some((sentence, subject)) => sentence
                .replace("{n}", &count)
                .replace("{s}", if self.count == Some(1) { "" } else { "s" })
                .replace(SUBJECT, subject),
            // Another release wrote the file.
            None => format!("The results leave out {count} {}", self.what),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_a_sentence_with_its_number_or_subject() {
        for kind in LossKind::ALL {
            let sentence = kind.of("EVENT", Some(1234)).sentence();
            assert!(sentence.starts_with(kind.sentence.split('{').next().unwrap()));
            assert!(sentence.contains(" 1,234 ") || sentence.ends_with("EVENT"));
            assert!(!sentence.contains('{'), "{sentence}");
        }
    }

    #[test]
    fn a_stored_loss_gets_its_sentence() {
        let sentence = |what: &str, count| {
            let what = what.into();
            Loss { what, count }.sentence()
        };
        let unmatched = "ends that matched no open region";
        assert!(sentence(unmatched, Some(1)).starts_with("papi stat ignored 1 call to end"));
        assert!(sentence(unmatched, Some(2)).starts_with("papi stat ignored 2 calls to end"));
        assert_eq!(
            sentence("the values of rapl: it is gone", None),
            "The results leave out the events of rapl: it is gone"
        );
        assert_eq!(
            sentence("widgets", Some(3)),
            "The results leave out 3 widgets"
        );
    }
}
