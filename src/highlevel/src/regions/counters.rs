//! The event set of one thread's regions. Whatever goes wrong with it, the clocks still run.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use rpapi_os::stderr::warn;

use super::columns::{self, Column, MISSING};
use super::console::{self, Problem, Quoted};
use super::event_list::{self, Mode, Request};
use super::options::Options;
use crate::{Error, ErrorKind, EventCode, EventSet, Meaning, Result, SetHandle, rates, sharing};

/// What is counted, as far as the machine can, if the user names no event that works.
const DEFAULT_EVENTS: [&str; 3] = ["perf::TASK-CLOCK", "PAPI_TOT_INS", "PAPI_TOT_CYC"];

/// A clone reads the same counters, from any thread.
#[derive(Clone)]
pub(super) struct Counters {
    set: SetHandle,
    owner: Arc<EventSet>,
    /// The column of each event of the set.
    places: Vec<usize>,
    /// Room for a reading of the set, where it needs more work than a copy.
    buffer: Vec<i64>,
    /// Whether the set has started and has every column, and all are known to be integers.
    plain: bool,
    /// Whether some multiplexed event has had no turn since the start.
    awaits_turn: bool,
    running: bool,
    /// Whether a read has failed since the last start.
    failed: bool,
}

impl Counters {
    fn empty(options: &Options) -> Result<Self> {
        let set = EventSet::new()?;
        if options.multiplex
            && let Err(error) = set.configure(|settings| settings.multiplex = true)
        {
            static REFUSED: Problem = Problem::new();
            REFUSED.name(format_args!("regions cannot be multiplexed: {error}"));
        }
        if options.domain.is_some() {
            set.configure(|settings| settings.domain = options.domain)?;
        }
        Ok(Self {
            set: *set,
            owner: Arc::new(set),
            places: Vec::new(),
            buffer: Vec::new(),
            plain: false,
            awaits_turn: false,
            running: false,
            failed: false,
        })
    }

    /// Finds out which events the process will count, and opens them for its first thread.
    pub(super) fn choose(options: &Options) -> Result<(Self, Vec<Column>)> {
        let (mut counters, mut columns) = (Self::empty(options)?, Vec::new());
        let mut requests =
            event_list::parse(&options.events, |name| EventCode::named(name).is_ok());
        let mut seen = rustc_hash::FxHashSet::default();
        requests.retain(|request| seen.insert((request.name, request.mode)));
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
        let component = code.component()?.identity().name;
        self.add(code, columns.len())?;
        columns.push(Column {
            // PAPI's script knows the presets by their spelling.
            name: code
                .preset()
                .map_or(request.name, |preset| preset.name)
                .into(),
            code: Some(code),
            component,
            mode: request.mode,
            meaning: OnceLock::new(),
            weight: None,
            warned: false.into(),
            process: None,
        });
        self.add_weight(columns)
    }

