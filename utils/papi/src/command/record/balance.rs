//! Makes a profile's times add up to what the command has really used.

use rpapi_os::child::{nanoseconds, rusage};
use rpapi_report::LossKind;
use rpapi_report::profile::{Frame, Node, Profile};
use rpapi_shared_memory::record::placeholder::{KERNEL, NOT_SAMPLED};
use rpapi_shared_memory::record::{MetricKind, Plan};

use crate::command::unseen;

fn is_placeholder(node: &Node, name: &str) -> bool {
    matches!(&node.frame, Frame::Placeholder(own) if own == name)
}

/// Adds the CPU time that no sample stands for, as the kernel tells it at the end. Processes are loaded before our
/// library runs, and taken down after it.
pub(super) fn add_unsampled_time(profile: &mut Profile, plan: &Plan, usage: &rusage) {
    let mut in_kernel = Vec::with_capacity(profile.nodes.len());
    for node in &profile.nodes {
        in_kernel.push(
            is_placeholder(node, KERNEL) || node.parent.is_some_and(|it| in_kernel[it as usize]),
        );
    }
    let used = [usage.ru_utime, usage.ru_stime].map(|time| nanoseconds(time) as u64);
    let both = MetricKind::CpuTime {
        user: true,
        kernel: true,
    };
    for (index, metric) in plan
        .metrics
        .iter()
        .enumerate()
        .filter(|(_, it)| it.kind == both)
    {
        let mut seen = [0_u64; 2];
        for (node, &is_kernel) in profile.nodes.iter().zip(&in_kernel) {
            let sum = &mut seen[usize::from(is_kernel)];
            *sum = sum.saturating_add(node.values.get(index).copied().unwrap_or(0));
        }
        let (total, all_seen) = (used[0] + used[1], seen[0].saturating_add(seen[1]));
        let rest = total.saturating_sub(all_seen);
        // Less than this may be the chance of sampling.
        let period = metric.period.max(plan.tick);
        if rest < (total / 50).max(2 * period * (total / period).isqrt()) {
            continue;
        }
        let of_kernel = used[1].saturating_sub(seen[1]).min(rest);
        let parent = profile.nodes.len() as u32;
        for (parent, name, amount) in [
            (None, NOT_SAMPLED, rest - of_kernel),
            (Some(parent), KERNEL, of_kernel),
        ] {
            let (frame, values) = (
                Frame::Placeholder(name.into()),
                [vec![0; index], vec![amount]].concat(),
            );
            profile.nodes.push(Node {
                parent,
                frame,
                values,
            });
        }
        profile.lost.extend(unseen::cpu_time(
            usage,
            all_seen as i64,
            LossKind::UNSAMPLED_TIME,
        ));
    }
}
