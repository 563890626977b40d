//! `--fail-above`, which lets a comparison of two runs fail a build.

use anyhow::{Context, Result, bail};

use crate::render;

/// How much a value may grow.
#[derive(Clone, Debug)]
pub(crate) struct Limit {
    /// That of a column or a metric, perhaps followed by `@` and that of a region or a function.
    pub(crate) name: String,
    percent: f64,
}

/// A value in both runs.
pub(crate) struct Pair {
    pub(crate) what: String,
    pub(crate) values: [f64; 2],
    /// A difference up to this says nothing.
    pub(crate) noise: f64,
}

/// What stands for a change that says nothing.
pub(crate) const NOISE: &str = "noise";

/// The sentences on how a merged run has failed. A merged file of release 0.1.0 has them only among its `notes`.
pub(crate) fn failures(stored: Option<&[String]>, notes: &[String]) -> Vec<String> {
    const OLD_SIGNS: [&str; 4] = [
        "The command was killed",
        "The command exited",
        "The command had",
        "runs failed",
    ];
    let is_failure = |note: &&String| OLD_SIGNS.iter().any(|sign| note.contains(sign));
    match stored {
        Some(failures) => failures.to_vec(),
        None => notes.iter().filter(is_failure).cloned().collect(),
    }
}

/// A run that has ended early is faster in every way.
pub(crate) fn check_end(failures: &[String]) -> Result<()> {
    match failures.first() {
        Some(failure) => bail!(
            "--fail-above needs runs that have succeeded. {}",
            render::printable(failure)
        ),
        None => Ok(()),
    }
}

impl Limit {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let limit = text.rsplit_once('=').and_then(|(name, percent)| {
            let percent: f64 = percent.trim().trim_end_matches('%').parse().ok()?;
            // The table of `papi stat` has this name for it.
            let name = name.trim().replacen("elapsed time", "time", 1);
            (!name.is_empty() && percent.is_finite() && percent >= 0.0)
                .then_some(Self { name, percent })
        });
        limit.context(
            "write a name, then =, then a percentage, as in page-faults=10 or time@solve=5",
        )
    }

    /// If the limit is for the value called `name`: the region or the function that it names, if any.
    pub(crate) fn place_for(&self, name: &str) -> Option<Option<&str>> {
        let (start, rest) = self.name.split_at_checked(name.len())?;
        let place = if rest.is_empty() {
            None
        } else {
            Some(rest.strip_prefix('@')?)
        };
        start.eq_ignore_ascii_case(name).then_some(place)
    }

    /// A sentence, if the value has grown too much.
    pub(crate) fn breach(
        &self,
        Pair {
            what,
            values: [a, b],
            noise,
        }: &Pair,
    ) -> Option<String> {
        let growth = match (b - a) / a.abs() {
            share if share.is_finite() => format!("has grown by {}", render::percent(share)),
            _ => "is new".into(),
        };
        let is_breached = b - a > noise.max(a.abs() * self.percent / 100.0);
        is_breached.then(|| format!("{what} {growth}, and the limit is {}%", self.percent))
    }
}

#[test]
fn a_value_must_pass_both_the_limit_and_the_noise() {
    let limit = Limit::parse("cuda:::x:device=0@a=b = 10%").unwrap();
    assert_eq!(limit.place_for("CUDA:::x:device=0"), Some(Some("a=b")));
    assert_eq!(limit.place_for("cuda:::x"), None);
    let fails = |values, noise| {
        let what = String::new();
        limit
            .breach(&Pair {
                what,
                values,
                noise,
            })
            .is_some()
    };
    assert!(fails([100.0, 111.0], 0.0) && fails([0.0, 1.0], 0.0) && fails([100.0, 120.0], 19.0));
    assert!(
        !fails([100.0, 110.0], 0.0) && !fails([100.0, 50.0], 0.0) && !fails([100.0, 120.0], 20.0)
    );
    assert!(
        ["time", "=5", "time=-1", "time=nan"]
            .iter()
            .all(|it| Limit::parse(it).is_err())
    );
}
