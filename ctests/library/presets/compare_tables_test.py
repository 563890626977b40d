"""usage: compare_tables_test.py PAPI_DECODE ENCODE PAPI_EVENTS_CSV

Checks that each of our tables has every preset that PAPI defines for its CPU, and that it counts the
same events with the same weights, but for those in differences.txt.
"""

import csv
import re
import subprocess
import sys
from collections import Counter
from fractions import Fraction
from itertools import takewhile
from operator import add, mul, sub, truediv
from pathlib import Path

OPERATORS = {"+": add, "-": sub, "*": mul, "/": truediv}
# These belong to units that libpfm starts only on a machine that has them.
ALIASES = {
    "LLC_REFERENCES": "0x4f2e,0x0",
    "LLC_MISSES": "0x412e,0x0",
    "perf::PERF_COUNT_HW_CACHE_L1D:ACCESS": "perf::L1-DCACHE-LOADS",
    "perf::L1-DCACHE-LOADS": "perf::L1-DCACHE-LOADS",
}
WITHOUT_PRESETS_IN_PAPI = ("emr", "gnr", "srf", "adl", "mtl", "arl", "lnl", "armv8")
# Intel's floating-point instructions and AMD's L2 requests: each bit of a unit mask counts apart.
ADDITIVE = re.compile(r"0x(\w+)(c7|64),0x0")


def output(*command, text=None):
    return subprocess.run(
        command, input=text, capture_output=True, text=True, check=True
    ).stdout.splitlines()


def papi_definitions(path, cpu):
    """Each preset's type, postfix formula and events."""
    definitions, applies, after_cpu_line = {}, False, False
    for line in path.read_text(errors="replace").splitlines():
        keyword, *fields = [field.strip() for field in line.split(",")]
        if keyword == "CPU":
            applies = fields[0] == cpu or (applies and after_cpu_line)
            after_cpu_line = True
        elif keyword == "PRESET":
            after_cpu_line = False
            texts = ("NOTE", "LDESC", "SDESC")
            name, kind, *events = takewhile(lambda one, t=texts: one not in t, fields)
            if applies and not name.startswith("PAPI_CUDA_"):
                postfix = events.pop(0) if kind == "DERIVED_POSTFIX" else ""
                definitions[name] = (kind, postfix, events)
    return definitions


def evaluate(kind, postfix, values):
    if kind == "DERIVED_SUB":
        return values[0] - sum(values[1:])
    if kind in ("NOT_DERIVED", "DERIVED_ADD"):
        return sum(values)
    stack = []
    for word in filter(None, postfix.split("|")):
        if word in OPERATORS:
            right = stack.pop()
            stack.append(OPERATORS[word](stack.pop(), right))
        else:
            stack.append(Fraction(values[int(word[1:])] if word[0] == "N" else word))
    (value,) = stack
    return value


def single_masks(encoding):
    if not (match := ADDITIVE.fullmatch(encoding)):
        return [encoding]
    return [f"{match[2]}, bit {n}" for n in range(8) if int(match[1], 16) >> n & 1]


def weights(definition, identity):
    """How much each event adds to the preset. Every formula here is linear."""
    kind, postfix, events = definition
    total = Counter()
    for index, event in enumerate(events):
        alone = [int(other == index) for other in range(len(events))]
        for part in single_masks(identity(event)):
            total[part] += evaluate(kind, postfix, alone)
    return dict(total)


def arm_identity(name):
    """This libpfm has no Arm events, but there one name is one number; the guest checks which."""
    return name.removesuffix("_ACCESS").replace("L3_CACHE", "L3D_CACHE")


def identities(decode, encode, cpu, papi):
    """What identifies an event of ours, and one of PAPI's: on x86, their encodings."""
    if cpu.startswith("arm"):
        return arm_identity, arm_identity
    rows = csv.reader(output(decode, "--cpu", cpu, "--events"))
    ours = {name: f"{config},{config1}" for name, config, config1, _ in rows}
    names = "\n".join(
        f"{cpu}::{name}" for *_, events in papi.values() for name in events
    )
    theirs = dict(
        line.split("::", 1)[1].split(",", 1) for line in output(encode, text=names)
    )
    return (ours | ALIASES).__getitem__, (theirs | ALIASES).__getitem__


def listed_differences():
    lines = Path(__file__).with_name("differences.txt").read_text().splitlines()
    rows = (line.split(maxsplit=2) for line in lines if not line.startswith("#"))
    return {
        (cpu, preset)
        for cpus, presets, _reason in rows
        for cpu in cpus.split(",")
        for preset in presets.split(",")
    }


def main(decode, encode, papi_file):
    problems, listed, compared = [], listed_differences(), 0
    for cpu in output(decode, "--cpus"):
        papi = papi_definitions(Path(papi_file), cpu)
        if bool(papi) == cpu.startswith(WITHOUT_PRESETS_IN_PAPI):
            problems.append(f"{cpu}: PAPI has {len(papi)} presets, which is unexpected")
        rows = csv.reader(output(decode, "--cpu", cpu)[2:])
        table = {row[0]: (row[1], row[2], row[6:]) for row in rows}
        our_identity, papi_identity = identities(decode, encode, cpu, papi)
        for preset, definition in papi.items():
            compared += 1
            if preset not in table:
                problems.append(f"{cpu} lacks {preset}")
                continue
            ours = weights(table[preset], our_identity)
            theirs = weights(definition, papi_identity)
            if (ours != theirs) != ((cpu, preset) in listed):
                problems.append(f"{cpu} {preset}: ours is {ours}, PAPI's {theirs}")
    print(*problems, f"compared {compared} presets", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
