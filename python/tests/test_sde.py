import glob

import pytest
import rpapi


def test_a_set_reads_counters_and_gauges():
    steps = rpapi.Counter("solver", "steps", "Steps of the solver")
    residual = rpapi.Gauge("solver", "residual")
    steps.add(100)
    with rpapi.count("sde:::solver::steps", residual.event, "page-faults") as counts:
        steps.add()
        rpapi.Counter("solver", "steps").add(1 << 40)
        rpapi.Gauge("solver", "residual").set(0.25)
    assert counts[steps.event] == (1 << 40) + 1
    assert counts[residual.event] == 0.25
    listed = {event.name: event.description for event in rpapi.events("sde")}
    assert listed[steps.event] == "Steps of the solver"


def test_an_event_may_be_named_before_it_exists():
    with rpapi.count("sde:::late::level", "sde:::late::misspelt") as counts:
        rpapi.Gauge("late", "level").set(-1)
    assert counts["sde:::late::level"] == -1.0
    assert "<no value>" in repr(counts)
    with pytest.raises(rpapi.Error, match="check its spelling"):
        counts["sde:::late::misspelt"]


def test_papi_stat_reads_them_at_exit(run, totals):
    events = "sde:::solver::steps,sde:::solver::residual"
    program = """
        steps = rpapi.Counter("solver", "steps")
        steps.add(2)
        with rpapi.region("solve"):
            steps.add(40)
        rpapi.Gauge("solver", "residual").set(0.5)
    """
    run(program, "stat", "-e", events, "--json", "run.json")
    assert totals("run.json", "sde:::solver::steps") == {
        "(whole command)": 42,
        "solve": 40,
    }
    assert totals("run.json", "sde:::solver::residual")["(whole command)"] == 0.5


def test_misuse_is_refused():
    counter, gauge = rpapi.Counter("misuse", "count"), rpapi.Gauge("misuse", "level")
    for kind, library, name in [
        (rpapi.Gauge, "misuse", "count"),
        (rpapi.Counter, "misuse", "level"),
        (rpapi.Counter, "misuse", "x" * 2000),
        (rpapi.Gauge, "misuse", ""),
        (rpapi.Counter, "", "count"),
    ]:
        with pytest.raises(rpapi.Error, match="cannot export"):
            kind(library, name)
    with pytest.raises(TypeError):
        counter.add(0.5)
    with pytest.raises(OverflowError):
        counter.add(1 << 63)
    with pytest.raises(TypeError):
        gauge.set("high")


def test_papi_record_takes_no_gauge_for_a_count(run):
    run(
        'rpapi.Gauge("solver", "residual").set(0.5)',
        "record",
        "-e",
        "sde:::solver::residual",
    )
    with pytest.warns(UserWarning) as notes:
        assert rpapi.load("papi-profile.json") == []
    assert any("is a gauge" in str(note.message) for note in notes)


def test_papis_own_libsde_gives_no_wrong_number(run):
    theirs = glob.glob("/usr/lib/*-linux-gnu/libsde.so.1")
    if not theirs:
        pytest.skip("needs Debian's libsde1")
    done = run(f"""
        import ctypes
        ctypes.CDLL({theirs[0]!r})
        steps = rpapi.Counter("solver", "steps")
        with rpapi.count(steps.event) as counts:
            steps.add(3)
        try:
            counts[steps.event]
        except rpapi.Error as error:
            print(error)
    """)
    assert "PAPI's own libsde was loaded first" in done.stdout
