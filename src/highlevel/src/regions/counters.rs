//! The event set of one thread's regions. Whatever goes wrong with it, the clocks still run.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::{
    Domain, Error, ErrorKind, EventCode, EventSet, Granularity, Meaning, Result, SetHandle,
};
use rpapi_formula::Formula;
use rpapi_os::stderr::warn;

use super::columns::{self, Column, MISSING, ratio_formula};
use super::console::{self, Problem, Quoted};
use super::event_list::{self, Mode, Request};
use crate::sharing;

/// What is counted, as far as the machine can, if the user names no event that works.
const DEFAULT_EVENTS: [&str; 3] = ["perf::TASK-CLOCK", "PAPI_TOT_INS", "PAPI_TOT_CYC"];

/// How a process's threads count.
#[derive(Clone, Copy)]
pub(super) struct Setup {
    pub(super) domain: Option<Domain>,
    pub(super) multiplex: bool,
    /// Whether a set counts every thread of the process.
    pub(super) all_threads: bool,
    pub(super) observer: &'static dyn Observer,
}

/// Hears what becomes known of the events. A `place` is the position of a column.
pub(super) trait Observer: Sync {
    /// Whether another thread may open this many events.
    fn may_open(&self, _events: usize) -> Result<()> {
        Ok(())
    }

    /// A thread cannot count the event. This is said once for each.
    fn refused(&self, place: usize, column: &Column, error: &Error);

    /// How to take the event's values is known.
    fn learnt(&self, place: usize, meaning: Meaning, estimated: bool);
}

/// A clone reads the same counters, from any thread.
#[derive(Clone)]
pub(super) struct Counters {
    set: SetHandle,
    owner: Arc<EventSet>,
    observer: &'static dyn Observer,
    /// The column of each event of the set.
    places: Vec<usize>,
    /// Room for a reading of the set, where it needs more work than a copy.
    buffer: Vec<i64>,
    /// Whether the set counts, has not failed and has every column, and all are known to be integers.
    plain: bool,
    /// Whether some multiplexed event has had no counter since the start.
    awaits_counter: bool,
    running: bool,
    /// Whether a read has failed since the last start.
    failed: bool,
    all_threads: bool,
}

impl Counters {
    fn empty(setup: Setup) -> Result<Self> {
        let set = EventSet::new()?;
        if setup.multiplex
            && let Err(error) = set.configure(|settings| settings.multiplex = true)
        {
            static REFUSED: Problem = Problem::new();
            REFUSED.name(format_args!("regions cannot be multiplexed: {error}"));
        }
        if setup.domain.is_some() {
            set.configure(|settings| settings.domain = setup.domain)?;
        }
        if setup.all_threads {
            set.configure(|settings| settings.granularity = Some(Granularity::Process))?;
        }
        Ok(Self {
            set: *set,
            owner: Arc::new(set),
            observer: setup.observer,
            places: Vec::new(),
            buffer: Vec::new(),
            plain: false,
            awaits_counter: false,
            running: false,
            failed: false,
            all_threads: setup.all_threads,
        })
    }

    /// Finds out which events the process will count, and opens them for its first thread.
    pub(super) fn choose(setup: Setup, events: &str) -> Result<(Self, Vec<Column>)> {
        let (mut counters, mut columns) = (Self::empty(setup)?, Vec::new());
        let mut requests = event_list::parse(events, |name| EventCode::named(name).is_ok());
        let mut seen = rustc_hash::FxHashSet::default();
        requests.retain(|request| seen.insert((request.name, request.mode)));
        // A ratio brings its operands along, which keep the user's spelling if they are there already.
        requests.sort_by_cached_key(|it| {
            EventCode::named(it.name)
                .ok()
                .and_then(ratio_formula)
                .is_some()
        });
        for &request in &requests {
            match counters.add_column(request, &mut columns) {
                Err(error) if error.is_shortage() => return Err(postponed(error)),
                Err(error) => warn_of(request.name, "", &error),
                Ok(()) => {}
            }
        }
        if columns.is_empty() {
            let added = DEFAULT_EVENTS
                .map(|name| counters.add_column(Request { name, mode: None }, &mut columns));
            let mut errors = added.iter().filter_map(|added| added.as_ref().err());
            if let Some(error) = errors.find(|error| error.is_shortage()) {
                return Err(postponed(error.clone()));
            } else if let ([Err(error), ..], []) = (&added, &columns[..]) {
                warn(&format!("regions get only real time and cycles: {error}"));
            } else if !requests.is_empty() {
                warn("no event in PAPI_EVENTS can be counted, so regions get the default events");
            }
        }
        Ok((counters, columns))
    }

