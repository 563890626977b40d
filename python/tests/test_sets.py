import copy
import gc
import os
import pickle
import threading

import pandas
import pytest
import rpapi
from pytest import approx


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def test_count_gives_values_by_name(touch):
    with rpapi.count("page-faults", "perf::TASK-CLOCK") as counts:
        touch(1000)
        assert counts["page-faults"] == approx(1000, abs=30)
        touch(1000)
    touch(1000)
    assert list(counts) == ["page-faults", "perf::TASK-CLOCK"]
    assert counts["page-faults"] == approx(2000, abs=60)
    assert counts["perf::TASK-CLOCK"] > 0
    assert repr(counts) == repr(dict(counts))
    assert pickle.loads(pickle.dumps(counts)) == counts
    assert pandas.DataFrame([counts])["page-faults"][0] == counts["page-faults"]
    with pytest.raises(KeyError):
        counts["cycles"]


def test_an_exception_passes_and_the_counts_stay(touch):
    before = descriptors()
    with pytest.raises(ZeroDivisionError), rpapi.count("page-faults") as counts:
        touch(500)
        raise ZeroDivisionError
    assert counts["page-faults"] == approx(500, abs=30)
    assert descriptors() == before


def test_blocks_nest(touch):
    with rpapi.count("page-faults") as outer:
        touch(300)
        with rpapi.count("page-faults") as inner:
            touch(700)
    assert inner["page-faults"] == approx(700, abs=30)
    assert outer["page-faults"] == approx(1000, abs=60)


@pytest.mark.parametrize("all_threads, expected", [(False, 0), (True, 3000)])
def test_other_threads_count_only_when_asked(touch, all_threads, expected):
    go = threading.Event()
    older = threading.Thread(target=lambda: go.wait() and touch(1000))
    newer = threading.Thread(target=touch, args=[2000])
    older.start()
    with rpapi.count("page-faults", all_threads=all_threads) as counts:
        go.set()
        newer.start()
        older.join()
        newer.join()
    assert counts["page-faults"] == approx(expected, abs=100)


def test_a_forked_child_has_no_counts_and_goes_on(run):
    done = run("""
        import os, sys
        with rpapi.count("page-faults") as counts:
            child = os.fork()
        if not child:
            try:
                counts["page-faults"]
            except rpapi.Error:
                sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]), counts["page-faults"] > 0)
    """)
    assert (done.stdout, done.stderr) == ("7 True\n", "")


def test_a_set_from_before_a_shutdown_leaves_later_ones_alone(run):
    done = run("""
        import ctypes
        old = rpapi.EventSet("page-faults")
        ctypes.CDLL("libpapi.so.7.2").PAPI_shutdown()
        with rpapi.count("task-clock") as counts:
            try:
                old.read()
            except rpapi.Error as error:
                print(error)
            old.close()
        assert counts["task-clock"] > 0
    """)
    assert "PAPI_shutdown" in done.stdout


@pytest.mark.parametrize("multiplex", [False, True])
def test_the_life_of_a_set(touch, multiplex):
    with rpapi.EventSet("task-clock", multiplex=multiplex) as events:
        events.add("page-faults")
        assert events.events == ("task-clock", "page-faults")
        events.start()
        touch(400)
        first = events.read()
        events.reset()
        touch(900)
        assert events.stop()["page-faults"] == approx(900, abs=30)
        assert first["page-faults"] == approx(400, abs=30)
        events.start()
        assert events.read()["page-faults"] < 30
    with pytest.raises(rpapi.Error, match="closed"):
        events.read()


def test_a_forgotten_set_frees_its_counters():
    before = descriptors()
    events = rpapi.EventSet("page-faults")
    events.start()
    assert descriptors() > before
    with pytest.raises(TypeError):
        copy.copy(events)
    del events
    gc.collect()
    assert descriptors() == before


def test_an_error_has_its_cause_and_leaks_nothing(capfd):
    before = descriptors()
    with pytest.raises(rpapi.Error, match="'page-fault'.*papi list") as raised:
        rpapi.EventSet("task-clock", "page-fault")
    assert raised.value.code == pickle.loads(pickle.dumps(raised.value)).code == -7
    assert descriptors() == before
    assert capfd.readouterr() == ("", "")


def test_a_preset_counts_or_says_why_not():
    if any(event.name == "PAPI_TOT_INS" for event in rpapi.events("perf_event")):
        with rpapi.count("PAPI_TOT_INS") as counts:
            sum(range(100_000))
        assert counts["PAPI_TOT_INS"] > 100_000
    else:
        with pytest.raises(rpapi.Error, match="PAPI_TOT_INS.*hardware counters"):
            rpapi.EventSet("PAPI_TOT_INS")


def test_misuse_is_refused():
    with pytest.raises(rpapi.Error, match="at least one event"), rpapi.count():
        pass
    with pytest.raises(TypeError, match="must be a str, not list"):
        rpapi.EventSet(["page-faults"])
    with pytest.raises(ValueError, match="NUL"):
        rpapi.EventSet("page-faults\0x")
    with rpapi.EventSet("page-faults") as events:
        with pytest.raises(rpapi.Error, match="cannot stop"):
            events.stop()
        events.start()
        with pytest.raises(rpapi.Error, match="cannot count 'task-clock'"):
            events.add("task-clock")
        assert list(events.stop()) == ["page-faults"]


def test_the_list_has_events_that_count():
    events = {event.name: event for event in rpapi.events()}
    clock = events["perf::TASK-CLOCK"]
    assert (clock.component, clock.unit) == ("perf_event", "ns")
    assert clock.description
    of_io = rpapi.events("io")
    assert of_io == [event for event in events.values() if event.component == "io"]
    with rpapi.count(*(event.name for event in of_io)) as counts:
        assert len(counts) == len(of_io) > 0
    with pytest.raises(rpapi.Error, match="choose from perf_event"):
        rpapi.events("nonsense")


def test_the_list_has_the_users_own_events(run, tmp_path):
    (tmp_path / "own.csv").write_text("EVENT,FAULTS,NOT_DERIVED,perf::PAGE-FAULTS\n")
    done = run(
        "print([event.name for event in rpapi.events()].count('FAULTS'))",
        PAPI_USER_EVENTS_FILE="own.csv",
    )
    assert done.stdout == "1\n"


def test_a_disabled_component_says_why(run):
    program = """
        assert "io" not in {event.component for event in rpapi.events()}
        try:
            rpapi.events("io")
        except rpapi.Error as error:
            print(error)
    """
    assert (
        "PAPI_DISABLE_COMPONENTS" in run(program, PAPI_DISABLE_COMPONENTS="io").stdout
    )
