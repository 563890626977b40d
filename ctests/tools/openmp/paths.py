"""usage: papi report --folded FILE | paths.py PATH...

Checks where the samples are. Each PATH is as `main;outer;leaf`, without the functions that the
compilers outline. Of the samples that pass through any PATH's leaf, 99% must be on one of the PATHs,
and each PATH must have some. `PATH>=SHARE*OTHER` asks instead that it have so much of what OTHER has.
"""

import re
import sys
from collections import Counter

NOT_THE_AUTHORS = re.compile(
    r"omp_outlined|omp_task_entry|_omp_fn|^spin$|^MAIN$|^all_constructs$"
)
# What a thread is doing at a place does not change the place.
STATES = ("<kernel>", "<sleeping>", "<waiting for a CPU>")
# The C library has a memset for each kind of CPU, whose name is known only with its debug symbols.
MEMSET = re.compile(r"(?<=;clear;)(\w*memset\w*|libc\.so\.6\+\w+)(;.*)?$")


def read() -> Counter[str]:
    paths: Counter[str] = Counter()
    for line in sys.stdin:
        stack, value = line.rsplit(" ", 1)
        frames = [frame.removeprefix("constructs::") for frame in stack.split(";")]
        frames = [frame for frame in frames if frame not in STATES]
        start = frames.index("main") if "main" in frames else 0
        own = [frame for frame in frames[start:] if not NOT_THE_AUTHORS.search(frame)]
        paths[MEMSET.sub("memset", ";".join(own))] += int(value)
    return paths


def main() -> None:
    paths = read()
    for path, value in paths.most_common():
        print(value, path)
    expected = []
    for claim in sys.argv[1:]:
        if comparison := re.fullmatch(r"(.*)>=(.*?)\*(.*)", claim):
            path, share, other = comparison.groups()
            assert paths[path] >= float(share) * paths[other] > 0, claim
        else:
            assert paths[claim] > 0, f"nothing is at {claim}"
            expected.append(claim)
    leaves = {path.split(";")[-1] for path in expected}
    total = sum(value for path, value in paths.items() if leaves & set(path.split(";")))
    right = sum(paths[path] for path in expected)
    assert right >= 0.99 * total, f"only {right} of {total} are on the expected paths"


main()