    fn add_column(&mut self, request: Request, columns: &mut Vec<Column>) -> Result<()> {
        let code = EventCode::named(request.name)?;
        if let Some(column) = columns.iter().find(|column| column.code == Some(code)) {
            let message = "it is listed twice, with different types; the first is used";
            let agrees = request.mode.is_none() || request.mode == column.mode;
            return agrees
                .then_some(())
                .ok_or(Error::new(ErrorKind::InvalidArgument, message));
        }
        // PAPI's script knows the presets by their spelling.
        let name = code.preset().map_or(request.name, |preset| preset.name);
        let mut column = Column {
            component: code.component()?.identity().name.into(),
            mode: request.mode,
            ..Column::new(name, Some(code))
        };
        if let Some(formula) = ratio_formula(code).filter(|_| request.mode != Some(Mode::Instant)) {
            (column.formula, column.code) = (Some(self.add_operands(formula, columns)?), None);
            columns.push(column);
            return Ok(());
        }
        self.add(code, columns.len())?;
        columns.push(column);
        self.add_weight(columns)
    }

    /// Gives the formula in terms of the columns.
    fn add_operands(&mut self, formula: Formula, columns: &mut Vec<Column>) -> Result<String> {
        for name in formula.operands() {
            self.add_column(Request { name, mode: None }, columns)?;
        }
        let spelling = |name: &str| {
            let code = EventCode::named(name).ok();
            let column = columns.iter().find(|column| column.code == code);
            column.map_or(name, |column| &column.name).to_owned()
        };
        Ok(formula.renamed(spelling).infix())
    }

    /// Adds what is needed to work out the last column over a region, if it is a mean.
    fn add_weight(&mut self, columns: &mut Vec<Column>) -> Result<()> {
        let last = columns.len() - 1;
        let is_gauge = self.set.meanings()?.last() == Some(&Meaning::FloatLevel);
        if !is_gauge || columns[last].mode == Some(Mode::Instant) {
            return Ok(());
        }
        let info = columns[last].code.map(EventCode::info).transpose()?;
        let Some(name) = &info.and_then(|info| info.description.weight) else {
            return Ok(());
        };
        let (code, mode) = (EventCode::named(name)?, Some(Mode::Delta));
        if columns.iter().all(|column| column.code != Some(code)) {
            self.add_column(Request { name, mode }, columns)?;
        }
        let is_weight = |column: &Column| column.code == Some(code) && !column.is_instant();
        columns[last].weight = columns.iter().position(is_weight);
        Ok(())
    }

    /// Opens the chosen events for another thread.
    pub(super) fn open(setup: Setup, columns: &[Column]) -> Result<Self> {
        let (counters, refusals) = Self::try_to_open(setup, columns)?;
        counters.tell_of(&refusals, columns);
        Ok(counters)
    }

    /// Opens just the event of one column.
    pub(super) fn open_one(setup: Setup, columns: &[Column], place: usize) -> Result<Self> {
        let mut counters = Self::empty(setup)?;
        if let Some(Err(error)) = columns[place].code.map(|code| counters.add(code, place)) {
            counters.tell_of(&[(place, error)], columns);
        }
        Ok(counters)
    }

    /// Also gives the column of each event that could not be opened, and the reason.
    pub(super) fn try_to_open(
        setup: Setup,
        columns: &[Column],
    ) -> Result<(Self, Vec<(usize, Error)>)> {
        let mut counters = Self::empty(setup)?;
        let may_open = setup.observer.may_open(columns.len());
        let refusal = |(place, column): (usize, &Column)| {
            let code = column.code?;
            Some((
                place,
                may_open
                    .clone()
                    .and_then(|()| counters.add(code, place))
                    .err()?,
            ))
        };
        let refusals = columns.iter().enumerate().filter_map(refusal).collect();
        Ok((counters, refusals))
    }

    pub(super) fn tell_of(&self, refusals: &[(usize, Error)], columns: &[Column]) {
        for (place, error) in refusals {
            if !columns[*place].warned.swap(true, Relaxed) {
                self.observer.refused(*place, &columns[*place], error);
            }
        }
    }

    fn add(&mut self, code: EventCode, place: usize) -> Result<()> {
        sharing::with_counters_from(sharing::stop_rate, || self.set.add_event(code))?;
        self.places.push(place);
        self.buffer.push(0);
        Ok(())
    }

    /// Whether [`start`](Self::start) has nothing to do.
    #[inline]
    pub(super) fn is_sound(&self) -> bool {
        self.running & !self.failed
    }

    /// Whether they are sound, and a read needs no more than the set's.
    #[inline(always)]
    pub(super) fn are_plain(&self) -> bool {
        self.plain
    }

    pub(super) fn counts_all_threads(&self) -> bool {
        self.all_threads
    }

