//! The software-defined events of one event set.

#![forbid(unsafe_code)]

use rpapi_engine::overflow::in_handler;
use rpapi_engine::{
    Caller, Control, Error, ErrorKind, Interrupts, Meaning, Resolved, Result, Sampling,
};

use crate::libsde::{Libsde, cannot_write, meaning_of};
use crate::reader::Reader;
use crate::watch::Watch;
use crate::{Event, exit};

/// The component's share of an event set.
pub(crate) struct SdeControl {
    libsde: &'static Libsde,
    members: Vec<Member>,
}

struct Member {
    reader: Reader,
    watch: Option<Watch>,
}

fn not_in_a_handler() -> Error {
    Error::new(
        ErrorKind::Busy,
        "PAPI's libsde locks, so an overflow handler can only read and stop the software-defined \
         events that overflow; use the libsde of rpapi",
    )
}

impl Member {
    fn start(&mut self) -> Result<i64> {
        let (raw, total) = match &mut self.reader {
            Reader::Cursor(reader) => {
                let (raw, total) = reader.start()?;
                (raw, Some(total))
            }
            Reader::Shared(_) if in_handler() => return Err(not_in_a_handler()),
            Reader::Shared(reader) => {
                reader.start();
                // Only overflow needs this value. An event that is not registered yet reads as -1.
                let raw = self.watch.as_ref().and_then(|_| reader.read().ok());
                (raw.filter(|&raw| raw != -1).unwrap_or(0), None)
            }
        };
        self.watch
            .as_mut()
            .map_or(Ok(()), |watch| watch.start(raw, total))?;
        Ok(raw)
    }

    /// The raw value, or `None` if the event's value is known to be a copy.
    #[inline]
    fn number(&mut self) -> Result<Option<i64>> {
        match &mut self.reader {
            Reader::Cursor(reader) => reader.number(),
            Reader::Shared(_) => self.shared_number().map(Some),
        }
    }

    #[inline(never)]
    fn shared_number(&self) -> Result<i64> {
        match &self.reader {
            Reader::Shared(reader) if !in_handler() => reader.read(),
            _ => self
                .watch
                .as_ref()
                .map(Watch::latest)
                .ok_or_else(not_in_a_handler),
        }
    }

    fn write(&mut self, value: i64) -> Result<()> {
        match &mut self.reader {
            Reader::Cursor(reader) => reader.write(value)?,
            Reader::Shared(_) if in_handler() => return Err(not_in_a_handler()),
            Reader::Shared(reader) => reader.write(value)?,
        }
        // The deadlines were worked out for a value that is no more.
        self.watch
            .as_mut()
            .map_or(Ok(()), |watch| watch.start(value, Some(value)))
    }

    fn stop(&mut self) {
        if let Some(watch) = &self.watch {
            watch.stop();
        }
        // A reader that is left marked as running only makes the resets of others slower.
        if let Reader::Shared(reader) = &mut self.reader
            && !in_handler()
        {
            reader.stop();
        }
    }
}

impl SdeControl {
    pub(crate) fn new(libsde: &'static Libsde) -> Self {
        Self {
            libsde,
            members: Vec::new(),
        }
    }

    fn add_member(&mut self, Event(name): &Event, sampling: Option<Sampling>) -> Result<()> {
        let code = self.libsde.code_of(name)?;
        let reader = Reader::open(self.libsde, name, code)?;
        let watch = sampling
            .map(|sampling| Watch::new(self.libsde, name, code, sampling))
            .transpose()?;
        self.members.push(Member { reader, watch });
        Ok(())
    }

    /// Copies are made after the numbers are read. So a series is never shorter than the `:CNT`
    /// that was read with it, and a number that fails leaves no copy behind.
    #[cold]
    fn read_copies(&mut self, values: &mut [i64]) -> Result<()> {
        for (member, value) in self.members.iter_mut().zip(values) {
            if let Reader::Cursor(reader) = &mut member.reader
                && reader.properties().value_type == rpapi_sde_abi::ValueType::Address
            {
                *value = reader.read()?;
            }
        }
        Ok(())
    }
}

impl Control for SdeControl {
    fn add(&mut self, event: &Resolved) -> Result<()> {
        self.add_member(event.get(), None)
    }

    fn add_sampled(&mut self, event: &Resolved, sampling: Sampling) -> Result<Interrupts> {
        self.add_member(event.get(), Some(sampling))
            .map(|()| Interrupts::Notifier)
    }

    fn meaning(&self, index: usize) -> Meaning {
        match &self.members[index].reader {
            Reader::Cursor(reader) => meaning_of(reader.properties()),
            Reader::Shared(_) => Meaning::Count,
        }
    }

    fn start(&mut self, values: &mut [i64]) -> Result<()> {
        let mut members = self.members.iter_mut().zip(values);
        let started =
            members.try_for_each(|(member, value)| member.start().map(|raw| *value = raw));
        started.inspect_err(|_| self.members.iter_mut().for_each(Member::stop))
    }

    #[inline]
    fn read(&mut self, values: &mut [i64], _: Caller) -> Result<()> {
        let mut has_copies = false;
        for (member, value) in self.members.iter_mut().zip(&mut *values) {
            match member.number()? {
                Some(number) => *value = number,
                None => has_copies = true,
            }
        }
        if has_copies {
            self.read_copies(values)
        } else {
            Ok(())
        }
    }

    /// An event that fails keeps its last value here, so that the others still overflow. The
    /// program's next read reports the failure.
    fn look(&mut self, values: &mut [i64], _: Caller) -> Result<()> {
        for (member, value) in self.members.iter_mut().zip(values) {
            let number = match &mut member.reader {
                // What a late signal would read may have been destroyed.
                Reader::Cursor(it)
                    if exit::has_begun() && !it.properties().reports_changes && in_handler() =>
                {
                    None
                }
                Reader::Cursor(reader) => reader.number().ok().flatten(),
                Reader::Shared(_) => member.watch.as_ref().map(Watch::reached),
            };
            *value = number.unwrap_or(*value);
        }
        Ok(())
    }

    fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        let read = self.read(values, caller);
        self.members.iter_mut().for_each(Member::stop);
        read
    }

    fn moves_baselines(&self) -> bool {
        self.members.iter().any(
            |member| !matches!(&member.reader, Reader::Cursor(it) if it.properties().subtractable),
        )
    }

    fn move_baselines(&mut self, baselines: &mut [i64]) {
        for (member, baseline) in self.members.iter_mut().zip(baselines) {
            match &mut member.reader {
                Reader::Cursor(reader) => reader.move_baseline(baseline),
                Reader::Shared(reader) if reader.is_running() && !in_handler() => {
                    *baseline = reader.reset()
                }
                Reader::Shared(_) => {}
            }
        }
    }

    fn write(&mut self, values: &[i64]) -> Result<()> {
        let refuses =
            |member: &Member| matches!(&member.reader, Reader::Cursor(it) if !it.is_writable());
        if self.members.iter().any(refuses) {
            return Err(cannot_write());
        }
        let mut members = self.members.iter_mut().zip(values);
        members.try_for_each(|(member, &value)| member.write(value))
    }

    /// The poller must not keep alive a process whose own threads have all ended.
    fn end_sampling(&mut self) {
        self.members
            .iter_mut()
            .for_each(|member| member.watch = None);
    }

    fn discard_in_child(self: Box<Self>) {
        for Member { reader, watch } in self.members {
            watch.into_iter().for_each(Watch::discard_in_child);
            if let Reader::Shared(reader) = reader {
                // What it shares may be locked by a thread that did not come along.
                std::mem::forget(reader);
            }
        }
    }
}
