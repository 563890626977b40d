//! `papi_hardware_avail`.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use rpapi_machine::{Associativity, Contents, Hardware};
use rpapi_sysdetect::{DeviceType, Devices, Gpu};

use crate::layout::{self, WIDTH};

pub(super) fn run(out: &mut dyn Write) -> Result<()> {
    let detections = DeviceType::ALL.iter().map(|kind| kind.detect());
    let detections: Result<Vec<_>, _> = detections.collect();
    let detections = detections.context("cannot look for devices")?;

    writeln!(out, "\n{:-<WIDTH$}", "Device Summary ")?;
    writeln!(out, "Vendor           DevCount ")?;
    for found in &detections {
        writeln!(out, "{:<18} ({})", found.vendor_name, found.count())?;
        writeln!(out, " \\-> Status: {}\n", found.status())?;
    }
    writeln!(out, "\n{:-<WIDTH$}", "Device Information ")?;
    for found in &detections {
        match found.devices {
            Devices::Cpu(hardware) => {
                cpus(out, found.vendor_name, hardware)?;
                writeln!(out)?;
            }
            Devices::Cuda(devices) | Devices::Rocm(devices) => {
                row(out, "Vendor", &found.vendor_name)?;
                for (id, device) in devices.iter().enumerate() {
                    gpu(out, id, device)?;
                    writeln!(out)?;
                }
            }
            _ => {}
        }
    }
    layout::rule(out, "-", WIDTH)?;
    Ok(())
}

fn row(out: &mut dyn Write, label: &str, value: &dyn Display) -> io::Result<()> {
    writeln!(out, "{label:<38}: {value}")
}

fn gpu(out: &mut dyn Write, id: usize, gpu: &Gpu) -> io::Result<()> {
    let mut row = |label: &str, value: &dyn Display| row(out, label, value);
    row("Id", &id)?;
    row("UID", &gpu.uid)?;
    row("Name", &gpu.name)?;
    // The two parts of the compute capability share a label.
    for parts in gpu.attributes.chunk_by(|one, next| one.label == next.label) {
        let texts = parts.iter().map(|part| match part.value {
            0 if part.is_ability() => "no".into(),
            _ if part.is_ability() => "yes".into(),
            number => number.to_string(),
        });
        row(parts[0].label, &Vec::from_iter(texts).join("."))?;
    }
    Ok(())
}

fn cpus(out: &mut dyn Write, vendor: &str, hardware: &Hardware) -> io::Result<()> {
    let (cpu, topology) = (&hardware.cpu, &hardware.topology);
    let mut row = |label: &str, value: &dyn Display| row(out, label, value);
    let code = cpu.vendor.code();
    row("Vendor", &format!("{vendor} ({code},{code:#x})"))?;
    row("Id", &0)?;
    row("Name", &cpu.model_name)?;
    let cpuid = layout::cpuid(cpu.family, cpu.model, cpu.stepping);
    row("CPUID", &cpuid.join(" "))?;
    row("Sockets", &topology.sockets)?;
    row("Numa regions", &topology.nodes.len())?;
    row("Cores per socket", &topology.cores_per_socket)?;
    row("Cores per NUMA region", &topology.cpus_per_node)?;
    row("SMT threads per core", &topology.threads_per_core)?;

    let mut caches: Vec<_> = hardware.caches.iter().collect();
    caches.sort_by_key(|cache| (cache.level, cache.contents != Contents::Instructions));
    for cache in caches {
        let letter = match cache.contents {
            Contents::Instructions => "i",
            Contents::Data => "d",
            _ => "",
        };
        let (kib, line_size, lines) = (cache.size / 1024, cache.line_size, cache.lines());
        let ways = match cache.associativity {
            Associativity::Ways(ways) => ways.into(),
            Associativity::Full => lines,
            _ => 0,
        };
        row(
            &format!("L{}{letter} Cache", cache.level),
            &format!("Size/LineSize/Lines/Assoc {kib}KB/{line_size}B/{lines}/{ways}"),
        )?;
    }
    for node in &topology.nodes {
        if let Some(bytes) = node.memory_bytes {
            let label = format!("Numa Node {} Memory", node.id);
            row(&label, &format!("{}MB", bytes >> 20))?;
        }
        let cpus: String = node.cpus.iter().map(|cpu| format!("{cpu} ")).collect();
        row(&format!("Numa Node {} Threads", node.id), &cpus)?;
    }
    Ok(())
}
