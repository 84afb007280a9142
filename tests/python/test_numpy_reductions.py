import os
import subprocess
import sys

import numpy as np
import pytest
from against_numpy import (
    DTYPES,
    FLOATS,
    REALS,
    assert_near,
    assert_same,
    broadcasting,
    pick,
    random_array,
    random_shape,
    run,
    widest,
)

import tenq

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# These are long enough to be shared among workers.
LARGE = [(300007,), (3, 100003), (100003, 3), (601, 1031), (5, 300, 200)]


def cases(seed, dtypes, wild=True, one_axis=False):
    rng = np.random.default_rng(seed)
    for shape in [*(random_shape(rng) for _ in range(150)), *LARGE]:
        x = random_array(rng, pick(rng, dtypes), shape, wild)
        axes = [int(each) - x.ndim * int(rng.integers(2)) for each in rng.permutation(x.ndim)]
        choices = [None, *axes] if one_axis else [None, *axes, tuple(axes[:2]), tuple(axes[1:])]
        axis = pick(rng, choices)
        yield x, None if axis == () else axis, bool(rng.integers(2))


@pytest.mark.parametrize("op", ["max", "min", "argmax", "argmin", "any", "all"])
def test_an_exact_reduction_agrees(op):
    for x, axis, keep in cases(1, DTYPES if op in ("any", "all") else REALS, one_axis="arg" in op):
        try:
            expected = getattr(np, op)(x, axis=axis, keepdims=keep)
        except ValueError:
            with pytest.raises(ValueError, match="no elements"):
                run(op, x, axis=axis, keepdim=keep)
        else:
            assert_same(run(op, x, axis=axis, keepdim=keep), expected, (x.dtype, x.shape, axis))


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_argmax_finds_the_first_of_two_anywhere(dtype):
    rng = np.random.default_rng(2)
    for length in [2, 63, 64, 65, 129, 200, 257, 4097, 16385, 70001] * 4:
        x, places = np.zeros(length, dtype), rng.integers(length, size=2)
        x[places] = np.nan if dtype.kind == "f" and rng.integers(2) else 1
        assert run("argmax", x) == places.min()
        assert run("argmin", ~x if dtype.kind != "f" else -x) == places.min()


@pytest.mark.parametrize("op", ["sum", "mean"])
def test_sums_are_within_4_epsilons_of_the_sum_of_sizes(op):
    function = getattr(np, op)
    for x, axis, keep in [*cases(3, DTYPES, wild=False), *cases(4, REALS[:9])]:
        got, expected = run(op, x, axis=axis, keepdim=keep), function(x, axis, keepdims=keep)
        if expected.dtype.kind in "iu":
            assert_same(got, expected)
        else:
            exact, scale = (function(y, axis, keepdims=keep) for y in (widest(x), abs(widest(x))))
            assert_near(got, np.asarray(exact), expected.dtype, 4, scale, (x.shape, axis))


@pytest.mark.parametrize("op", ["sum", "mean", "std", "softmax"])
def test_nan_and_infinities_spread_as_in_numpy(op):
    x = np.ones((5, 70), "float32")
    x[0, 3], x[1, 69], x[2, 0], x[3, :2] = np.nan, np.inf, -np.inf, (np.inf, -np.inf)
    expected = softmax(x, 1) if op == "softmax" else getattr(np, op)(x, 1)
    np.testing.assert_allclose(run(op, x, axis=1), expected, rtol=1e-6)


def test_a_long_float32_sum_is_as_accurate_as_numpy():
    rng = np.random.default_rng(5)
    x = rng.random((12, 300007), "float32")
    exact = x.sum(1, "float64")
    assert abs(run("sum", x, 1) - exact).max() <= abs(x.sum(1) - exact).max() + 2**-6


def test_std_is_within_8_epsilons_of_the_root_mean_square():
    for x, axis, keep in cases(6, DTYPES, wild=False):
        ddof = x.size % 2
        got = run("std", x, axis=axis, unbiased=bool(ddof), keepdim=keep)
        exact = np.asarray(widest(x).std(axis, ddof=ddof, keepdims=keep))
        scale = np.sqrt(np.mean(abs(widest(x)) ** 2, axis, keepdims=keep))
        assert_near(got, exact, x.std().dtype, 8, np.fmax(scale, exact), (x.shape, axis))


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


def test_softmax_is_within_8_epsilons_of_its_largest():
    for x, axis, _ in cases(7, REALS + FLOATS * 3, wild=False, one_axis=True):
        along = (-1 if axis is None else axis) if x.ndim else None
        dtype = x.dtype if x.dtype.kind == "f" else np.dtype("float64")
        exact = np.asarray(softmax(widest(x.astype(dtype)), along))
        scale = exact.max(along, keepdims=True, initial=0)
        assert_near(run("softmax", x, axis), exact, dtype, 8, scale, (x.shape, axis))


def check_product(x, y, flip_x=False, flip_y=False):
    given = [a.mT.copy() if flip and a.ndim > 1 else a for a, flip in ((x, flip_x), (y, flip_y))]
    got = run("matmul", *given, transpose_x=flip_x, transpose_y=flip_y)
    dtype = np.result_type(x, y)
    if dtype.kind in "fc":
        x, y = (each.astype(np.result_type(each, "float64")) for each in (x, y))
        epsilons = 2 + np.sqrt(x.shape[-1])
        assert_near(got, np.asarray(x @ y), dtype, epsilons, abs(x) @ abs(y), (x.shape, y.shape))
    else:
        assert_same(got, x @ y)


