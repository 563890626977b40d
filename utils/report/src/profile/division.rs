//! How a profile's values divide among the program, its libraries, MPI, OpenMP, the kernel and waiting.

use std::collections::BTreeMap;

use super::sites::Sites;
use super::tree::Tree;
use super::{Kind, Site};
use crate::render;

/// Of the kinds that apply to a call path, the last counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Own,
    Libraries,
    Gpu,
    Unknown,
    Kernel,
    Sleeping,
    WaitingForCpu,
    OpenMp,
    Mpi,
}

const TITLES: [(Activity, &str); 9] = [
    (Activity::Own, "own code"),
    (Activity::Libraries, "libraries"),
    (Activity::Gpu, "GPU"),
    (Activity::Mpi, "MPI"),
    (Activity::OpenMp, "OpenMP waiting"),
    (Activity::Kernel, "kernel"),
    (Activity::Sleeping, "sleeping"),
    (Activity::WaitingForCpu, "waiting for a CPU"),
    (Activity::Unknown, "not sampled"),
];

#[derive(Clone, Default)]
pub(super) struct Division {
    /// The value of each activity.
    values: [u64; TITLES.len()],
    /// Each file's part of [`Activity::Libraries`].
    libraries: BTreeMap<String, u64>,
}

impl Activity {
    /// That which a placeholder stands for.
    pub(super) fn of_placeholder(name: &str) -> Option<Self> {
        Some(match name {
            "<kernel>" => Self::Kernel,
            "<sleeping>" => Self::Sleeping,
            "<waiting for a CPU>" => Self::WaitingForCpu,
            "<not sampled>" | "<profiler>" | "<no room>" => Self::Unknown,
            "<omp overhead>" | "<thread start>" => Self::Libraries,
            "<omp deeper tasks>" => return None,
            _ if name.starts_with("<omp ") => Self::OpenMp,
            _ if name.starts_with("<cuda ") => Self::Gpu,
            _ => return None,
        })
    }

    /// That of the code of a file. GCC's OpenMP runtime does not say when it waits, which is nearly all that it does.
    pub(super) fn of_code(file: &str, source: &str) -> Self {
        let is_python = file.ends_with(".py") || file.starts_with("<frozen ");
        let is_installed = ["-packages/", "/lib/python", "<frozen "]
            .iter()
            .any(|it| source.contains(it));
        match file {
            _ if file.starts_with("libgomp") => Self::OpenMp,
            _ if is_python && !is_installed => Self::Own,
            _ if is_python || file.contains(".so") || file.starts_with("python") => Self::Libraries,
            _ => Self::Own,
        }
    }
}

impl Site {
    /// Whether it is a function of an MPI library.
    pub(super) fn is_mpi(&self) -> bool {
        let files = ["libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx"];
        let is_named = ["MPI_", "PMPI_"].iter().any(|it| self.name.starts_with(it));
        let is_call = self.kind == Kind::Function && is_named && !self.name.contains("::");
        is_call || files.iter().any(|it| self.module.starts_with(it))
    }
}

impl Division {
    /// For each of a tree's first `metrics`.
    pub(super) fn of(tree: &Tree, sites: &Sites, metrics: usize) -> Vec<Self> {
        let (mut activities, mut divisions) = (vec![Activity::Own], vec![Self::default(); metrics]);
        for path in tree.paths() {
            let (site, outer) = (&sites[tree.site(path)], activities[tree.parent(path)]);
            let activity = match site.kind {
                _ if outer == Activity::Mpi || site.is_mpi() => Activity::Mpi,
                Kind::Kernel => Activity::Gpu,
                Kind::Function | Kind::Address => {
                    Activity::of_code(&site.module, sites.source(tree.site(path)))
                }
                _ => Activity::of_placeholder(&site.name).map_or(outer, |own| own.max(outer)),
            };
            activities.push(activity);
            for (metric, division) in divisions.iter_mut().enumerate() {
                let value = tree.own(metric)[path];
                division.values[activity as usize] += value;
                if activity == Activity::Libraries && value != 0 && !site.module.is_empty() {
                    *division.libraries.entry(site.module.clone()).or_default() += value;
                }
            }
        }
        divisions
    }

    pub(super) fn add(&mut self, other: &Self) {
        (self.values.iter_mut().zip(other.values)).for_each(|(own, more)| *own += more);
        for (file, value) in &other.libraries {
            *self.libraries.entry(file.clone()).or_default() += value;
        }
    }

    pub(super) fn of_activity(&self, activity: Activity) -> u64 {
        self.values[activity as usize]
    }

    /// As in "own code 71.0%, libraries 29.0% (mostly libm.so.6)".
    pub(super) fn text(&self) -> String {
        let sum = self.values.iter().sum::<u64>() as f64;
        let part = |&(activity, title): &(Activity, &str)| {
            let value = self.of_activity(activity);
            let share = Some(value as f64 / sum).filter(|&it| it >= 0.0005)?;
            let mut text = format!("{title} {}", render::percent(share));
            if activity == Activity::Libraries {
                let largest = self.libraries.iter().find(|(_, part)| **part > value / 2);
                text.extend(
                    largest.map(|(file, _)| format!(" (mostly {})", render::shortened(file, 40))),
                );
            }
            Some(text)
        };
        Vec::from_iter(TITLES.iter().filter_map(part)).join(", ")
    }
}
