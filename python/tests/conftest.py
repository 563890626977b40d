"""These tests are for an installed package: run them outside the checkout, as ctests/suites/wheel.bats does."""

import inspect
import mmap
import os
import subprocess
import sys
import textwrap

import pytest
import rpapi


def touch_pages(count):
    with mmap.mmap(-1, count * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(count):
            memory[page * mmap.PAGESIZE] = 1


@pytest.fixture
def touch():
    """Causes exactly that many page faults."""
    return touch_pages


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs source that may use rpapi and touch_pages in a new process, in an empty folder, under `papi` if given arguments."""
    monkeypatch.chdir(tmp_path)

    def run(source, *papi, **variables):
        start = f"import mmap, rpapi\n{inspect.getsource(touch_pages)}\n"
        (tmp_path / "program.py").write_text(start + textwrap.dedent(source), "utf-8")
        wrapper = [rpapi.prefix() / "bin/papi", *papi, "--"] if papi else []
        done = subprocess.run(
            [*wrapper, sys.executable, "program.py"],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def totals():
    """The inclusive totals of one value of a run, by the path of the region."""

    def totals(path, name):
        rows = (row for row in rpapi.load(path) if row["scope"] == "inclusive")
        return {row["path"]: row["total"] for row in rows if row["name"] == name}

    return totals
