//! Samples of other processes, with their registers and the top of their stacks, for a profiler outside them.
//!
//! The events are inherited by new threads and children, and the kernel allows that only with a ring for each CPU.

use std::io;
use std::time::Duration;

use rpapi_engine::{Domain, Error, Result};
use rpapi_os::{Errno, HasErrno, descriptors, file};

use crate::names::{self, PmuKind};
use crate::refusal::explain;
use crate::sys::{Descriptor, Ring, Target, abi};

/// Frames beyond so many bytes of stack are not seen.
const STACK_BYTES: u32 = 32 << 10;
/// The sizes of a ring that are tried, since locked memory is limited.
const RING_BYTES: [usize; 4] = [1 << 20, 512 << 10, 256 << 10, 128 << 10];

/// One event, on the threads that it has been [attached](Self::attach) to.
pub struct Stream {
    /// Each CPU, and what to open on it.
    places: Vec<(i32, abi::perf_event_attr)>,
    /// One for each of those.
    rings: Vec<Ring>,
    events: Vec<Descriptor>,
    sees_kernel: bool,
}

/// Something that has happened in a thread.
pub struct Record {
    /// By the monotonic clock.
    pub time: i64,
    /// The ids of the process and of the thread.
    pub ids: [u32; 2],
    /// What it was.
    pub news: News,
}

/// See [`Record`].
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum News {
    /// A period has ended on a CPU. `kernel` has the addresses of the kernel's call path, innermost first, and
    /// `stack` the words from the stack pointer up.
    Sample {
        cpu: u16,
        kernel: Vec<u64>,
        registers: Vec<u64>,
        stack: Vec<u64>,
    },
    /// Code has been mapped from an offset of a file.
    Code {
        start: u64,
        length: u64,
        offset: u64,
        path: Vec<u8>,
    },
    /// The thread has a new name, perhaps through an `exec`.
    Name { name: Vec<u8>, is_exec: bool },
    /// It was made by the thread with these ids.
    Birth([u32; 2]),
    /// It has ended.
    End,
    /// So many records found no room.
    Loss(u64),
}

impl Stream {
    /// For the native event `name`. It includes the kernel if its name does not choose and the user may.
    /// `registers` is the kernel's mask of those to give.
    pub fn new(name: &str, period: u64, registers: u64) -> Result<Self> {
        let event = names::resolve(name)?;
        let attributes_of = |part: &names::Part, domain| {
            let mut attributes = part.encoding.attributes(event.qualifiers.domain(domain));
            event.qualifiers.apply(&mut attributes);
            event.qualifiers.sample(&mut attributes, period);
            ask_for_records(&mut attributes, registers);
            attributes
        };
        let online = file::text("/sys/devices/system/cpu/online")?.unwrap_or_default();
        let online = rpapi_machine::parse_cpu_list(&online).unwrap_or_else(|| vec![0]);
        let first = attributes_of(&event.parts()?[0], Domain::USER | Domain::KERNEL);
        let may_see_kernel = crate::sys::refusal_of(&first, Target::CALLER)?.is_none();
        let domain = if may_see_kernel {
            Domain::USER | Domain::KERNEL
        } else {
            Domain::USER
        };
        let mut places = Vec::new();
        for part in event.parts()? {
            let has =
                |cpu: &i32| !matches!(part.pmu, PmuKind::CoreType(it) if !it.cpus.contains(cpu));
            let cpus = online.iter().map(|&cpu| cpu as i32).filter(has);
            places.extend(cpus.map(|cpu| (cpu, attributes_of(part, domain))));
        }
        Ok(Self {
            sees_kernel: places.iter().any(|(_, it)| it.exclude_kernel() == 0),
            places,
            rings: Vec::new(),
            events: Vec::new(),
        })
    }

    /// Whether samples come from the kernel too.
    pub fn sees_kernel(&self) -> bool {
        self.sees_kernel
    }

    /// Samples a thread and those that it makes, from now or else from its next `exec`. One that has ended is no error.
    pub fn attach(&mut self, thread: i32, at_exec: bool) -> Result<()> {
        let mut events = Vec::new();
        for &(cpu, mut attributes) in &self.places {
            attributes.set_disabled(at_exec.into());
            attributes.set_enable_on_exec(at_exec.into());
            let target = Target { thread, cpu };
            match Descriptor::open(&attributes, target, None) {
                Err(cause) if cause.errno() == Some(Errno::ESRCH) => return Ok(()),
                opened => {
                    events.push(opened.map_err(|cause| explain(&cause, &attributes, target))?)
                }
            }
        }
        let failure = |cause| {
            Error::system(
                "cannot map the kernel's sample buffer; raise ulimit -l",
                &cause,
            )
        };
        if self.rings.is_empty() {
            let map = |bytes| {
                events
                    .iter()
                    .map(|it| it.ring(bytes))
                    .collect::<io::Result<_>>()
            };
            let [largest, smaller @ ..] = RING_BYTES;
            let rings = smaller
                .into_iter()
                .fold(map(largest), |rings, bytes| rings.or_else(|_| map(bytes)));
            self.rings = rings.map_err(failure)?;
        } else {
            let mut pairs = events.iter().zip(&self.events);
            pairs
                .try_for_each(|(event, owner)| event.share_ring_of(owner))
                .map_err(failure)?;
        }
        self.events.extend(events);
        Ok(())
    }

