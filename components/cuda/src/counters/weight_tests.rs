//! The weights of rates and ratios, against NVIDIA's real library.

use std::collections::BTreeMap;

use super::{Chip, Device, Metric};
use crate::name::Name;
use crate::nvidia::Cupti;
use crate::wheels;

fn described(chip: &str) -> &'static [Device] {
    // SAFETY: it is NVIDIA's library. The search then finds it loaded.
    let library = unsafe { libloading::Library::new(wheels::folder().join("lib/libcupti.so.13")) };
    std::mem::forget(library.unwrap());
    let cupti = Cupti::load(None).unwrap();
    let device = Device::described(cupti, Chip::described(cupti, chip).unwrap());
    vec![device].leak()
}

fn metric(devices: &'static [Device], name: &str) -> Metric {
    Metric::resolve(devices, &Name::parse(name, 1).unwrap()).unwrap()
}

/// The passes and the size of the image, without the metric's weight and with it.
fn costs(metric: &Metric) -> [(usize, usize); 2] {
    let needs: Vec<_> = metric.needs().cloned().collect();
    assert_eq!(needs.len(), 2, "{} has no weight", metric.name);
    [&needs[..1], &needs].map(|metrics| {
        let plan = metric.device.plan(metrics).unwrap();
        (plan.passes, plan.image.len())
    })
}

/// A guess at a ratio's divisor that named another counter would make the image grow.
#[test]
#[ignore = "needs NVIDIA's wheels"]
fn a_ratios_weight_is_made_of_its_own_counters() {
    let devices = described("GH100");
    let bases = devices[0].chip().unwrap().bases();
    let ratios = bases.map(|base| metric(devices, base));
    let ratios: Vec<_> = ratios.filter(|it| it.name.ends_with(".pct")).collect();
    let weighted = ratios.iter().filter_map(|it| Some((it.rule.weight()?, it)));
    assert_eq!((ratios.len(), weighted.clone().count()), (205, 151));
    for ratio in weighted.collect::<BTreeMap<_, _>>().values() {
        let [alone, with_weight] = costs(ratio);
        assert_eq!(alone, with_weight, "{}", ratio.name);
    }
}

#[test]
#[ignore = "needs NVIDIA's wheels"]
fn a_rates_weight_takes_no_further_pass() {
    let devices = described("GA100");
    for name in [
        "dram__bytes.sum.per_second",
        "sm__inst_executed.avg.per_cycle_active",
        "sm__inst_executed.max.per_cycle_elapsed",
        "sm__warps_active.pct_of_peak_sustained_active",
        "dram__throughput",
        "dram__throughput.pct_of_peak_sustained_active",
    ] {
        let [(alone, _), (with_weight, _)] = costs(&metric(devices, name));
        assert_eq!((alone, with_weight), (1, 1), "{name}");
    }
}
