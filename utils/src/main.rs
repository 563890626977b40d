//! The one program behind `papi_avail` and its siblings. It is the utility whose name it runs under.

#![forbid(unsafe_code)]

use std::env;
use std::io::{self, BufWriter};
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut out = BufWriter::new(io::stdout().lock());
    rpapi_utils::run(env::args_os(), &mut out).into()
}