    /// Returns when one of `streams` has a new sample, or after about so long.
    pub fn wait_for_any<'a>(streams: impl Iterator<Item = &'a Self>, patience: Duration) {
        let owners = streams.flat_map(|stream| &stream.events[..stream.rings.len()]);
        // The events of a thread that has ended are always ready.
        if !descriptors::wait_for_input(owners.map(Descriptor::number), patience) {
            std::thread::sleep(patience.min(Duration::from_millis(1)));
        }
    }

    /// Gives what has come since the last call, in no order. Returns how full the fullest ring was, from 0 to 1.
    pub fn drain(&mut self, mut take: impl FnMut(Record)) -> f64 {
        let mut fullest = 0.0_f64;
        for ring in &mut self.rings {
            let (words, share) = ring.take();
            fullest = fullest.max(share);
            let mut rest = &words[..];
            while let Some(record) = rest
                .first()
                .and_then(|&head| rest.split_off(..(head >> 51).max(1) as usize))
            {
                parse(record).into_iter().for_each(&mut take);
            }
        }
        fullest
    }
}

fn ask_for_records(attributes: &mut abi::perf_event_attr, registers: u64) {
    use abi::*;
    let always = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attributes.sample_type =
        (always | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER).into();
    (attributes.sample_regs_user, attributes.sample_stack_user) = (registers, STACK_BYTES);
    attributes.clockid = rpapi_os::clock::ClockId::CLOCK_MONOTONIC.as_raw();
    attributes.set_use_clockid(1);
    attributes.set_exclude_callchain_user(1);
    attributes.set_exclude_callchain_kernel(attributes.exclude_kernel());
    attributes.set_sample_id_all(1);
    attributes.wakeup_events = 1;
    attributes.set_inherit(1);
    attributes.set_mmap(1);
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
    attributes.set_task(1);
}

fn parse(record: &[u64]) -> Option<Record> {
    let halves = |word: u64| [word as u32, (word >> 32) as u32];
    let text = |words: &[u64]| {
        words
            .iter()
            .flat_map(|it| it.to_le_bytes())
            .take_while(|&it| it != 0)
            .collect()
    };
    let (&head, body) = record.split_first()?;
    if head as u32 == abi::PERF_RECORD_SAMPLE {
        let ([ids, time, cpu, depth], mut rest) = body.split_first_chunk().map(|(a, b)| (*a, b))?;
        let kernel = rest.split_off(..depth as usize)?.iter().copied();
        let kernel = kernel
            .filter(|&address| address < abi::PERF_CONTEXT_MAX)
            .collect();
        // A thread that is ending has neither registers nor a stack. Else the stack's size follows the registers.
        let stack_words = STACK_BYTES as usize / 8;
        let (registers, stack) = match rest {
            [kind, all @ .., used] if *kind == u64::from(abi::PERF_SAMPLE_REGS_ABI_64) => {
                let (registers, stack) = all.split_at(all.len().checked_sub(1 + stack_words)?);
                (registers.into(), stack.get(1..=*used as usize / 8)?.into())
            }
            _ => Default::default(),
        };
        let (ids, time, cpu) = (halves(ids), time as i64, cpu as u16);
        let news = News::Sample {
            cpu,
            kernel,
            registers,
            stack,
        };
        return Some(Record { time, ids, news });
    }
    let (body, &[ids, time, _]) = body.split_last_chunk()?;
    let (ids, news) = match (head as u32, body) {
        (abi::PERF_RECORD_MMAP, &[ids, start, length, offset, ref path @ ..]) => {
            let path = text(path);
            (
                halves(ids),
                News::Code {
                    start,
                    length,
                    offset,
                    path,
                },
            )
        }
        (abi::PERF_RECORD_COMM, &[ids, ref name @ ..]) => {
            let (name, is_exec) = (
                text(name),
                (head >> 32) as u32 & abi::PERF_RECORD_MISC_COMM_EXEC != 0,
            );
            (halves(ids), News::Name { name, is_exec })
        }
        (kind @ (abi::PERF_RECORD_FORK | abi::PERF_RECORD_EXIT), &[processes, threads, _]) => {
            let ([process, parent], [thread, maker]) = (halves(processes), halves(threads));
            let is_birth = kind == abi::PERF_RECORD_FORK;
            (
                [process, thread],
                if is_birth {
                    News::Birth([parent, maker])
                } else {
                    News::End
                },
            )
        }
        (abi::PERF_RECORD_LOST, &[_, count]) => (halves(ids), News::Loss(count)),
        _ => return None,
    };
    Some(Record {
        time: time as i64,
        ids,
        news,
    })
}
