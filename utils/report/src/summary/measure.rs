//! What is known of one column of one region, in one scope.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Number, Point, Spread};

/// A run with very many regions has had most of them on one thread only. That thread's value is then
/// also the rank's and the total, and is kept once, in a seventh of the room.
#[derive(Debug)]
pub(crate) struct Measure(Form);

#[derive(Debug)]
enum Form {
    Lone {
        value: f64,
        rank: u32,
        /// For each [`Level`], whether it has the value or none.
        levels: [bool; 3],
    },
    Full(Box<Full>),
}

/// Whose value it is.
#[derive(Clone, Copy)]
pub(crate) enum Level {
    Thread,
    Rank,
    Total,
}

/// An `inclusive` or `exclusive` object of a `papi-report` file.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Full {
    /// The value of the whole run. `docs/report.md` says how threads and ranks are combined.
    total: Number,
    /// The spread over the ranks that have a value.
    #[serde(skip_serializing_if = "Spread::is_empty")]
    ranks: Spread,
    /// The spread over the threads that have one.
    #[serde(skip_serializing_if = "Spread::is_empty")]
    threads: Spread,
    /// For each bin: its value, `[min, mean, max]` if its ranks differ, or `null`. Absent if there is only one bin.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    by_rank: Vec<Point>,
}

impl Default for Measure {
    fn default() -> Self {
        Self(Form::Lone {
            value: f64::NAN,
            rank: 0,
            levels: [false; 3],
        })
    }
}

impl Measure {
    /// Takes a further value. That of the total has no rank, and comes last.
    pub(crate) fn add(&mut self, level: Level, new: f64, of_rank: u32) {
        if !new.is_finite() {
            return;
        }
        if let Form::Lone {
            value,
            rank,
            levels,
        } = &mut self.0
        {
            if *levels == [false; 3] {
                (*value, *rank) = (new, of_rank);
            }
            let is_same = *value == new && (*rank == of_rank || matches!(level, Level::Total));
            if is_same && !std::mem::replace(&mut levels[level as usize], true) {
                return;
            }
        }
        let full = self.full_mut();
        match level {
            Level::Thread => full.threads.add(new, of_rank),
            Level::Rank => full.ranks.add(new, of_rank),
            Level::Total => full.total = Number(new),
        }
    }

    fn full_mut(&mut self) -> &mut Full {
        if let Form::Lone { .. } = self.0 {
            self.0 = Form::Full(self.without_points().into());
        }
        match &mut self.0 {
            Form::Full(full) => full,
            Form::Lone { .. } => unreachable!("it was just replaced"),
        }
    }

    fn without_points(&self) -> Full {
        Full {
            total: Number(self.total()),
            ranks: self.ranks(),
            threads: self.threads(),
            by_rank: Vec::new(),
        }
    }

    /// NaN if it is not known.
    pub(crate) fn total(&self) -> f64 {
        match &self.0 {
            Form::Lone { value, levels, .. } if levels[Level::Total as usize] => *value,
            Form::Lone { .. } => f64::NAN,
            Form::Full(full) => full.total.0,
        }
    }

    pub(crate) fn ranks(&self) -> Spread {
        self.spread(Level::Rank, |full| full.ranks)
    }

    pub(crate) fn threads(&self) -> Spread {
        self.spread(Level::Thread, |full| full.threads)
    }

    fn spread(&self, level: Level, of_full: impl Fn(&Full) -> Spread) -> Spread {
        let mut spread = Spread::default();
        match &self.0 {
            Form::Lone { levels, .. } if !levels[level as usize] => {}
            Form::Lone { value, rank, .. } => spread.add(*value, *rank),
            Form::Full(full) => spread = of_full(full),
        }
        spread
    }

    /// One for each bin, or none at all.
    pub(crate) fn points(&self) -> &[Point] {
        match &self.0 {
            Form::Lone { .. } => &[],
            Form::Full(full) => &full.by_rank,
        }
    }

    pub(crate) fn points_mut(&mut self) -> &mut Vec<Point> {
        &mut self.full_mut().by_rank
    }

    pub(crate) fn is_empty(&self) -> bool {
        match &self.0 {
            Form::Lone { levels, .. } => *levels == [false; 3],
            Form::Full(it) => it.ranks.is_empty() && it.threads.is_empty() && it.total.0.is_nan(),
        }
    }
}

impl Serialize for Measure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Form::Lone { .. } => self.without_points().serialize(serializer),
            Form::Full(full) => full.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Measure {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Form::Full(Box::deserialize(deserializer)?)))
    }
}

#[test]
fn the_short_form_says_what_the_full_one_does() {
    use Level::{Rank, Thread, Total};
    let levels = [Thread, Thread, Rank, Rank, Total];
    let choices = [(f64::NAN, 0), (2.0, 0), (2.0, 1), (3.0, 1)];
    for case in 0..4_usize.pow(5) {
        let [mut short, mut full] = [(); 2].map(|()| Measure::default());
        full.full_mut();
        for (step, level) in levels.into_iter().enumerate() {
            let (value, rank) = choices[case >> (2 * step) & 3];
            short.add(level, value, rank);
            full.add(level, value, rank);
        }
        let shown = |it: &Measure| (serde_json::to_string(it).unwrap(), it.is_empty());
        assert_eq!(shown(&short), shown(&full));
    }
}