    /// Adds what is needed to work out the last column over a region, if it is a mean.
    fn add_weight(&mut self, columns: &mut Vec<Column>) -> Result<()> {
        let last = columns.len() - 1;
        let is_level = self.set.meanings()?.last() == Some(&Meaning::FloatLevel);
        if !is_level || columns[last].mode == Some(Mode::Instant) {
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
    pub(super) fn open(options: &Options, columns: &[Column]) -> Result<Self> {
        let (counters, refusals) = Self::try_to_open(options, columns)?;
        Self::tell_of(&refusals, columns);
        Ok(counters)
    }

    /// Also gives the column of each event that could not be opened, and the reason.
    pub(super) fn try_to_open(
        options: &Options,
        columns: &[Column],
    ) -> Result<(Self, Vec<(usize, Error)>)> {
        let mut counters = Self::empty(options)?;
        // A program under `papi stat` has not planned for our descriptors.
        let is_under_stat = columns.iter().any(|column| column.process.is_some());
        let may_open = match is_under_stat && rpapi_os::descriptors::are_scarce(columns.len()) {
            true => Err(Error::new(
                ErrorKind::TooMany,
                "the counters of more threads would take descriptors that the program may need; raise ulimit -n",
            )),
            false => Ok(()),
        };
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

    pub(super) fn tell_of(refusals: &[(usize, Error)], columns: &[Column]) {
        for (place, error) in refusals {
            let column = &columns[*place];
            match column.process {
                _ if column.warned.swap(true, Relaxed) => {}
                Some(process) => process.report_failure(*place, error),
                None => warn_of(&column.name, " of some threads", error),
            }
        }
    }

    fn add(&mut self, code: EventCode, place: usize) -> Result<()> {
        sharing::with_counters_from(rates::stop, || self.set.add_event(code))?;
        self.places.push(place);
        self.buffer.push(0);
        Ok(())
    }

    /// Whether [`start`](Self::start) has nothing to do.
    #[inline]
    pub(super) fn is_sound(&self) -> bool {
        self.running & !self.failed
    }

    /// Starts counting from zero, unless a clone is in use. No region may be open.
    #[cold]
    pub(super) fn start(&mut self, columns: &[Column]) {
        if Arc::strong_count(&self.owner) > 1 {
            return;
        }
        self.stop();
        (self.running, self.failed) = (true, false);
        if self.places.is_empty() {
            return;
        }
        let start = || sharing::start_and_check(&self.owner, &mut self.buffer);
        if let Err(error) = sharing::with_counters_from(rates::stop, start) {
            self.running = false;
            self.fail(&error);
        }
        self.learn_meanings(columns);
    }

    /// Does nothing while a clone is in use.
    pub(super) fn stop(&mut self) {
        let is_free = Arc::strong_count(&self.owner) == 1;
        if is_free && std::mem::take(&mut self.running) && !self.places.is_empty() {
            // The set stops even if this fails, and every value that matters has been read.
            let _ = self.set.stop();
        }
    }

    /// Gives one value for each column.
    #[inline(always)]
    pub(super) fn read(&mut self, columns: &[Column], values: &mut [i64]) {
        if !self.plain {
            self.read_and_arrange(columns, values);
        } else if let Err(error) = self.set.read(&mut *values) {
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
        if self.awaits_turn {
            self.mark_events_without_turn(columns, values);
        }
        for (place, column) in columns.iter().enumerate() {
            if let Some(weight) = column.weight {
                let product = column.number(values[place]) * columns[weight].number(values[weight]);
                values[place] = columns::float_bits(product);
            }
        }
    }

    fn mark_events_without_turn(&mut self, columns: &[Column], values: &mut [i64]) {
        let mut places = self.places.iter();
        let _ = self.set.each_meaning(|_, coverage| {
            if let (Some(&place), Some(coverage)) = (places.next(), coverage)
                && coverage.never_scheduled
            {
                values[place] = columns::no_turn(coverage.enabled_ns);
            }
        });
        self.learn_meanings(columns);
    }

    fn learn_meanings(&mut self, columns: &[Column]) {
        let mut places = self.places.iter();
        self.awaits_turn = false;
        // If this fails, so does the next read.
        let _ = self.set.each_meaning(|meaning, coverage| {
            self.awaits_turn |= coverage.is_some_and(|it| it.counted_ns == 0);
            if let Some(&place) = places.next().filter(|_| meaning != Meaning::Pending) {
                columns[place].meaning.get_or_init(|| meaning);
                if let Some(process) = columns[place].process {
                    process.describe(place, meaning, coverage.is_some());
                }
            }
        });
        let is_integer = |column: &Column| column.meaning.get().is_some() && !column.is_float();
        self.plain = self.running
            && !self.awaits_turn
            && self.places.len() == columns.len()
            && columns.iter().all(is_integer);
    }

    #[cold]
    fn fail(&mut self, error: &Error) {
        static FAILED: Problem = Problem::new();
        FAILED.name(format_args!(
            "some regions have times but no counts: {error}"
        ));
        self.failed = true;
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

fn warn_of(event: &str, which_regions: &str, error: &Error) {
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
