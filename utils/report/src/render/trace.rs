//! Chrome's trace JSON, which Perfetto opens. Times are given in nanoseconds, and written in microseconds.

use std::io::{self, Write};

use serde_json::{Value, json};

pub(crate) struct Trace<'a> {
    out: &'a mut dyn Write,
    /// The numbers of the last process and thread. Real ids would collide between hosts.
    process: usize,
    thread: usize,
    /// What is open on that thread, outermost first.
    open: Vec<usize>,
    is_empty: bool,
}

impl<'a> Trace<'a> {
    pub(crate) fn begin(out: &'a mut dyn Write, title: &str, notes: &[String]) -> io::Result<Self> {
        let about = json!({"title": title, "notes": notes});
        write!(out, r#"{{"otherData":{about},"traceEvents":["#)?;
        Ok(Self {
            out,
            process: 0,
            thread: 0,
            open: Vec::new(),
            is_empty: true,
        })
    }

    fn event(&mut self, phase: &str, time: f64, mut event: Value) -> io::Result<()> {
        event["ph"] = phase.into();
        event["ts"] = (time.round() / 1e3).into();
        event["pid"] = self.process.into();
        event["tid"] = self.thread.into();
        let separator = if self.is_empty { "" } else { "," };
        self.is_empty = false;
        write!(self.out, "{separator}\n{event}")
    }

    fn name(&mut self, what: &str, name: &str) -> io::Result<()> {
        self.event("M", 0.0, json!({"name": what, "args": {"name": name}}))
    }

    /// Begins a group of tracks.
    pub(crate) fn process(&mut self, name: &str) -> io::Result<()> {
        self.thread += 1;
        self.process = self.thread;
        self.name("process_name", name)
    }

    /// Begins a track of the last process. The last thread's stack must be empty.
    pub(crate) fn thread(&mut self, name: &str) -> io::Result<()> {
        self.thread += 1;
        self.name("thread_name", name)
    }

    /// From `time` on, the last thread has `stack`, outermost first. `describe` gives a frame's name and arguments.
    pub(crate) fn stack(
        &mut self,
        time: f64,
        stack: Vec<usize>,
        describe: impl Fn(usize) -> (String, Value),
    ) -> io::Result<()> {
        let pairs = self.open.iter().zip(&stack);
        let shared = pairs.take_while(|(old, new)| old == new).count();
        for _ in shared..self.open.len() {
            self.event("E", time, json!({}))?;
        }
        for &frame in &stack[shared..] {
            let (name, arguments) = describe(frame);
            self.event("B", time, json!({"name": name, "args": arguments}))?;
        }
        self.open = stack;
        Ok(())
    }

    /// From `time` on, a counter of the last process has `value`.
    pub(crate) fn counter(&mut self, time: f64, name: &str, value: f64) -> io::Result<()> {
        self.event("C", time, json!({"name": name, "args": {"value": value}}))
    }

    pub(crate) fn finish(self) -> io::Result<()> {
        writeln!(self.out, "\n]}}")
    }
}
