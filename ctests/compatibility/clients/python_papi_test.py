"""Uses python_papi as its manual says. The suite `clients` builds it, and runs each test alone."""

import json
import mmap
import os
import subprocess
import sys
import threading
import unittest
from pathlib import Path

from pypapi import consts, events, exceptions, papi_low

FAULTS = "perf::PAGE-FAULTS"
# The interpreter faults too, as it first uses its code and its heap.
STRAY_FAULTS = 60

MARKED_PROGRAM = """
from pypapi import papi_high
from python_papi_test import touch
for _ in range(3):
    papi_high.hl_region_begin("step")
    touch(1000)
    papi_high.hl_region_end("step")
"""


def touch(pages):
    with mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


def started(*names):
    event_set = papi_low.create_eventset()
    for name in names:
        papi_low.add_named_event(event_set, name)
    papi_low.start(event_set)
    return event_set


def run_marked_program(*launcher, **variables):
    path = f"{os.environ['PYTHONPATH']}:{Path(__file__).parent}"
    environment = dict(os.environ, PYTHONPATH=path, **variables)
    command = [*launcher, sys.executable, "-c", MARKED_PROGRAM]
    subprocess.run(command, env=environment, check=True)


class Binding(unittest.TestCase):
    def setUp(self):
        papi_low.library_init()

    def assert_faults(self, count, pages):
        self.assertIn(count, range(pages, pages + STRAY_FAULTS))

    def test_loads_our_library_alone(self):
        maps = Path("/proc/self/maps").read_text().splitlines()
        loaded = {line.split(maxsplit=5)[5] for line in maps if "libpapi" in line}
        ours = Path(os.environ["TEST_LIBDIR"], "libpapi.so.7.0").resolve()
        self.assertEqual(loaded, {str(ours)})

    def test_counts_page_faults(self):
        event_set = started(FAULTS, "perf::TASK-CLOCK")
        touch(2000)
        self.assert_faults(papi_low.read(event_set)[0], 2000)
        papi_low.reset(event_set)
        touch(500)
        self.assert_faults(papi_low.accum(event_set, [7000, 0])[0], 7500)
        touch(300)
        faults, nanoseconds = papi_low.stop(event_set)
        self.assert_faults(faults, 300)
        self.assertGreater(nanoseconds, 0)
        papi_low.cleanup_eventset(event_set)
        papi_low.destroy_eventset(event_set)

    def test_counts_each_thread_by_itself(self):
        counts = {}
        all_started = threading.Barrier(3, timeout=120)

        def work(pages):
            event_set = started(FAULTS)
            all_started.wait()
            touch(pages)
            (counts[pages],) = papi_low.stop(event_set)

        threads = [threading.Thread(target=work, args=[n]) for n in (400, 800, 1600)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        for pages in (400, 800, 1600):
            self.assert_faults(counts[pages], pages)

    def test_raises_the_right_errors(self):
        with self.assertRaises(exceptions.PapiNoEventError):
            started("NO_SUCH_EVENT")
        with self.assertRaises(exceptions.PapiIsRunningError):
            papi_low.start(started(FAULTS))
        with self.assertRaises(exceptions.PapiNoEventSetError):
            papi_low.start(12345)

    def test_reads_the_structures(self):
        component = papi_low.get_component_info(0)
        self.assertEqual((component.name, component.disabled), ("perf_event", 0))
        self.assertEqual(component.default_domain, consts.PAPI_DOM_USER)
        self.assertEqual((component.attach, component.kernel_multiplex), (1, 1))
        self.assertEqual(papi_low.get_component_info(2).CmpIdx, 2)
        self.assertEqual(papi_low.get_hardware_info().totalcpus, os.cpu_count())
        self.assertEqual(papi_low.get_dmem_info().pagesize, mmap.PAGESIZE)
        program = papi_low.get_executable_info().fullname
        self.assertTrue(os.path.samefile(program, sys.executable))
        libraries = [Path(map.name).name for map in papi_low.get_shared_lib_info().map]
        self.assertIn("libc.so.6", libraries)

    def test_lists_events(self):
        listed = papi_low.enum_event()
        presets = {event.symbol: event.event_code for event in listed["preset"]}
        self.assertEqual(presets["PAPI_TOT_INS"], events.PAPI_TOT_INS)
        self.assertIn(FAULTS, [event.symbol for event in listed["native"]])

    def test_writes_a_report_of_regions(self):
        run_marked_program(PAPI_EVENTS=FAULTS)
        (report,) = Path("papi_hl_output").iterdir()
        regions = json.loads(report.read_text())["threads"]["0"]["regions"].values()
        self.assertEqual([region["name"] for region in regions], ["step"] * 3)
        for region in regions:
            self.assert_faults(int(region[FAULTS]), 1000)

    def test_marks_regions_for_papi_stat(self):
        papi = Path(os.environ["TEST_PREFIX"], "bin/papi")
        run_marked_program(papi, "stat", "-e", "page-faults", "--json", "stat.json")
        (process,) = json.loads(Path("stat.json").read_text())["processes"]
        (region,) = process["threads"][0]["regions"]
        self.assertEqual((region["name"], region["calls"]), ("step", 3))
        self.assert_faults(region["values"][0], 3000)


if __name__ == "__main__":
    unittest.main()
