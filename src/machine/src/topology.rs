//! How the online CPUs are arranged in cores, sockets and NUMA nodes.

use std::collections::BTreeSet;

use crate::kernel_files::{KernelFiles, kib_field};

/// How the online CPUs are arranged. A CPU is a hardware thread. No count is zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    /// CPUs in the machine.
    pub cpus: u32,
    /// Sockets in the machine.
    pub sockets: u32,
    /// Cores in the first socket.
    pub cores_per_socket: u32,
    /// CPUs in the first core. Other cores of a hybrid processor may have fewer.
    pub threads_per_core: u32,
    /// CPUs in the first NUMA node that has any.
    pub cpus_per_node: u32,
    /// The NUMA nodes, in the order of their numbers. A kernel without NUMA has one.
    pub nodes: Vec<NumaNode>,
}

/// Memory, and the CPUs nearest to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumaNode {
    /// The kernel's number for it. Numbers may have gaps.
    pub id: u32,
    /// The kernel's numbers of its CPUs; none for a node that is only memory.
    pub cpus: Vec<u32>,
    /// Its memory in bytes, if the kernel tells.
    pub memory_bytes: Option<u64>,
}

impl Topology {
    pub(crate) fn read(files: &KernelFiles) -> Self {
        let online = files
            .list("sys/devices/system/cpu/online")
            .filter(|cpus| !cpus.is_empty())
            .unwrap_or_else(|| (0..rpapi_os::process::online_cpus()).collect());
        let sockets =
            partition(files, &online, "core_siblings_list").unwrap_or_else(|| vec![online.clone()]);
        let cores = partition(files, &sockets[0], "thread_siblings_list")
            .unwrap_or_else(|| sockets[0].iter().map(|&cpu| vec![cpu]).collect());
        let nodes = numa_nodes(files).unwrap_or_else(|| {
            let memory = files
                .text("proc/meminfo")
                .and_then(|text| kib_field(&text, "MemTotal"));
            vec![NumaNode {
                id: 0,
                cpus: online.clone(),
                memory_bytes: memory.map(|kib| kib * 1024),
            }]
        });
        let cpus_per_node = nodes
            .iter()
            .map(|node| node.cpus.len())
            .find(|&count| count > 0);
        Self {
            cpus: online.len() as u32,
            sockets: sockets.len() as u32,
            cores_per_socket: cores.len() as u32,
            threads_per_core: cores[0].len() as u32,
            cpus_per_node: cpus_per_node.unwrap_or(online.len()) as u32,
            nodes,
        }
    }
}

/// Splits `cpus` into the groups that a sibling list names, reading one file for each group.
fn partition(files: &KernelFiles, cpus: &[u32], sibling_list: &str) -> Option<Vec<Vec<u32>>> {
    let mut remaining: BTreeSet<u32> = cpus.iter().copied().collect();
    let mut groups = Vec::new();
    while let Some(first) = remaining.pop_first() {
        let siblings = files.list(&format!(
            "sys/devices/system/cpu/cpu{first}/topology/{sibling_list}"
        ))?;
        let others = siblings.into_iter().filter(|cpu| remaining.remove(cpu));
        groups.push([first].into_iter().chain(others).collect());
    }
    Some(groups)
}

fn numa_nodes(files: &KernelFiles) -> Option<Vec<NumaNode>> {
    let ids = files
        .list("sys/devices/system/node/online")
        .filter(|ids| !ids.is_empty())?;
    let read_node = |id| {
        let folder = format!("sys/devices/system/node/node{id}");
        let meminfo = files.text(&format!("{folder}/meminfo")).unwrap_or_default();
        let memory_bytes =
            kib_field(&meminfo, &format!("Node {id} MemTotal")).map(|kib| kib * 1024);
        Some(NumaNode {
            id,
            cpus: files.list(&format!("{folder}/cpulist"))?,
            memory_bytes,
        })
    };
    ids.into_iter().map(read_node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel_files::SampleTree;

    /// A machine with these sockets and cores, each a list of CPUs.
    fn machine(online: &str, sockets: &[&str], cores: &[&str]) -> SampleTree {
        let tree = SampleTree::new();
        tree.add("sys/devices/system/cpu/online", online);
        for (file, groups) in [
            ("core_siblings_list", sockets),
            ("thread_siblings_list", cores),
        ] {
            for group in groups {
                for cpu in tree.add("group", group).files().list("group").unwrap() {
                    tree.add(
                        &format!("sys/devices/system/cpu/cpu{cpu}/topology/{file}"),
                        group,
                    );
                }
            }
        }
        tree
    }

    fn counts(topology: &Topology) -> [u32; 4] {
        [
            topology.cpus,
            topology.sockets,
            topology.cores_per_socket,
            topology.threads_per_core,
        ]
    }

    #[test]
    fn two_sockets_with_smt_and_a_node_of_memory_only() {
        let tree = machine(
            "0-7",
            &["0-1,4-5", "2-3,6-7"],
            &["0,4", "1,5", "2,6", "3,7"],
        );
        tree.add("sys/devices/system/node/online", "0-1,4");
        for (id, cpus) in [(0, ""), (1, "0-1,4-5"), (4, "2-3,6-7")] {
            tree.add(&format!("sys/devices/system/node/node{id}/cpulist"), cpus);
            tree.add(
                &format!("sys/devices/system/node/node{id}/meminfo"),
                &format!("Node {id} MemTotal:    2048 kB"),
            );
        }
        let topology = Topology::read(&tree.files());
        assert_eq!(counts(&topology), [8, 2, 2, 2]);
        assert_eq!(topology.cpus_per_node, 4);
        assert_eq!(
            topology.nodes[2],
            NumaNode {
                id: 4,
                cpus: vec![2, 3, 6, 7],
                memory_bytes: Some(2 << 20)
            }
        );
    }

    #[test]
    fn every_core_of_a_hybrid_processor_counts() {
        let tree = machine("0-7", &["0-7"], &["0-1", "2-3", "4", "5", "6", "7"]);
        assert_eq!(counts(&Topology::read(&tree.files())), [8, 1, 6, 2]);
    }

    #[test]
    fn offline_cpus_do_not_count() {
        let tree = machine("1,3", &["0-3"], &["0-1", "2-3"]);
        assert_eq!(counts(&Topology::read(&tree.files())), [2, 1, 2, 1]);
    }

    #[test]
    fn without_sysfs_there_is_one_socket_and_one_node() {
        let tree = SampleTree::new();
        let topology = Topology::read(&tree.add("proc/meminfo", "MemTotal:  4 kB").files());
        let cpus = rpapi_os::process::online_cpus();
        assert_eq!(counts(&topology), [cpus, 1, cpus, 1]);
        assert_eq!(
            topology.nodes,
            [NumaNode {
                id: 0,
                cpus: (0..cpus).collect(),
                memory_bytes: Some(4096)
            }]
        );
    }
}
