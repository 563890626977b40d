//! The utilities. Each is the structure of its flags, whose comments are its help.

mod avail;
mod clockres;
mod command_line;
mod component_avail;
mod cost;
mod decode;
mod error_codes;
mod event_chooser;
mod hardware_avail;
mod mem_info;
mod multiplex_cost;
mod native_avail;
mod version;
mod xml_event_info;

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap::Parser;

/// An exit status.
pub(crate) type Status = u8;
pub(crate) const SUCCESS: Status = 0;
pub(crate) const FAILURE: Status = 1;

pub(crate) const UTILITIES: &[Utility] = &[
    Utility::of::<avail::Avail>(),
    Utility::of::<clockres::Clockres>(),
    Utility::of::<command_line::CommandLine>(),
    Utility::of::<component_avail::ComponentAvail>(),
    Utility::of::<cost::Cost>(),
    Utility::of::<decode::Decode>(),
    Utility::of::<error_codes::ErrorCodes>(),
    Utility::of::<event_chooser::EventChooser>(),
    Utility::of::<hardware_avail::HardwareAvail>(),
    Utility::of::<mem_info::MemInfo>(),
    Utility::of::<multiplex_cost::MultiplexCost>(),
    Utility::of::<native_avail::NativeAvail>(),
    Utility::of::<version::Version>(),
    Utility::of::<xml_event_info::XmlEventInfo>(),
];

trait Tool: Parser {
    const NAME: &str;
    /// How PAPI's utility of this name ends after `-h`.
    const STATUS_AFTER_HELP: Status;

    fn run(self, out: &mut dyn Write) -> Result<Status>;
}

pub(crate) struct Utility {
    pub(crate) name: &'static str,
    /// Takes the arguments that follow the name.
    pub(crate) run: fn(&[OsString], &mut dyn Write) -> Result<Status>,
}

impl Utility {
    const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            run: parse_and_run::<T>,
        }
    }
}

fn parse_and_run<T: Tool>(arguments: &[OsString], out: &mut dyn Write) -> Result<Status> {
    let command = T::command().name(T::NAME).no_binary_name(true);
    // PAPI spells this one long flag with a single dash.
    let arguments = arguments.iter().map(|argument| {
        if argument == "-sde" {
            "--sde".into()
        } else {
            argument.clone()
        }
    });
    let parsed = command
        .args_override_self(true)
        .try_get_matches_from(arguments)
        .and_then(|matches| T::from_arg_matches(&matches));
    match parsed {
        Ok(tool) => {
            rpapi_highlevel::initialize()?;
            tool.run(out)
        }
        Err(mistake) if mistake.use_stderr() => {
            crate::remark(mistake.to_string().trim_end());
            Ok(FAILURE)
        }
        Err(help) => {
            write!(out, "{help}")?;
            Ok(T::STATUS_AFTER_HELP)
        }
    }
}
