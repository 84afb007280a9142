"""Times each op beside NumPy's, and prints the worst ratio. Above 1, tenq is ahead.

The cases below 0.9, or else the worst few, go to standard error.
"""

import argparse
import functools
import re
import statistics
import sys
import timeit
import warnings

import in_program
import numpy as np
from cases import FAMILIES

import tenq

TURN = 200e-6  # seconds
TURNS = 2
TURNS_IF_BEHIND = 15
SHOWN = 12


@functools.cache
def operands(dtype, shape):
    rng = np.random.default_rng(0)
    x, y = (rng.uniform(1, 9, shape) for _ in "xy")
    x, y = (each > 5 if dtype == "bool" else each.astype(dtype) for each in (x, y))
    arrays = {"x": x, "y": y, "row": y[0].copy(), "column": y[:, :1].copy()}
    arrays |= {"mask": rng.random(shape) < 0.5, "index": rng.permutation(min(shape))}
    return arrays, in_program.scope_of(arrays)


def best_times(timers, turns):
    """The two take turns, so that a slow spell of the machine falls on both."""
    firsts = [timer.timeit(1) for timer in timers]
    counts = [
        1 if first > TURN else 1 + int(TURN / timer.timeit(4) * 4)
        for timer, first in zip(timers, firsts, strict=True)
    ]
    times = [
        [timer.timeit(n) / n for timer, n in zip(timers, counts, strict=True)] for _ in range(turns)
    ]
    return [min(side) for side in zip(*times, strict=True)]


def measure(ours, theirs, dtype, shape, from_python):
    arrays, scope = operands(dtype, shape)
    if from_python:
        tensors = {name: tenq.to_tensor(array) for name, array in arrays.items()}
        timer = timeit.Timer(ours, globals=tensors | {"tenq": tenq})
    else:
        timer = in_program.Timer(ours.removeprefix("tenq."), arrays, scope)
    timers = (
        timer,
        timeit.Timer(theirs, globals=arrays | {"np": np, "rng": np.random.default_rng(0)}),
    )
    times = best_times(timers, TURNS)
    return times if times[0] < times[1] else best_times(timers, TURNS_IF_BEHIND)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+", choices=FAMILIES)
    parser.add_argument("--match", help="a regular expression for the names of cases")
    parser.add_argument(
        "--from-python", action="store_true", help="call tenq.OP, not an op of a program"
    )
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for *statements, dtypes, shapes in (
        case for name in given.families for case in FAMILIES[name]()
    ):
        for dtype, shape in ((dtype, shape) for dtype in dtypes for shape in shapes):
            name = f"{statements[0].removeprefix('tenq.')} {dtype}{list(shape)}"
            if re.search(given.match or "", name):
                ours, theirs = measure(*statements, dtype, shape, given.from_python)
                rows.append((theirs / ours, name, ours, theirs))
    rows.sort()
    ratios = [row[0] for row in rows]
    behind, middle = sum(ratio < 0.9 for ratio in ratios), statistics.median(ratios)
    for ratio, name, ours, theirs in rows[: max(behind, SHOWN)]:
        print(
            f"{ratio:7.2f}  {name:56}{ours * 1e6:10.2f} µs, NumPy {theirs * 1e6:.2f}",
            file=sys.stderr,
        )
    print(f"{len(rows)} cases, {behind} below 0.9, median {middle:.2f}", file=sys.stderr)
    print(ratios[0])


if __name__ == "__main__":
    main()
