import ml_dtypes
import numpy as np
import pytest
from against_numpy import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    INTEGERS,
    REALS,
    SIGNED,
    assert_near,
    assert_same,
    broadcasting,
    extremes,
    pick,
    random_array,
    random_shape,
    run,
    widest,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMBERS, BITS = REALS[1:], REALS[:9]
# op: NumPy's function, the number of operands, and the dtypes on which the two agree exactly.
EXACT = {
    "add": (np.add, 2, DTYPES),
    "subtract": (np.subtract, 2, DTYPES[1:]),
    "multiply": (np.multiply, 2, REALS),
    "divide": (np.divide, 2, REALS),
    "floor_divide": (np.floor_divide, 2, REALS),
    "remainder": (np.remainder, 2, REALS),
    "maximum": (np.maximum, 2, REALS),
    "minimum": (np.minimum, 2, REALS),
    "equal": (np.equal, 2, DTYPES),
    "not_equal": (np.not_equal, 2, DTYPES),
    "less_than": (np.less, 2, REALS),
    "less_equal": (np.less_equal, 2, REALS),
    "greater_than": (np.greater, 2, REALS),
    "greater_equal": (np.greater_equal, 2, REALS),
    "logical_and": (np.logical_and, 2, DTYPES),
    "logical_or": (np.logical_or, 2, DTYPES),
    "logical_xor": (np.logical_xor, 2, DTYPES),
    "logical_not": (np.logical_not, 1, DTYPES),
    "bitwise_and": (np.bitwise_and, 2, BITS[:-1]),
    "bitwise_or": (np.bitwise_or, 2, BITS[:-1]),
    "bitwise_xor": (np.bitwise_xor, 2, BITS[:-1]),
    "bitwise_not": (np.invert, 1, BITS),
    "neg": (np.negative, 1, DTYPES[1:]),
    "abs": (np.abs, 1, REALS),
    "square": (np.square, 1, REALS),
    "sqrt": (np.sqrt, 1, REALS),
    "relu": (lambda x: np.maximum(x, x.dtype.type(0)), 1, REALS),
    "floor": (np.floor, 1, NUMBERS),
    "ceil": (np.ceil, 1, NUMBERS),
    "round": (np.round, 1, NUMBERS),
    "isnan": (np.isnan, 1, DTYPES),
    "isfinite": (np.isfinite, 1, DTYPES),
    "clip": (np.clip, 3, REALS),
    "where": (np.where, 3, DTYPES),
}
FUNCTIONS = ["exp", "log", "sin", "cos", "tanh"]


def random_operands(rng, count, dtypes):
    shape, usual = random_shape(rng, most=3000), pick(rng, dtypes)
    chosen = [usual if rng.random() < 0.7 else pick(rng, dtypes) for _ in range(count)]
    return [random_array(rng, dtype, broadcasting(rng, shape)) for dtype in chosen]


