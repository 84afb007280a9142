"""usage: step.py tenq|paddle [VARIABLE=VALUE]...

Prints the seconds for one Executor.run of a four-way switch. Both run the same lines.
"""

import importlib
import os
import sys
import time

import numpy as np

SECONDS = float(os.environ.get("BENCH_SECONDS", 1))
MISSING = 77


def main(name: str, *settings: str) -> None:
    os.environ.update((setting.split("=") for setting in settings), GLOG_minloglevel="2")
    try:
        framework = importlib.import_module(name)
    except ImportError:
        if name == "tenq":
            raise
        sys.exit(MISSING)
    framework.enable_static()
    static = framework.static
    program = static.Program()
    with static.program_guard(program, static.Program()):
        x = static.data("x", [6], "float32")
        index = static.data("index", [1], "int32")
        branches = [lambda: x + 1, lambda: x * 2, lambda: x - 3, lambda: x * x]
        y = static.nn.switch_case(index, branches)
    executor = static.Executor(framework.CPUPlace())

    values = np.arange(6, dtype=np.float32)
    expected = [values + 1, values * 2, values - 3, values * values]
    routes = np.random.default_rng(0).integers(4, size=256)
    feeds = [{"x": values, "index": np.array([route], np.int32)} for route in routes]
    for seconds in SECONDS / 2, SECONDS:
        start, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            results = [executor.run(program, feed=feed, fetch_list=[y]) for feed in feeds]
            steps += len(feeds)
        for route, (result,) in zip(routes, results, strict=True):
            assert np.array_equal(result, expected[route])
    print(elapsed / steps)


if __name__ == "__main__":
    main(*sys.argv[1:])
