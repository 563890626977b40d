"""usage: sysfs.py FOLDER before|after

Writes a made-up /sys with AMD GPUs, other sensors and a Cray's counters. Between the two states the
counts grow from zero. The second state rewrites the files in place, as the kernel does.
"""

import os
import sys
from pathlib import Path

ROOT = Path(sys.argv[1])
AFTER = sys.argv[2] == "after"
# The revisions 1.N of gpu_metrics, and their sizes.
TABLES = {1: 96, 2: 104, 3: 120, 4: 288, 5: 360, 6: 1664, 7: 2208, 8: 3872}
NODES = "class/kfd/kfd/topology/nodes"


def write(folder: str, **files: object) -> None:
    (ROOT / folder).mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        data = value if isinstance(value, bytes) else f"{value}\n".encode()
        (ROOT / folder / name).write_bytes(data)


def link(name: str, target: str) -> None:
    path = ROOT / name
    path.parent.mkdir(parents=True, exist_ok=True)
    write(target)
    if not path.is_symlink():
        path.symlink_to(os.path.relpath(ROOT / target, path.parent))


def table(revision: int) -> bytes:
    """Each offset has a byte of its own, so only the two readers know the layout. The zeros keep the energy in range."""
    size = TABLES[revision]
    body = (AFTER * (at % 8 < 7) * (at % 200 + revision) for at in range(4, size))
    return size.to_bytes(2, "little") + bytes([1, revision, *body])


def compute_node(number: int, **properties: int) -> None:
    links = dict.fromkeys(["io_links_count", "p2p_links_count", "hive_id", "domain"], 0)
    lines = "\n".join(f"{name} {value}" for name, value in (properties | links).items())
    write(f"{NODES}/{number}", gpu_id=1000 * number, name="", properties=lines)
    write(f"{NODES}/{number}/io_links")


def gpu(revision: int) -> None:
    """The cards' numbers run against the PCI addresses."""
    card, bus = len(TABLES) - revision, 0xC0 + revision
    address = f"0000:{bus:x}:00.0"
    device = f"class/made-up/{address}"
    write(
        device,
        vendor="0x1002",
        device="0x7408",
        uevent=f"DRIVER=amdgpu\nPCI_SLOT_NAME={address}",
        unique_id=f"{0xABC0 + revision:x}",
        gpu_metrics=table(revision),
        gpu_busy_percent=70 + revision,
        mem_busy_percent=10 + revision,
        pp_dpm_sclk=f"0: 500Mhz \n1: {1000 + revision}Mhz *\n2: 2100Mhz ",
        pp_dpm_mclk="0: 400Mhz *\n1: 1600Mhz ",
    )
    for index, kind in enumerate(["vram", "vis_vram", "gtt"]):
        sizes = {"total": 64 << 30 + index, "used": revision << 20 + index}
        write(device, **{f"mem_info_{kind}_{end}": it for end, it in sizes.items()})
    hwmon = f"{device}/hwmon/hwmon{10 + card}"
    power = "power1_average" if revision < 4 else "power1_input"
    write(hwmon, name="amdgpu", power1_label="PPT", **{power: (300 + revision) * 10**6})
    write(
        hwmon, power1_cap=560 * 10**6, power1_cap_min=10**6, power1_cap_max=600 * 10**6
    )
    for number, label in enumerate(["edge", "junction", "mem"], 1):
        degrees = {"input": 40 + revision, "crit": 90, "emergency": 100}
        files = {end: (it + number) * 1000 for end, it in degrees.items()}
        # MI300 has no sensor at the edge.
        if revision < 4 or label != "edge":
            write(hwmon, **{f"temp{number}_label": label})
            write(hwmon, **{f"temp{number}_{end}": it for end, it in files.items()})
    link(f"class/hwmon/hwmon{10 + card}", hwmon)
    link(f"{hwmon}/device", device)
    link(f"{device}/subsystem", "class/buses/pci")
    for name in f"card{card}", f"renderD{128 + card}":
        link(f"class/drm/{name}", f"{device}/drm/{name}")
        link(f"{device}/drm/{name}/device", device)
    compute_node(
        revision,
        cpu_cores_count=0,
        simd_count=440,
        simd_per_cu=4,
        array_count=8,
        simd_arrays_per_engine=1,
        cu_per_simd_array=14,
        wave_front_size=64,
        max_waves_per_simd=8,
        lds_size_in_kb=64,
        gfx_target_version=90010,
        location_id=bus << 8,
        drm_render_minor=128 + card,
        unique_id=0xABC0 + revision,
    )


def chip(
    number: int, name: str, parents: list[tuple[str, str]], **files: object
) -> None:
    """The parents are the chip's device and those above it, each with its bus."""
    folder = f"class/hwmon/hwmon{number}"
    write(folder, name=name, **files)
    for bus, device in parents:
        link(f"{folder}/device", f"class/made-up/{device}")
        folder = f"class/made-up/{device}"
        link(f"{folder}/subsystem", f"class/buses/{bus}")


write("module/amdgpu", initstate="live")
write("class/kfd/kfd/proc")
compute_node(0, cpu_cores_count=2, simd_count=0, location_id=0, drm_render_minor=0)
for revision in TABLES:
    gpu(revision)

chip(0, "acpitz", [], temp1_input=-2500, temp1_crit=105000)
chip(
    1,
    "coretemp",
    [("platform", "coretemp.1")],
    temp2_label="Core 0",
    temp2_input=47000,
    temp2_crit_alarm=1,
)
chip(
    2,
    "nct6775",
    [("platform", "nct6775.656")],
    in0_input=1208,
    in0_min=900,
    fan1_input=1450,
    fan1_alarm=0,
)
chip(
    3,
    "nvme",
    [("nvme", "nvme0"), ("pci", "0001:41:02.3")],
    temp1_input=35850,
    temp1_max=80000,
)
chip(
    4,
    "ina226",
    [("i2c", "12-004a")],
    curr1_input=2500,
    power1_input=30000000,
    energy1_input=7000000,
)
chip(5, "power_meter", [("acpi", "ACPI000D:00")], power1_average=250000000)
chip(6, "drivetemp", [("scsi", "2:1:3:0")], temp1_input=31000, temp1_lowest=20000)
chip(7, "corsaircpro", [("hid", "0003:1B1C:0C10.000A")], humidity1_input=45000)

write(
    "cray/pm_counters",
    freshness=7 + AFTER,
    energy=f"{1000 + 640 * AFTER} J 5 us",
    cpu_energy=f"{500 + 200 * AFTER} J 5 us",
)
for adapter in 0, 1:
    write(
        f"class/cxi/cxi{adapter}/device/telemetry",
        hni_tx_ok_64=f"{9 + (100 + adapter) * AFTER}@5.5",
    )
