//! The utilities. The comments of each, and of its flags, are its help.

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
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

/// An exit status.
pub(crate) type Status = u8;
pub(crate) const SUCCESS: Status = 0;
pub(crate) const FAILURE: Status = 1;

/// PAPI's utilities of these names succeed after `-h`, and the others fail.
const SUCCEED_AFTER_HELP: [&str; 6] = [
    "papi_clockres",
    "papi_error_codes",
    "papi_mem_info",
    "papi_multiplex_cost",
    "papi_version",
    "papi_xml_event_info",
];

#[derive(Parser)]
#[command(multicall = true, args_override_self = true, rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "they are the programs' names")]
pub(crate) enum Utility {
    PapiAvail(avail::Avail),
    /// Measures the latency and the resolution of each of the library's clocks, in its own unit.
    PapiClockres,
    PapiCommandLine(command_line::CommandLine),
    PapiComponentAvail(component_avail::ComponentAvail),
    PapiCost(cost::Cost),
    PapiDecode(decode::Decode),
    /// Lists the error codes of the C interface, with their texts.
    PapiErrorCodes,
    PapiEventChooser(event_chooser::EventChooser),
    /// Describes the machine's devices.
    PapiHardwareAvail,
    /// Describes the CPU's TLBs and caches.
    PapiMemInfo,
    PapiMultiplexCost(multiplex_cost::MultiplexCost),
    PapiNativeAvail(native_avail::NativeAvail),
    /// Prints the version of PAPI that the library stands in for.
    PapiVersion,
    PapiXmlEventInfo(xml_event_info::XmlEventInfo),
}

impl Utility {
    fn run(self, matches: &ArgMatches, out: &mut dyn Write) -> Result<Status> {
        rpapi_highlevel::initialize()?;
        match self {
            Self::PapiAvail(flags) => flags.run(matches, out)?,
            Self::PapiClockres => clockres::run(out)?,
            Self::PapiCommandLine(flags) => flags.run(out)?,
            Self::PapiComponentAvail(flags) => flags.run(out)?,
            Self::PapiCost(flags) => flags.run(out)?,
            Self::PapiDecode(flags) => flags.run(out)?,
            Self::PapiErrorCodes => error_codes::run(out)?,
            Self::PapiEventChooser(flags) => flags.run(out)?,
            Self::PapiHardwareAvail => hardware_avail::run(out)?,
            Self::PapiMemInfo => mem_info::run(out)?,
            Self::PapiMultiplexCost(flags) => flags.run(out)?,
            Self::PapiNativeAvail(flags) => return flags.run(out),
            Self::PapiVersion => version::run(out)?,
            Self::PapiXmlEventInfo(flags) => flags.run(out)?,
        }
        Ok(SUCCESS)
    }
}

/// Runs the utility `name` with the arguments that follow its name.
pub(crate) fn run(name: &str, arguments: &[OsString], out: &mut dyn Write) -> Result<Status> {
    // PAPI spells this one long flag with a single dash.
    let arguments = arguments.iter().map(|argument| match argument.to_str() {
        Some("-sde") => "--sde".into(),
        _ => argument.clone(),
    });
    match Utility::command().try_get_matches_from([name.into()].into_iter().chain(arguments)) {
        Ok(matches) => {
            let own = matches.subcommand_matches(name).unwrap_or(&matches);
            Utility::from_arg_matches(&matches)?.run(own, out)
        }
        Err(mistake) if mistake.use_stderr() => {
            crate::remark(mistake.to_string().trim_end());
            Ok(FAILURE)
        }
        Err(help) => {
            write!(out, "{help}")?;
            Ok(Status::from(!SUCCEED_AFTER_HELP.contains(&name)))
        }
    }
}
