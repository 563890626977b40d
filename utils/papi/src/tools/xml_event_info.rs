//! `papi_xml_event_info`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use rpapi_highlevel::ComponentId;

use crate::catalog::{Companions, Machine, Native, Preset, try_listing};
use crate::escape::xml;
use crate::layout;

/// Prints the machine, and the events that it can count, as XML.
#[derive(Args)]
pub(crate) struct XmlEventInfo {
    /// Print the presets only
    #[arg(short)]
    presets: bool,
    /// Print the native events only
    #[arg(short)]
    natives: bool,
    /// Print only the component with this index
    #[arg(short, value_name = "INDEX")]
    component: Option<usize>,
    /// Print only the events that can be counted in one set with these
    #[arg(value_name = "EVENTNAME")]
    events: Vec<String>,
}

impl XmlEventInfo {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<()> {
        let components = match self.component {
            Some(index) => vec![ComponentId::at(index).with_context(|| format!("-c {index}"))?],
            None => rpapi_highlevel::components()?.collect(),
        };
        let companions = Companions::of(&self.events)?;
        let both = self.presets == self.natives;
        let presets = (both || self.presets).then(|| companions.presets());
        let presets = presets.transpose()?;
        let machine = Machine::probe()?;

        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(out, "<eventinfo>")?;
        hardware(out, &machine)?;
        for component in components {
            let (index, name) = (component.index(), component.identity().name);
            let kind = if index == 0 { "CPU" } else { "Unknown" };
            writeln!(
                out,
                r#"<component index="{index}" type="{kind}" id="{}">"#,
                xml(name)
            )?;
            if both || self.natives {
                let named = self.component.is_some();
                let events = try_listing(component, named, || companions.natives(component));
                native_set(out, &events.unwrap_or_default())?;
            }
            if let Some(presets) = &presets {
                preset_set(out, presets.iter().filter(|one| one.component == name))?;
            }
            writeln!(out, "</component>")?;
        }
        writeln!(out, "</eventinfo>")?;
        out.flush()?;
        machine.remark_on_limitation();
        Ok(())
    }
}

fn hardware(out: &mut dyn Write, machine: &Machine) -> io::Result<()> {
    writeln!(
        out,
        r#"<hardware>
  <vendor string="{vendor}"/>
  <vendorCode value="{vendor_code}"/>
  <model string="{model_name}"/>
  <modelCode value="{model}"/>
  <cpuRevision value="{revision}"/>
  <cpuID>
    <family value="{family}"/>
    <model value="{model}"/>
    <stepping value="{stepping}"/>
  </cpuID>
  <cpuMaxMegahertz value="{max_mhz}"/>
  <cpuMinMegahertz value="{min_mhz}"/>
  <threads value="{threads}"/>
  <cores value="{cores}"/>
  <sockets value="{sockets}"/>
  <nodes value="{nodes}"/>
  <cpuPerNode value="{cpus_per_node}"/>
  <totalCPUs value="{cpus}"/>
</hardware>"#,
        vendor = xml(machine.vendor),
        vendor_code = machine.vendor_code,
        model_name = xml(machine.model_name),
        model = machine.model,
        revision = layout::revision(machine),
        family = machine.family,
        stepping = machine.stepping,
        max_mhz = machine.max_mhz,
        min_mhz = machine.min_mhz,
        threads = machine.threads_per_core,
        cores = machine.cores_per_socket,
        sockets = machine.sockets,
        nodes = machine.numa_nodes,
        cpus_per_node = machine.cpus_per_numa_node,
        cpus = machine.cpus,
    )
}

fn native_set(out: &mut dyn Write, events: &[Native]) -> io::Result<()> {
    writeln!(out, r#"  <eventset type="NATIVE">"#)?;
    for (index, event) in events.iter().enumerate() {
        open_event(out, index, event.name, &event.description)?;
        for qualifier in &event.qualifiers {
            let name = xml(&event.qualified_name(qualifier));
            let (base, mask) = (xml(&event.description), xml(&qualifier.description));
            writeln!(
                out,
                r#"        <modifier name="{name}" desc="{base}, masks:{mask}"> </modifier>"#
            )?;
        }
        writeln!(out, "    </event>")?;
    }
    writeln!(out, "  </eventset>")
}

fn preset_set<'a>(
    out: &mut dyn Write,
    presets: impl Iterator<Item = &'a Preset>,
) -> io::Result<()> {
    writeln!(out, r#"  <eventset type="PRESET">"#)?;
    for preset in presets {
        let index = preset.code.raw() & !(rpapi_abi::PAPI_PRESET_MASK as u32);
        open_event(out, index as usize, preset.name, &preset.description)?;
        writeln!(out, "    </event>")?;
    }
    writeln!(out, "  </eventset>")
}

fn open_event(out: &mut dyn Write, index: usize, name: &str, description: &str) -> io::Result<()> {
    let (name, description) = (xml(name), xml(description));
    writeln!(
        out,
        r#"    <event index="{index}" name="{name}" desc="{description}">"#
    )
}
