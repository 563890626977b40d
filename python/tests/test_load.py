import subprocess
from pathlib import Path

import pandas
import pytest
import rpapi
from pytest import approx


def test_names_stay_as_they_are(run):
    names = ["007", "=1+2", "-x", "'quoted'", 'a,"b"\nc\\n', "größe", "nan"]
    run(f"""
        for name in {names!r}:
            with rpapi.region(name):
                pass
    """)
    assert {row["region"] for row in rpapi.load("papi_hl_output")} == set(names)


@pytest.mark.filterwarnings("ignore:.*rank")
def test_ranks_are_merged_or_chosen(run):
    for rank in (0, 1):
        program = f"with rpapi.region('solve'): touch_pages({1000 + 2000 * rank})"
        launcher = {"PMI_RANK": str(rank), "PMI_SIZE": "2", "PAPI_RUN_ID": "one"}
        run(program, "stat", "-e", "page-faults", "-o=-run", **launcher)

    def solve(**options):
        frame = pandas.DataFrame(rpapi.load(Path("-run"), **options))
        chosen = "region == 'solve' and name == 'page-faults' and scope == 'inclusive'"
        return frame.query(chosen).iloc[0]

    assert solve().total == approx(4000, abs=60)
    assert (solve().ranks, solve().max_rank) == (2, 1)
    assert solve(rank=0).total == approx(1000, abs=30)
    with pytest.raises(rpapi.Error, match="its highest rank is 1"):
        solve(rank=9)


@pytest.mark.filterwarnings("ignore:.*symbol")
def test_a_profile_gives_its_functions(run):
    run("touch_pages(5000)", "record", "-e", "minor-faults@1")
    frame = pandas.DataFrame(rpapi.load("papi-profile.json"))
    assert frame.set_index("name").total["touch_pages"] == approx(5000, abs=60)


def test_missing_data_is_not_passed_over(run):
    with pytest.raises(rpapi.Error, match="cannot load 'absent'"):
        rpapi.load("absent")
    papi = rpapi.prefix() / "bin/papi"
    subprocess.run([papi, "stat", "-q", "-e", "task-clock", "-o", "run", "false"])
    with pytest.warns(UserWarning, match="status 1"):
        assert rpapi.load("run")
    Path("run/rank_000001.json").write_text('{"format": "papi-stat", "ver')
    with pytest.raises(rpapi.Error, match="rank_000001.json"):
        rpapi.load("run")