def test_matmul_agrees():
    rng = np.random.default_rng(8)
    for _ in range(400):
        stack, usual = random_shape(rng, most=6)[:3], pick(rng, DTYPES + DTYPES[-4:])
        rows, depth, columns = (pick(rng, [0, 1, 1, 1, 2, 3, 7, 8, 17, 40]) for _ in range(3))
        left, right = (
            (*broadcasting(rng, stack), rows, depth),
            (*broadcasting(rng, stack), depth, columns),
        )
        x, y = (
            random_array(rng, dtype, shape if rng.random() < 0.8 else (depth,), dtype.kind in "iu")
            for dtype, shape in ((usual, left), (pick(rng, [usual, usual, DTYPES[1]]), right))
        )
        check_product(x, y, bool(rng.integers(2)), bool(rng.integers(2)))


@pytest.mark.parametrize(
    "sides",
    [
        (1100, 70, 530),
        (1, 700, 1100),
        (1100, 700, 1),
        (1025, 300, 17),
        (17, 500, 529),
        (1, 200003, 1),
    ],
)
def test_matmul_agrees_across_tiles(sides):
    rng = np.random.default_rng(9)
    x, y = rng.random(sides[:2], "float32"), rng.random(sides[1:], "float32")
    for flips in range(4):
        check_product(x, y, bool(flips & 1), bool(flips & 2))


def python(script, **environment):
    command = [sys.executable, "-c", "import os, numpy as np, tenq\n" + script]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def test_the_bits_are_the_same_on_one_core():
    script = """
import hashlib
tenq.seed(1)
x = np.random.default_rng(1).random((1203, 701), "float32")
results = [tenq.matmul(x, x, transpose_x=True), tenq.sum(tenq.reshape(x, [-1, 3]), 0)]
results += [tenq.randn([99999])]
results += [op(x, axis) for op in (tenq.sum, tenq.std, tenq.softmax) for axis in (None, 0, 1)]
print([hashlib.md5(np.asarray(each).tobytes()).hexdigest() for each in results])
"""
    alone = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert python(script) == python(alone + script)


def test_libraries_load_on_first_use_and_leave_the_process_alone():
    script = """
def state():
    maps = open("/proc/self/maps").read()
    return "libmvec" in maps, maps.count("libopenblas"), len(os.listdir("/proc/self/task"))
x = np.ones((30, 30), "float32")
assert np.asarray(tenq.add(x, x)).max() == 2
before, environment = state(), os.popen("env").read()
assert (np.asarray(tenq.matmul(x, tenq.exp(x - 1))) == x @ x).all()
after = state()
assert environment == os.popen("env").read()
print(before[0], after[0], after[1] > before[1], after[2] - before[2])
"""
    has_libmvec = os.uname().machine == "x86_64"
    assert python(script, OPENBLAS_NUM_THREADS="2") == f"False {has_libmvec} True 0\n"


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer keeps a record of each thread")
def test_a_thread_that_multiplied_leaves_no_memory_behind():
    script = """
import threading
for threads in 100, 1500:
    for _ in range(threads):
        thread = threading.Thread(target=tenq.matmul, args=(np.ones((3, 40)), np.ones((40, 3))))
        thread.start()
        thread.join()
    print(open("/proc/self/status").read().split("RssAnon:")[1].split()[0])
"""
    before, after = map(int, python(script).split())
    assert after - before < 1000  # KiB; a cache for each would be twice that


@pytest.mark.parametrize(
    "bounds", [(5,), (0,), (-3,), (2, 1300), (9, -9, -4), (9, 2), (2**62, 2**62 + 9, 2)]
)
def test_arange_counts_integers_exactly(bounds):
    assert_same(run("arange", *bounds), np.array(range(*bounds), "int64"))
    assert_same(run("arange", *map(np.array, bounds)), np.array(range(*bounds), "int64"))


@pytest.mark.parametrize(
    "bounds", [(0, 5.5, 1), (0, 1, 0.1), (1, -300, -0.37), (1e9, 1e9 + 1, 0.25)]
)
def test_arange_is_within_2_epsilons_of_its_largest(bounds):
    exact = bounds[0] + bounds[2] * widest(np.arange(len(np.arange(*bounds))))
    assert_near(run("arange", *bounds), exact, FLOATS[1], 2, abs(exact).max())
    assert_near(run("arange", *bounds, dtype="float64"), exact, FLOATS[2], 2, abs(exact).max())


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_randn_is_normal(dtype):
    tenq.seed(1)
    x = run("randn", [100000], dtype.name)
    assert x.dtype == dtype
    x = x.astype("float64")
    below = [(x < limit).mean() for limit in (-3, -2, -1, 0, 1, 2, 3)]
    normal = [0.00135, 0.02275, 0.15866, 0.5, 0.84134, 0.97725, 0.99865]
    np.testing.assert_allclose(below, normal, atol=0.005)
    assert abs(x.std() - 1) < 0.01 and abs(np.corrcoef(x[1:], x[:-1])[0, 1]) < 0.015