@pytest.mark.parametrize("op", EXACT)
def test_an_exact_op_agrees(op):
    function, count, dtypes = EXACT[op]
    rng = np.random.default_rng(1)
    for _ in range(80):
        operands = random_operands(rng, count, dtypes)
        if op in ("floor_divide", "remainder") and np.result_type(*operands).kind != "f":
            operands[1][operands[1] == 0] = 1
        assert_same(run(op, *operands), function(*operands), operands)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_numbers_are_weak(dtype):
    x = random_array(np.random.default_rng(2), dtype, (131,))
    for low, high in [(2, 7), (0.5, 7), (False, 2.5)]:
        assert_same(run("where", x != 0, x, high), np.where(x != 0, x, high))
        assert_same(run("where", x, low, high), np.where(x, low, high))
        if dtype.kind != "c":
            assert_same(run("clip", x, low, high), np.clip(x, low, high))
            assert_same(run("clip", x, min=low), np.clip(x, low, None))
            assert_same(run("clip", x, max=high), np.clip(x, None, high))
    if dtype.kind in "iu":
        assert_same(run("clip", x, -1000, 2**63), np.clip(x, -1000, 2**63))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_divide_by_any_one_number(dtype):
    rng = np.random.default_rng(3)
    x = np.concatenate([extremes(dtype), np.frombuffer(rng.bytes(2000), dtype)])
    powers = (np.uint64(1) << np.arange(8 * dtype.itemsize, dtype=np.uint64)).astype(dtype)
    for y in {*x[:60], *powers, *(powers - 1), *(powers + 1), *(-powers)} - {0}:
        assert_same(run("floor_divide", x, int(y)), x // y, y)
        assert_same(run("remainder", x, int(y)), x % y, y)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_a_real_function_is_within_4_epsilons(op):
    rng, function = np.random.default_rng(4), getattr(np, op)
    for dtypes in [REALS, FLOATS] * 40:
        (x,) = random_operands(rng, 1, dtypes)
        dtype = function(x).dtype
        assert_near(run(op, x), function(widest(x.astype(dtype))), dtype, 4)


def test_sigmoid_is_within_6_epsilons():
    rng = np.random.default_rng(5)
    for _ in range(60):
        (x,) = random_operands(rng, 1, FLOATS)
        exact = 1 / (1 + np.exp(-widest(x)))
        floor = np.finfo(x.dtype).tiny / np.finfo(x.dtype).eps
        assert_near(run("sigmoid", x), exact, x.dtype, 6, np.maximum(exact, floor))


def test_pow_agrees():
    rng = np.random.default_rng(6)
    for _ in range(80):
        x, y = random_operands(rng, 2, FLOATS)
        x, y = (np.where(np.isnan(each), each.dtype.type("nan"), each) for each in (x, y))
        assert_near(run("pow", x, y), widest(x) ** widest(y), np.result_type(x, y), 4)
        assert_same(run("pow", x, 2), np.square(x))
        assert_same(run("pow", x, 0.5), np.sqrt(x))
        x, y = random_operands(rng, 2, BITS[:-1])
        y[y < 0] = 3
        assert_same(run("pow", x, y), np.power(x, y))


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_functions_are_within_4_epsilons(dtype):
    rng = np.random.default_rng(7)
    x, y = (random_array(rng, dtype, (301,), wild=False) for _ in "xy")
    for op in [*FUNCTIONS, "sqrt", "square"]:
        assert_near(run(op, x), getattr(np, op)(widest(x)), dtype, 4, note=op)
    for op in "multiply", "divide":
        assert_near(run(op, x, y), getattr(np, op)(widest(x), widest(y)), dtype, 4, note=op)
    exact = widest(x) ** widest(y)
    assert_near(run("pow", x, y), exact, dtype, 4, exact * (1 + abs(y * np.log(x))))
    assert_near(run("abs", x), abs(widest(x)), x.real.dtype, 2)


@pytest.mark.parametrize("op", [*FUNCTIONS, "sigmoid", "pow"])
@pytest.mark.parametrize("dtype", FLOATS[1:], ids=str)
def test_an_element_has_the_same_bits_anywhere(op, dtype):
    rng = np.random.default_rng(8)
    bits = np.frombuffer(rng.bytes(400 * dtype.itemsize), dtype)
    x = rng.permutation(np.concatenate([bits, rng.normal(0, 9, 600).astype(dtype)]))
    operands = [x, x[::-1].copy()] if op == "pow" else [x]
    whole = run(op, *operands)
    for count in [1, 1, 1, 3, 15, 17, 33, 1000] * 8:
        some = rng.permutation(len(x))[:count]
        assert run(op, *(each[some] for each in operands)).tobytes() == whole[some].tobytes()


@pytest.mark.parametrize("op", ["sqrt", "exp", "sigmoid", "round", "relu", "softmax", "std", "max"])
def test_bfloat16_is_computed_in_float32(op):
    x = np.random.default_rng(9).uniform(0, 9, 301).astype(ml_dtypes.bfloat16)
    assert run(op, x).tobytes() == run(op, x.astype("float32")).astype(x.dtype).tobytes()


def test_casts_agree_where_numpy_defines_them():
    rng = np.random.default_rng(10)
    for source in DTYPES:
        for target in DTYPES:
            saturates = source.kind in "fc" and target.kind in "iu"
            x = random_array(rng, source, (131,), wild=not saturates)
            x = abs(x).astype(source) if saturates and target not in SIGNED else x
            assert_same(run("cast", x, target.name), x.astype(target), (source, target))
