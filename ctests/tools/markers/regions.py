"""usage: regions.py REPORT

Prints the regions of a report of papi stat, a line each: the process and the thread, the path, the
calls, and the values. Page faults are rounded down to hundreds, since code, stack and heap that are
used for the first time fault too. What the report lacks follows.
"""

import json
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    report = json.load(file)


def shown(values: list[float | None]) -> list[object]:
    return [
        value // 100 * 100 if value and event["name"] == "page-faults" else value
        for event, value in zip(report["events"], values)
    ]


for process_number, process in enumerate(report["processes"]):
    for thread_number, thread in enumerate(process["threads"]):
        paths: list[str] = []
        for region in thread["regions"]:
            parent = "" if region["parent"] is None else paths[region["parent"]] + "/"
            paths.append(parent + region["name"])
            place = f"{process_number}.{thread_number}"
            calls = str(region["calls"]) + "+open" * region["unfinished"]
            print(place, paths[-1], calls, *shown(region["values"]))
for event, total in zip(report["events"], report["runs"][-1]["values"]):
    if event["component"] != "perf_event":
        print("total", event["name"], total)
for event in report["uncounted"]:
    print("uncounted", event["name"] + ":", event["reason"])
for loss in report["lost"]:
    print("lost", loss["count"], loss["what"].split(";")[0])
