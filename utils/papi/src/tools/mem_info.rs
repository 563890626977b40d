//! `papi_mem_info`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use rpapi_machine::{Associativity, Contents};

use crate::layout;

pub(super) fn run(out: &mut dyn Write) -> Result<()> {
    let hardware = rpapi_machine::try_hardware().context("cannot describe the machine")?;
    writeln!(out, "Memory Cache and TLB Hierarchy Information.")?;
    layout::rule(out, "-", 72)?;
    writeln!(out, "TLB Information.")?;
    writeln!(out, "  A TLB has one entry below")?;
    writeln!(out, "  for each page size that it serves.\n")?;
    for tlb in &hardware.tlbs {
        writeln!(out, "L{} {} TLB:", tlb.level, kind(tlb.contents))?;
        field(out, "Page Size:", tlb.page_size / 1024, " KB")?;
        field(out, "Number of Entries:", tlb.entries, "")?;
        associativity(out, tlb.associativity)?;
    }
    writeln!(out, "\nCache Information.\n")?;
    for cache in &hardware.caches {
        writeln!(out, "L{} {} Cache:", cache.level, kind(cache.contents))?;
        field(out, "Total size:", cache.size / 1024, " KB")?;
        field(out, "Line size:", cache.line_size, " B")?;
        field(out, "Number of Lines:", cache.lines(), "")?;
        associativity(out, cache.associativity)?;
    }
    Ok(())
}

fn kind(contents: Contents) -> &'static str {
    match contents {
        Contents::Data => "Data",
        Contents::Instructions => "Instruction",
        _ => "Unified",
    }
}

fn field(out: &mut dyn Write, label: &str, value: impl Into<u64>, unit: &str) -> io::Result<()> {
    writeln!(out, "  {label:<19}{:>6}{unit}", value.into())
}

fn associativity(out: &mut dyn Write, associativity: Associativity) -> io::Result<()> {
    let label = "Associativity:";
    match associativity {
        Associativity::Ways(ways) => field(out, label, ways, "")?,
        Associativity::Full => writeln!(out, "  {label:<21}Full")?,
        _ => writeln!(out, "  {label:<21}Unknown")?,
    }
    writeln!(out)
}
