import contextlib
import pickle

import pytest
import rpapi
from pytest import approx

PROGRAM = '''
    @rpapi.region("step")
    def step(pages, *, fail=False):
        """Touches pages."""
        touch_pages(pages)
        if fail:
            raise KeyError
        return pages

    assert (step.__name__, step.__doc__) == ("step", "Touches pages.")
    with rpapi.region("solve"):
        assert step(1000) == 1000
        try:
            step(2000, fail=True)
        except KeyError:
            touch_pages(500)
    step(100)
'''


def check(totals, path, event):
    faults = totals(path, event)
    assert faults["solve"] == approx(3500, abs=80)
    assert faults["solve/step"] == approx(3000, abs=60)
    assert faults["step"] == approx(100, abs=30)
    assert totals(path, "calls")["solve/step"] == 2


def test_regions_make_their_own_report(run, totals):
    done = run(PROGRAM, PAPI_EVENTS="perf::PAGE-FAULTS")
    assert (done.stdout, done.stderr) == ("", "")
    check(totals, "papi_hl_output", "perf::PAGE-FAULTS")


def test_papi_stat_counts_regions(run, totals):
    run(PROGRAM, "stat", "-e", "page-faults", "--json", "run.json")
    check(totals, "run.json", "page-faults")


def test_one_region_serves_threads_and_recursion(run, totals):
    run("""
        import threading
        @rpapi.region("down")
        def down(depth):
            if depth:
                down(depth - 1)
        threads = [threading.Thread(target=lambda: [down(1) for _ in range(500)]) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """)
    assert totals("papi_hl_output", "calls") == {"down": 2000, "down/down": 2000}


@pytest.mark.parametrize("file", ["libpapi.so", "libpapi.so.7.0", "libpapi.so.7.2"])
def test_regions_nest_with_those_of_c_code(run, totals, file):
    run(f"""
        import ctypes
        c = ctypes.CDLL(str(rpapi.prefix() / "lib/{file}"))
        with rpapi.region("python"), rpapi.count("page-faults"):
            c.PAPI_hl_region_begin(b"c")
            c.PAPI_hl_region_end(b"c")
        assert len({{line.split("/", 1)[1] for line in open("/proc/self/maps") if "/libpapi." in line}}) == 1
    """)
    assert totals("papi_hl_output", "calls") == {"python": 1, "python/c": 1}


def test_c_code_that_loads_later_gets_the_same_library(run, totals):
    run("""
        import ctypes
        with rpapi.region("python"):
            c = ctypes.CDLL("libpapi.so.7.2")
            c.PAPI_hl_region_begin(b"c")
            c.PAPI_hl_region_end(b"c")
        rpapi.EventSet("page-faults")
        c.PAPI_shutdown()
        with rpapi.count("page-faults") as counts:
            touch_pages(100)
        assert counts["page-faults"] >= 100
    """)
    assert totals("papi_hl_output", "calls") == {"python": 1, "python/c": 1}


def test_an_end_without_a_beginning_raises(run):
    done = run("""
        with rpapi.region("open"):
            rpapi.region("other").__exit__(KeyError, KeyError(), None)
            try:
                rpapi.region("other").__exit__(None, None, None)
            except rpapi.Error as error:
                print(error)
    """)
    assert done.stdout.startswith("cannot end the region 'other': ")


def test_what_would_give_wrong_counts_is_refused():
    def generator():
        yield

    async def coroutine():
        pass

    for function in (generator, coroutine, contextlib.contextmanager(generator)):
        with pytest.raises(TypeError, match="use 'with'"):
            rpapi.region("lazy")(function)
    for other in (Exception, staticmethod(len)):
        with pytest.raises(TypeError, match="only functions"):
            rpapi.region("other")(other)
    with pytest.raises(TypeError, match="name must be a str, not function"):
        rpapi.region(generator)
    with pytest.raises(ValueError, match="NUL"):
        rpapi.region("a\0b")


def test_a_region_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(rpapi.region("work"))).name == "work"
