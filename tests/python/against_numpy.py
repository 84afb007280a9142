"""Seeded arrays, and what it means to agree with NumPy. docs/ops.md states the tolerances."""

import numpy as np

import tenq

SIGNED = [np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)]
INTEGERS = SIGNED + [np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype(f"float{bits}") for bits in (16, 32, 64)]
COMPLEXES = [np.dtype("complex64"), np.dtype("complex128")]
REALS = [np.dtype(bool), *INTEGERS, *FLOATS]
DTYPES = REALS + COMPLEXES
LENGTHS = [0, 1, 1, 1, 2, 3, 3, 4, 5, 8, 16, 17, 33, 67, 130, 257, 1031, 4099, 20011]


def run(op, *args, **keyed):
    result = getattr(tenq, op)(*args, **keyed)
    return [np.asarray(part) for part in result] if op == "split" else np.asarray(result)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_shape(rng, least_rank=0, most=30000):
    shape = []
    for _ in range(rng.integers(least_rank, 5)):
        length = pick(rng, LENGTHS)
        shape.append(length if length <= most else 2)
        most //= max(shape[-1], 1)
    return tuple(shape)


def broadcasting(rng, shape):
    """A shape that broadcasts to `shape`."""
    if rng.random() < 0.4:
        return shape
    return tuple(n if rng.random() < 0.6 else 1 for n in shape[rng.integers(len(shape) + 1) :])


def extremes(dtype):
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return np.array([0, 1, info.min, info.min + 1, info.max, info.max - 1], dtype)
    info = np.finfo(dtype)
    sizes = [0, 0.5, 1, 1.5, 2.5, info.smallest_subnormal, info.tiny / 4, info.tiny, info.max]
    return np.array([np.nan, np.inf, -np.inf, *sizes, *(-np.array(sizes))], dtype)


def random_array(rng, dtype, shape, wild=True):
    """Ordinary values, and if `wild` also any bits at all, and the dtype's extremes."""
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < pick(rng, [0, 0.001, 0.5, 0.999, 1]))
    if dtype.kind == "c":
        result = np.empty(shape, dtype)
        result.real, result.imag = (random_array(rng, result.real.dtype, shape, wild) for _ in "ri")
        return result
    ordinary = rng.normal(0, 3, shape) if dtype.kind == "f" else rng.integers(-20, 20, shape)
    result = np.asarray(ordinary).astype(dtype)
    if wild:
        bits = np.frombuffer(rng.bytes(result.nbytes), dtype).reshape(shape)
        for odd in bits, rng.choice(extremes(dtype), shape):
            result = np.where(rng.random(shape) < pick(rng, [0, 0.002, 0.3]), odd, result)
    return result


def widest(x):
    """`x` with so many digits that NumPy's own rounding does not count."""
    return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)


def assert_same(got, expected, note=None):
    """All NaNs are alike, and so are the two zeros."""
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), note
    assert np.array_equal(got, expected, equal_nan=got.dtype.kind in "fc"), note


def assert_near(got, exact, dtype, epsilons, scale=None, note=None):
    """Within `epsilons` of `scale`, by default the result, or of the smallest normal number."""
    assert (got.dtype, got.shape) == (dtype, exact.shape), note
    info, rounded = np.finfo(dtype), exact.astype(dtype)
    epsilons = min(epsilons, 1) if dtype == np.float16 else epsilons
    bound = epsilons * info.eps * np.maximum(abs(exact if scale is None else scale), info.tiny)
    is_near = np.isfinite(exact) & (abs(widest(got) - exact) <= bound)
    good = is_near | (got == rounded) | (np.isnan(got) & np.isnan(exact))
    assert good.all(), (note, got[~good][:3], exact[~good][:3])
