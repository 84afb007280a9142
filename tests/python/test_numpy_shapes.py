import numpy as np
import pytest
from against_numpy import DTYPES, INTEGERS, assert_same, pick, random_array, random_shape, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Channels last and first, and enough to be shared among workers.
CHOSEN = [(2, 70, 45, 3), (2, 3, 70, 45), (131, 4), (131, 2), (64, 64), (517, 1031)]


def cases(seed, least_rank=0):
    rng = np.random.default_rng(seed)
    for shape in [
        *(random_shape(rng, least_rank, 6000) for _ in range(200)),
        *CHOSEN[:-1] * 12,
        CHOSEN[-1],
    ]:
        yield rng, random_array(rng, pick(rng, DTYPES), shape)


def some_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def test_shape_reshape_squeeze_and_unsqueeze_agree():
    for rng, x in cases(1):
        assert_same(run("shape", x), np.array(x.shape, "int64"))
        shape = [*x.shape[::-1], 1]
        assert_same(run("reshape", x, np.array(shape)), x.reshape(shape))
        if x.size:
            shape[some_axis(rng, len(shape))] = -1
            assert_same(run("reshape", x, shape), x.reshape(shape))
        assert_same(run("squeeze", x), x.squeeze())
        axes = tuple(int(each) - 2 for each in rng.permutation(x.ndim + 2)[:2])
        first, second = some_axis(rng, x.ndim + 1), some_axis(rng, x.ndim + 2)
        expected = np.expand_dims(np.expand_dims(x, first), second)
        assert_same(run("unsqueeze", x, [first, second]), expected)
        assert_same(run("squeeze", np.expand_dims(x, axes), axes), x)


def test_transpose_agrees():
    for rng, x in cases(2):
        perm = rng.permutation(x.ndim).tolist()
        assert_same(run("transpose", x, perm), x.transpose(perm), (x.shape, perm))
        assert_same(run("transpose", x), x.T, x.shape)


def test_concat_stack_and_split_agree():
    for rng, x in cases(3, least_rank=1):
        axis = some_axis(rng, x.ndim)
        cuts = np.sort(rng.integers(x.shape[axis] + 1, size=rng.integers(4)))
        expected = np.split(x, cuts, axis)
        lengths = [part.shape[axis] for part in expected]
        lengths[some_axis(rng, len(lengths))] = -1
        for got, part in zip(run("split", x, lengths, axis), expected, strict=True):
            assert_same(got, part)
        parts = [*expected, random_array(rng, pick(rng, DTYPES), x.shape)]
        assert_same(run("concat", parts, axis), np.concatenate(parts, axis))
        assert_same(run("split", np.concatenate([x, x], axis), 2, axis)[1], x)
        axis = some_axis(rng, x.ndim + 1)
        assert_same(run("stack", [x, parts[-1], x], axis), np.stack([x, parts[-1], x], axis))


def random_slice(rng, length):
    bounds = [None, None, int(rng.integers(-length - 2, length + 3)), 1, -1, 2**63 - 1, -(2**63)]
    steps = [None, None, None, -1, -1, 2, 3, 4, 7, -2, 2**63 - 1, -(2**63)]
    return slice(
        pick(rng, bounds[:-2] * 4 + bounds), pick(rng, bounds[:3] * 4 + bounds), pick(rng, steps)
    )


def test_slicing_agrees():
    for rng, x in [*cases(4), *cases(5)]:
        index = [
            some_axis(rng, n) if n and rng.random() < 0.3 else random_slice(rng, n) for n in x.shape
        ]
        first, end = np.sort(rng.integers(x.ndim + 1, size=2))
        index[first:end] = [...] if end < x.ndim or rng.integers(2) else []
        index.insert(rng.integers(len(index) + 1), None)
        written = [
            [each.start, each.stop, each.step]
            if isinstance(each, slice)
            else "..."
            if each is ...
            else each
            for each in index
        ]
        assert_same(run("getitem", x, written), x[tuple(index)], (x.shape, index))


def test_slices_by_axes_agree():
    x = np.arange(120).reshape(4, 5, 6)
    assert_same(run("slice", x, [2, 0], [1, -3], [99, np.array(3)]), x[-3:3, :, 1:99])
    assert_same(run("strided_slice", x, [1], [4], [-9], [-2]), x[:, 4:-9:-2])


def test_gather_agrees():
    for rng, x in cases(6, least_rank=1):
        axis, dtype = some_axis(rng, x.ndim), pick(rng, INTEGERS)
        length = min(x.shape[axis], 127)
        shape = random_shape(rng, most=9)[:2] if length else (0,)
        index = rng.integers(-length * (dtype.kind == "i"), max(length, 1), shape).astype(dtype)
        positions = index[:, 0] if shape[1:] == (1,) else index
        assert_same(run("gather", x, index, axis), np.take(x, positions.astype("int64"), axis))


@pytest.mark.parametrize(
    ("mode", "name"),
    [("constant", "constant"), ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_pad_agrees(mode, name):
    for rng, x in cases(7, least_rank=1):
        widths = rng.choice([0, 1, 2, 3, 40 // x.ndim**2], (x.ndim, 2))
        if mode == "constant":
            expected = np.pad(x, widths, constant_values=1)
        elif x.size:
            expected = np.pad(x, widths, name)
        else:
            continue
        assert_same(run("pad", x, widths.ravel().tolist(), mode, 1), expected, (x.shape, widths))


def test_a_short_pad_starts_from_the_last_axis():
    x = np.ones((2, 3, 4), "uint8")
    assert_same(run("pad", x, [1, 2, 3, 4]), np.pad(x, [(0, 0), (3, 4), (1, 2)]))
