//! binutils' `c++filt`, for the one name in a thousand that cpp_demangle cannot read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// A profile with more such names is not a real one.
const MAX_CALLS: usize = 1000;
/// A short symbol can stand for gigabytes.
const PATIENCE: Duration = Duration::from_secs(2);

/// What each symbol has given, with parameters or without. `None` once the program has failed to answer.
type Answers = Option<HashMap<(String, bool), Option<String>>>;

thread_local!(static ANSWERS: RefCell<Answers> = RefCell::new(Some(HashMap::new())));

/// `None` if the program is missing, cannot read the symbol either, or makes more than `limit` bytes of it.
pub(super) fn demangle(symbol: &str, with_parameters: bool, limit: usize) -> Option<String> {
    ANSWERS.with_borrow_mut(|answers| {
        let (known, key) = (answers.as_mut()?, (symbol.into(), with_parameters));
        if !known.contains_key(&key) && known.len() < MAX_CALLS {
            let Some(name) = run(symbol, with_parameters, limit) else {
                *answers = None;
                return None;
            };
            let name = name.strip_suffix('\n').filter(|&name| name != symbol);
            known.insert(key.clone(), name.map(String::from));
        }
        known.get(&key)?.clone()
    })
}

fn run(symbol: &str, with_parameters: bool, limit: usize) -> Option<String> {
    let mut command = Command::new("c++filt");
    command
        .args((!with_parameters).then_some("--no-params"))
        .args(["--", symbol]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let (mut output, (done, answer)) = (child.stdout.take()?.take(limit as u64), mpsc::channel());
    let read = move || {
        let mut name = String::new();
        _ = output.read_to_string(&mut name).map(|_| done.send(name));
    };
    let name = thread::Builder::new()
        .spawn(read)
        .ok()
        .and_then(|_| answer.recv_timeout(PATIENCE).ok());
    _ = child.kill().and_then(|()| child.wait());
    name
}
