//! The `papi` command. Under the name of `papi_avail` or a sibling, it is that utility.

#![forbid(unsafe_code)]

use std::env;
use std::io::{self, BufWriter};
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut out = BufWriter::new(io::stdout().lock());
    rpapi_utils::run(env::args_os(), &mut out).into()
}