    /// Starts counting from zero, unless a clone is in use, and returns whether it has tried. No region may be open.
    #[cold]
    pub(super) fn start(&mut self, columns: &[Column]) -> bool {
        if Arc::strong_count(&self.owner) > 1 {
            return false;
        }
        self.stop();
        (self.running, self.failed) = (true, false);
        if self.places.is_empty() {
            return true;
        }
        let start = || sharing::start_and_check(&self.owner, &mut self.buffer);
        if let Err(error) = sharing::with_counters_from(sharing::stop_rate, start) {
            self.running = false;
            self.fail(&error);
        }
        self.learn_meanings(columns);
        true
    }

    /// Does nothing while a clone is in use.
    pub(super) fn stop(&mut self) {
        let is_free = Arc::strong_count(&self.owner) == 1;
        self.plain &= !is_free;
        if is_free && std::mem::take(&mut self.running) && !self.places.is_empty() {
            // The set stops even if this fails, and every value that matters has been read.
            let _ = self.set.stop();
        }
    }

    /// Gives one value for each column. `now` has just been read from the raw clock.
    #[inline(always)]
    pub(super) fn read(&mut self, now: i64, columns: &[Column], values: &mut [i64]) {
        match self.plain {
            true => self.read_plainly(now, values),
            false => self.read_and_arrange(columns, values),
        }
    }

    /// Like [`read`](Self::read), if they [are plain](Self::are_plain).
    #[inline(always)]
    pub(super) fn read_plainly(&mut self, now: i64, values: &mut [i64]) {
        if let Err(error) = self.set.read_at(now, values) {
            self.fail(&error);
            values.fill(MISSING);
        }
    }

    #[inline(never)]
    fn read_and_arrange(&mut self, columns: &[Column], values: &mut [i64]) {
        values.fill(MISSING);
        // A set that is stopped would give the same values each time, and so counts of zero.
        if self.places.is_empty() || !self.running {
            return;
        }
        if let Err(error) = self.set.read(&mut self.buffer) {
            return self.fail(&error);
        }
        if self
            .places
            .iter()
            .any(|&place| columns[place].meaning.get().is_none())
        {
            self.learn_meanings(columns);
        }
        for (&place, &value) in self.places.iter().zip(&self.buffer) {
            values[place] = if columns[place].is_float() {
                columns::float_bits(columns::float(value))
            } else {
                value
            };
        }
        if self.awaits_counter {
            self.mark_unscheduled_events(columns, values);
        }
        for (place, column) in columns.iter().enumerate() {
            if let Some(weight) = column.weight {
                let product = match columns[weight].number(values[weight]) {
                    // A mean over nothing may be NaN, which would spoil the region that begins here.
                    0.0 => 0.0,
                    weight => column.number(values[place]) * weight,
                };
                values[place] = columns::float_bits(product);
            }
        }
    }

    fn mark_unscheduled_events(&mut self, columns: &[Column], values: &mut [i64]) {
        let mut places = self.places.iter();
        let _ = self.set.each_meaning(|_, coverage| {
            if let (Some(&place), Some(coverage)) = (places.next(), coverage)
                && coverage.never_scheduled
            {
                values[place] = columns::unscheduled(coverage.enabled_ns);
            }
        });
        self.learn_meanings(columns);
    }

    fn learn_meanings(&mut self, columns: &[Column]) {
        let mut places = self.places.iter();
        self.awaits_counter = false;
        // If this fails, so does the next read.
        let _ = self.set.each_meaning(|meaning, coverage| {
            self.awaits_counter |= coverage.is_some_and(|it| it.counted_ns == 0);
            if let Some(&place) = places.next().filter(|_| meaning != Meaning::Pending) {
                columns[place].meaning.get_or_init(|| meaning);
                self.observer.learnt(place, meaning, coverage.is_some());
            }
        });
        let is_integer = |column: &Column| column.meaning.get().is_some() && !column.is_float();
        self.plain = self.is_sound()
            && !self.awaits_counter
            && self.places.len() == columns.len()
            && columns.iter().all(is_integer);
    }

    #[cold]
    fn fail(&mut self, error: &Error) {
        static FAILED: Problem = Problem::new();
        FAILED.name(format_args!(
            "some regions have times but no counts: {error}"
        ));
        (self.failed, self.plain) = (true, false);
    }
}

/// A shortage must not decide what the process counts from then on, so the next begin chooses again.
fn postponed(shortage: Error) -> Error {
    static POSTPONED: Problem = Problem::new();
    if shortage.kind() != ErrorKind::OutOfMemory {
        POSTPONED.name(format_args!("a region is not recorded: {shortage}"));
    }
    shortage
}

pub(super) fn warn_of(event: &str, which_regions: &str, error: &Error) {
    let remedy = match error.kind() {
        ErrorKind::Conflict => " (PAPI_MULTIPLEX=1)",
        _ => "",
    };
    warn(&format!(
        "event {} is left out of the regions{which_regions}: {}{remedy}",
        Quoted(event.as_bytes()),
        console::cause(event, error)
    ));
}
