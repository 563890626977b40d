//! LIKWID's marker API. `markers/likwid.c` has its symbols for C and Fortran.

use std::ffi::{OsStr, c_char, c_double, c_int};
use std::os::unix::ffi::OsStrExt;
use std::{fs, ptr, slice};

use rpapi_highlevel::regions::columns::{self, FIRST_EVENT, TIME};
use rpapi_highlevel::regions::record::Record;
use rpapi_highlevel::regions::recorder::{Recorder, Tag};

use crate::cuda::traced;
use crate::thread::with_recorder;
use crate::{likwid_file, names};

/// `enum operation` of `markers/load.h`.
#[repr(C)]
#[expect(dead_code, reason = "only C makes these")]
pub(crate) enum Operation {
    /// Only opens the thread's counters.
    Register,
    Start,
    Stop,
    /// Forgets the finished calls of a name, on every path.
    Reset,
}

/// Returns whether it succeeded.
///
/// # Safety
/// `name` points to `length` bytes.
pub(crate) unsafe extern "C" fn mark(operation: Operation, name: *const u8, length: usize) -> bool {
    // SAFETY: the caller's promise.
    let name = unsafe { slice::from_raw_parts(name, length) };
    let done = with_recorder(|recorder| match operation {
        Operation::Register => Ok(true),
        Operation::Start => recorder.begin(Tag::NAMED, name).map(|()| true),
        Operation::Stop => Ok(recorder.end(Tag::NAMED, name)),
        Operation::Reset => {
            records(recorder, name).for_each(Record::reset);
            Ok(true)
        }
    });
    done == Some(true)
}

const EIO: c_int = 5;
const EFAULT: c_int = 14;

/// How many values [`results`] has.
pub(crate) extern "C" fn events() -> c_int {
    with_recorder(|recorder| Ok(recorder.sampler().events().len() as c_int)).unwrap_or(0)
}

/// The name of one of them, or null.
pub(crate) extern "C" fn event_name(event: c_int) -> *const c_char {
    let name = with_recorder(|recorder| {
        let column = recorder.sampler().events().get(event as usize);
        Ok(column.map(|column| column.name.clone()))
    });
    (name.flatten()).map_or(ptr::null(), |name| {
        names::register(name.as_bytes()).as_ptr()
    })
}

/// Saves the finished calls of all threads. Gives 0 or a negative `errno`.
///
/// # Safety
/// `path` points to `length` bytes.
pub(crate) unsafe extern "C" fn write(path: *const u8, length: usize) -> c_int {
    // SAFETY: the caller's promise.
    let path = OsStr::from_bytes(unsafe { slice::from_raw_parts(path, length) });
    let written = with_recorder(|recorder| {
        traced::catch_up();
        Ok(fs::write(
            path,
            likwid_file::text(recorder.sampler().events()),
        ))
    });
    match written {
        Some(Ok(())) => 0,
        Some(Err(error)) => -error.raw_os_error().unwrap_or(EIO),
        None => -EFAULT,
    }
}

fn records(recorder: &mut Recorder, name: &[u8]) -> impl Iterator<Item = Record<'static>> {
    recorder.parts().0.records_named(name)
}

/// Gives what the thread has measured under a name, on every path. `room` is the length of `events`
/// as it comes in, and the number of values as it goes out.
///
/// # Safety
/// `name` points to `length` bytes, and `events` to `room` elements.
pub(crate) unsafe extern "C" fn results(
    name: *const u8,
    length: usize,
    room: &mut c_int,
    events: *mut c_double,
    seconds: &mut c_double,
    calls: &mut c_int,
) {
    // SAFETY: the caller's promise.
    let name = unsafe { slice::from_raw_parts(name, length) };
    let given = std::mem::take(room) as usize;
    with_recorder(|recorder| {
        traced::catch_up();
        let columns = recorder.sampler().events();
        let (mut count, mut sum) = (0, vec![0; FIRST_EVENT + columns.len()]);
        let (mut sample, merge) = (sum.clone(), columns::merger(columns));
        for record in records(recorder, name) {
            let more = record.load(&mut sample).finished;
            if more > 0 && count == 0 {
                sum.copy_from_slice(&sample);
            } else if more > 0 {
                for (index, (sum, &value)) in sum.iter_mut().zip(&sample).enumerate() {
                    *sum = merge(index, *sum, value);
                }
            }
            count += more;
        }
        let values = columns.iter().zip(&sum[FIRST_EVENT..]);
        for (index, (column, &bits)) in values.take(given).enumerate() {
            // SAFETY: the caller's promise.
            unsafe { events.add(index).write(column.number(bits)) };
        }
        *room = given.min(columns.len()) as c_int;
        *seconds = sum[TIME] as f64 / 1e9;
        *calls = count.try_into().unwrap_or(c_int::MAX);
        Ok(())
    });
}
