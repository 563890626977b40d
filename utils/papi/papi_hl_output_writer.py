#!/usr/bin/env python3
"""Joins the reports of PAPI_hl calls into papi_sum.json or papi.json, and prints that.

It takes the flags and writes the formats of PAPI's script of this name. 'papi report' shows more.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any, Callable, Dict, List, Set, Tuple

Members = Dict[str, Any]

CALLS = "region_count"
TIME = "real_time_nsec"
CLOCKS = {TIME: "Real time in s", "perf::TASK-CLOCK": "CPU time in s"}
RATES = {
    "PAPI_FP_INS": "MFLIPS/s",
    "PAPI_VEC_SP": "Single precision vector/SIMD instructions rate in M/s",
    "PAPI_VEC_DP": "Double precision vector/SIMD instructions rate in M/s",
    "PAPI_FP_OPS": "MFLOPS/s",
    "PAPI_SP_OPS": "Single precision MFLOPS/s",
    "PAPI_DP_OPS": "Double precision MFLOPS/s",
}
LABELS = ("name", "parent_region_id", CALLS)


def load(source: Path) -> Tuple[Members, Set[str]]:
    """Gives the threads of each rank, and the names of the values that add up."""
    files = sorted(source.glob("rank_*.json")) if source.is_dir() else [source]
    if not files:
        sys.exit(f"{source} has no rank_*.json; 'papi report' also reads journals")
    ranks: Members = {}
    additive = {"cycles", TIME}
    for file in files:
        try:
            report = json.loads(file.read_bytes())
            rank = file.stem.rpartition("rank_")[2]
            ranks[str(int(rank)) if rank.isdigit() else rank] = {
                "threads": report["threads"]
            }
            for name, event in report["event_definitions"].items():
                if (event["component"], event["type"]) == ("perf_event", "delta"):
                    additive |= set() if "formula" in event else {name}
        except (OSError, ValueError, LookupError, TypeError) as cause:
            sys.exit(f"{file} is no whole report of PAPI_hl calls: {cause!r}")
    return ranks, additive


def number(value: Any) -> Any:
    """Gives that of a whole call. Integers are stored as text."""
    whole = value["region_value"] if isinstance(value, dict) else value
    return int(whole) if isinstance(whole, str) else whole


def each_reading(formula: Callable[..., Any], *values: Any) -> Any:
    """Applies a formula to values, or to each read of a region that was read."""
    if not isinstance(values[0], dict):
        return formula(*map(number, values))
    reads = [read for read in values[0] if all(read in it for it in values)]
    return {read: formula(*(number(it[read]) for it in values)) for read in reads}


def ratio(amount: float, base: float) -> Any:
    return round(amount / base, 2) if base else "n/a"


def derived(values: Members) -> Tuple[Members, Set[str]]:
    """Gives times and rates, and the names of the values that they stand for."""
    formulas: List[Tuple[str, Callable[..., Any], List[str]]] = [
        (title, lambda ns: ratio(ns, 1e9), [name]) for name, title in CLOCKS.items()
    ]
    formulas.append(("IPC", ratio, ["PAPI_TOT_INS", "PAPI_TOT_CYC"]))
    for name, title in RATES.items():
        formulas.append((title, lambda n, ns: ratio(1e3 * n, ns), [name, TIME]))
    results, used = {}, {"cycles"}
    for title, formula, names in formulas:
        if all(name in values for name in names):
            results[title] = each_reading(formula, *(values[it] for it in names))
            used.update(names)
    return results, used


def derived_call(call: Members) -> Members:
    results, used = derived(call)
    rest = [name for name in call if name not in used and name not in LABELS]
    plain = {
        name: each_reading(lambda it: round(float(it), 2), call[name]) for name in rest
    }
    calls = {"Region count": int(call[CALLS])} if CALLS in call else {}
    return {"name": call["name"], **calls, **results, **plain}


def summary(calls: List[Tuple[str, str, Members]], additive: Set[str]) -> Members:
    """Gives that of one region, from each call's rank, thread and values."""
    series: Dict[str, List[Any]] = {}
    for _, _, call in calls:
        for name in (name for name in call if name not in LABELS):
            series.setdefault(name, []).append(number(call[name]))
    result: Members = {CALLS: sum(int(call.get(CALLS, 1)) for _, _, call in calls)}
    for name, values in series.items():
        # A sum that lacks a call would look like a whole one.
        has_total = name in additive and len(values) == len(calls)
        spread = {"total": sum(values)} if has_total else {}
        spread.update(
            min=min(values), median=statistics.median(values), max=max(values)
        )
        result[name] = spread if len(calls) > 1 else values[0]
    threads = {(rank, thread) for rank, thread, _ in calls}
    if len(threads) > 1:
        ranks = len({rank for rank, _ in threads})
        result["Number of ranks"] = ranks
        result["Number of threads per rank"] = len(threads) // ranks
    return result


def derived_summary(raw: Members) -> Members:
    totals = {
        name: it.get("total") if isinstance(it, dict) else it
        for name, it in raw.items()
    }
    results, used = derived({name: it for name, it in totals.items() if it is not None})
    if isinstance(raw.get(TIME), dict):
        results[CLOCKS[TIME]] = ratio(raw[TIME]["max"], 1e9)
    rest = {name: it for name, it in raw.items() if name not in used | {CALLS}}
    return {"Region count": raw[CALLS], **results, **rest}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sources = parser.add_mutually_exclusive_group(required=True)
    for flag, text in [
        ("--source", "a folder of reports, or one report"),
        ("--source_dir", "a folder of reports"),
        ("--source_file", "one report"),
    ]:
        sources.add_argument(flag, dest="source", type=Path, metavar="PATH", help=text)
    parser.add_argument("--format", choices=["json"], default="json")
    parser.add_argument("--type", choices=["summary", "detail"], default="summary")
    parser.add_argument("--notation", choices=["derived", "raw"], default="derived")
    flags = parser.parse_args()

    ranks, additive = load(flags.source)
    by_name: Dict[str, List[Tuple[str, str, Members]]] = {}
    for rank, content in ranks.items():
        for thread, members in content["threads"].items():
            regions = members["regions"]
            for key, call in regions.items():
                by_name.setdefault(call["name"], []).append((rank, thread, call))
                if (flags.type, flags.notation) == ("detail", "derived"):
                    regions[key] = derived_call(call)
    output, document = "papi.json", {"ranks": ranks}
    if flags.type == "summary":
        output = "papi_sum.json"
        document = {name: summary(calls, additive) for name, calls in by_name.items()}
        if flags.notation == "derived":
            document = {name: derived_summary(raw) for name, raw in document.items()}
    encoded = json.dumps(document, indent=4, ensure_ascii=False).encode()
    try:
        Path(output).write_bytes(encoded)
    except OSError as cause:
        sys.exit(f"cannot write {output}: {cause.strerror}; run this in another folder")
    sys.stdout.buffer.write(encoded + b"\n")


if __name__ == "__main__":
    main()
