"""usage: uncore_metrics_test.py CSV

Checks the metrics of the groups memory and cache against the uncore's counts in papi stat's CSV.
"""

import csv
import sys
from math import isclose
from pathlib import Path

rows = csv.DictReader(Path(sys.argv[1]).read_text().splitlines())
values = {row["name"]: float(row["value"]) for row in rows if row["value"]}
read, written, accesses, misses = (
    values[f"uncore_{name}"]
    for name in ("dram_read_bytes", "dram_write_bytes", "l3_accesses", "l3_misses")
)
nanoseconds = 1e9 * values["elapsed time"]
expected = {
    "memory reads": read / nanoseconds,
    "memory writes": written / nanoseconds,
    "memory traffic": (read + written) / nanoseconds,
    "L3 miss traffic of the machine": 64 * misses / nanoseconds,
    "L3 miss ratio of the machine": 100 * misses / accesses,
}
for name, value in expected.items():
    if not (value > 0 and isclose(values[name], value, rel_tol=1e-4)):
        sys.exit(f"{name} is {values[name]}, not {value}")
