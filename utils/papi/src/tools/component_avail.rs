//! `papi_component_avail`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;

use crate::catalog::{ComponentInfo, Machine, Offer, State};
use crate::escape::line;
use crate::layout::{self, WIDTH};

const TITLE: &str = "Available components and hardware information.";
/// What puts a line under a component's description.
const INDENT: &str = "                                ";

/// Lists the components, and says of each whether it works here, or why not.
#[derive(Args)]
pub(crate) struct ComponentAvail {
    /// Show more about each component
    #[arg(short)]
    detail: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ComponentAvail {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<()> {
        let (machine, components) = (Machine::probe()?, ComponentInfo::all()?);
        if self.json {
            layout::json(out, &machine, "components", &components)?;
            return Ok(());
        }
        layout::heading(out, TITLE, &machine)?;
        writeln!(out, "Compiled-in components:")?;
        for component in &components {
            self.compiled_in(out, component)?;
        }
        writeln!(out, "\nActive components:")?;
        for component in &components {
            if let State::Active(offer) = &component.state {
                self.active(out, component, offer)?;
            }
        }
        writeln!(out)?;
        layout::rule(out, "-", WIDTH)?;
        Ok(())
    }

    fn compiled_in(&self, out: &mut dyn Write, component: &ComponentInfo) -> io::Result<()> {
        name(out, component)?;
        let mut state = |label, reason| writeln!(out, "   \\-> {label}: {}", line(reason));
        match &component.state {
            State::Active(offer) => {
                if let Some(limitation) = &offer.limitation {
                    state("Partially disabled", limitation)?;
                }
            }
            State::Delayed => {
                let name = component.name;
                let advice = format!("it starts when used; try papi_native_avail -i {name}:::");
                state("Delayed", &advice)?;
            }
            State::Disabled { reason } => state("Disabled", reason)?,
        }
        if self.detail {
            version(out, component)?;
            let counts = match &component.state {
                State::Active(offer) => Some((offer.native_events, offer.presets)),
                State::Disabled { .. } => Some((0, 0)),
                State::Delayed => None,
            };
            if let Some((natives, presets)) = counts {
                writeln!(out, "{INDENT}Number of native events:\t{natives}")?;
                writeln!(out, "{INDENT}Number of preset events:\t{presets}")?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn active(
        &self,
        out: &mut dyn Write,
        component: &ComponentInfo,
        offer: &Offer,
    ) -> io::Result<()> {
        name(out, component)?;
        writeln!(
            out,
            "{INDENT}Native: {}, Preset: {}, Counters: {}",
            offer.native_events, offer.presets, offer.counters
        )?;
        if !offer.pmus.is_empty() {
            writeln!(out, "{INDENT}PMUs supported: {}", offer.pmus.join(", "))?;
        }
        writeln!(out)?;
        if self.detail {
            version(out, component)?;
            let fast = u8::from(offer.user_space_reads);
            writeln!(out, "{INDENT}Fast counter read:\t\t{fast}\n")?;
        }
        Ok(())
    }
}

fn name(out: &mut dyn Write, component: &ComponentInfo) -> io::Result<()> {
    let (name, description) = (component.name, component.description);
    writeln!(out, "Name:   {name:<23} {description}")
}

fn version(out: &mut dyn Write, component: &ComponentInfo) -> io::Result<()> {
    writeln!(out, "{INDENT}Version:\t\t\t{}", component.version)
}
