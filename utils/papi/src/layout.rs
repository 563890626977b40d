//! The forms that several utilities share: parts of PAPI's text layout, and JSON.

use std::io::{self, Write};

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::catalog::{Machine, Preset};
use crate::escape::line;

/// The width of most rules and tables.
pub(crate) const WIDTH: usize = 80;

/// Raised when a field is removed or changes its meaning, not when one is added.
const JSON_VERSION: u32 = 1;

/// The `--json` output. `docs/utilities.md` describes it, and `tests/samples` pins it.
pub(crate) fn json(
    out: &mut dyn Write,
    machine: &Machine,
    key: &str,
    list: &[impl Serialize],
) -> io::Result<()> {
    let mut writer = serde_json::Serializer::pretty(&mut *out);
    let mut document = writer.serialize_map(None)?;
    document.serialize_entry("version", &JSON_VERSION)?;
    document.serialize_entry("machine", machine)?;
    document.serialize_entry(key, list)?;
    document.end()?;
    writeln!(out)
}

pub(crate) fn rule(out: &mut dyn Write, stroke: &str, width: usize) -> io::Result<()> {
    writeln!(out, "{}", stroke.repeat(width))
}

/// The title of a listing, and the description of the machine.
pub(crate) fn heading(out: &mut dyn Write, title: &str, machine: &Machine) -> io::Result<()> {
    let yes_or_no = |answer| if answer { "yes" } else { "no" };
    let coded = |name, code: i64| format!("{name} ({code}, {code:#x})");
    let [decimal, hexadecimal] = cpuid(machine.family, machine.model, machine.stepping);
    writeln!(out, "{title}")?;
    rule(out, "-", WIDTH)?;
    let mut row = |label: &str, value: &dyn ToString| {
        writeln!(out, "{label:<25}: {}", line(&value.to_string()))
    };
    row("PAPI version", &machine.papi_version)?;
    row("Operating system", &machine.operating_system)?;
    let vendor = coded(machine.vendor, machine.vendor_code.into());
    row("Vendor string and code", &vendor)?;
    let model = coded(machine.model_name, machine.model.into());
    row("Model string and code", &model)?;
    row("CPU revision", &revision(machine))?;
    row("CPUID", &format!("{decimal}, {hexadecimal}"))?;
    row("CPU Max MHz", &machine.max_mhz)?;
    row("CPU Min MHz", &machine.min_mhz)?;
    row("Total cores", &machine.cpus)?;
    row("SMT threads per core", &machine.threads_per_core)?;
    row("Cores per socket", &machine.cores_per_socket)?;
    row("Sockets", &machine.sockets)?;
    row("Cores per NUMA region", &machine.cpus_per_numa_node)?;
    row("NUMA regions", &machine.numa_nodes)?;
    row("Running in a VM", &yes_or_no(machine.hypervisor.is_some()))?;
    if let Some(hypervisor) = machine.hypervisor {
        row("VM Vendor", &hypervisor)?;
    }
    row("Number Hardware Counters", &machine.hardware_counters)?;
    row("Max Multiplex Counters", &machine.multiplexed_counters)?;
    let fast = yes_or_no(machine.user_space_reads);
    row("Fast counter read (rdpmc)", &fast)?;
    rule(out, "-", WIDTH)?;
    writeln!(out)
}

/// A CPU's numbers, labelled and in decimal, and then in hexadecimal.
pub(crate) fn cpuid(family: u32, model: u32, stepping: u32) -> [String; 2] {
    [
        format!("Family/Model/Stepping {family}/{model}/{stepping}"),
        format!("{family:#04x}/{model:#04x}/{stepping:#04x}"),
    ]
}

/// PAPI keeps the CPU's revision as a float.
pub(crate) fn revision(machine: &Machine) -> String {
    format!("{:.6}", f64::from(machine.revision))
}

/// A table with a line for each preset.
pub(crate) fn preset_table(
    out: &mut dyn Write,
    presets: &[Preset],
    with_availability: bool,
) -> io::Result<()> {
    let yes_or_no = |answer| if answer { "Yes" } else { "No" };
    let availability = |text| {
        if with_availability {
            format!("{text:<6}")
        } else {
            String::new()
        }
    };
    writeln!(
        out,
        "    Name        Code    {}Deriv Description (Note)",
        availability("Avail")
    )?;
    for preset in presets {
        write!(
            out,
            "{:<12} {:#x}  {}{:<5}{}",
            preset.name,
            preset.code.raw(),
            availability(yes_or_no(preset.available)),
            yes_or_no(preset.is_derived()),
            line(&preset.description)
        )?;
        if !preset.note.is_empty() {
            write!(out, " ({})", line(preset.note))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// What `-e NAME` prints for a name that cannot be looked up.
pub(crate) fn not_found(
    out: &mut dyn Write,
    name: &str,
    cause: &rpapi_highlevel::Error,
) -> io::Result<()> {
    let name = line(name);
    writeln!(
        out,
        "Sorry, an event by the name '{name}' could not be found."
    )?;
    because(out, &cause.to_string())?;
    writeln!(out)
}

/// The line that gives the cause of a failure, and its remedy.
pub(crate) fn because(out: &mut dyn Write, reason: &str) -> io::Result<()> {
    writeln!(out, "because: {}", line(reason))
}

/// What `-e NAME` adds for an event that cannot be opened. `kind` is `PRESET` or `NATIVE`.
pub(crate) fn unavailable(
    out: &mut dyn Write,
    kind: &str,
    name: &str,
    reason: &str,
) -> io::Result<()> {
    let name = line(name);
    writeln!(
        out,
        "\n{kind} event {name} is NOT available on this architecture!"
    )?;
    because(out, reason)?;
    writeln!(out)
}

pub(crate) fn total(out: &mut dyn Write, events: usize) -> io::Result<()> {
    writeln!(out, "Total events reported: {events}")
}
