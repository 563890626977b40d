"""Reads stored measurements. `papi report` does the work, so the rows are those of its CSV."""

import os
import warnings
from typing import Any

from ._library import Error, prefix


def load(path: str | os.PathLike[str], rank: int | None = None) -> list[dict[str, Any]]:
    """The rows of a run or a profile, as dicts that `pandas.DataFrame` takes.

    `path` is a file or a folder that `papi report` opens. The ranks are merged, unless `rank` chooses
    one. A value that is not known is None, and notes on missing data become warnings.
    """
    # A measured program should not pay for these imports.
    import json
    import subprocess

    command = [os.fspath(prefix() / "bin/papi"), "report", "--rows=-"]
    if rank is not None:
        command.append(f"--rank={rank}")
    done = subprocess.run([*command, "--", path], capture_output=True)
    said = done.stderr.decode(errors="replace").splitlines()
    notes = [line.removeprefix("papi: ") for line in said if line]
    if done.returncode:
        cause = "\n".join(notes) or f"papi report ended with status {done.returncode}"
        raise Error(f"cannot load {os.fspath(path)!r}: {cause}")
    for note in notes:
        warnings.warn(note, stacklevel=2)
    heading, *rows = map(json.loads, done.stdout.splitlines())
    return [dict(zip(heading, row)) for row in rows]
