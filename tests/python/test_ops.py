"""Ops that run at once, and the same ops in programs."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenq
from tenq import fluid
from tenq.programs.table import ROWS

A = np.arange(1, 7, dtype="int32").reshape(2, 3)
DTYPES = ["bool", "int8", "uint16", "int64", "uint64", "float16", "float64", "complex64"]


def at_once(function, *arrays):
    return np.asarray(function(*map(tenq.to_tensor, arrays)))


def in_a_program(function, *arrays):
    feed = {f"x{i}": array for i, array in enumerate(arrays)}
    with tenq.program_guard(tenq.Program()):
        result = function(*(tenq.data(name, a.shape, a.dtype) for name, a in feed.items()))
        (value,) = tenq.Executor().run(feed=feed, fetch_list=[result])
        assert (result.shape, np.dtype(result.dtype)) == (value.shape, value.dtype)
    return value


either_way = pytest.mark.parametrize("compute", [at_once, in_a_program])


FORMULAS = """
    x+y 2-x x*0.5 7/x x//y 9%x x**2 2**x -x abs(-x) ~x x&y 1|x x^y x<y 3<=x x>2 x>=y x==y x!=3
    A*x np.float64(2)*x x+np.int64(1) x[1] x[:,::-1] x[...,None,1:] x[np.int64(0),-1] x@A.T A.T@x
    x.astype(np.float16) x.sum(axis=np.int64(1)) x.reshape([3,2])
"""


@either_way
@pytest.mark.parametrize("formula", FORMULAS.split())
def test_operators_agree_with_numpy(compute, formula):
    function = eval(f"lambda x, y: {formula}")
    assert_array_equal(compute(function, A, A[:, ::-1]), function(A, A[:, ::-1]), strict=True)


@either_way
def test_lists_of_tensors_go_in_and_come_out(compute):
    assert_array_equal(compute(lambda x: tenq.concat(tenq.split(x, 3, 1)[::-1], 1), A), A[:, ::-1])
    assert_array_equal(compute(lambda x: tenq.split(x, [1, -1], axis=1)[1], A), A[:, 1:])


@either_way
def test_reductions_take_paddles_arguments(compute):
    assert compute(lambda x: tenq.argmax(x, None, False, "int32"), A).dtype == "int32"
    expected = A.sum(0, "float32", keepdims=True)
    assert_array_equal(compute(lambda x: tenq.sum(x, 0, "float32", True), A), expected, strict=True)


def test_every_row_of_the_table_is_a_documented_function():
    assert set(ROWS) <= set(dir(tenq))
    assert all(getattr(tenq, name).__doc__ for name in ROWS)
    assert str(inspect.signature(tenq.mean)) == "(x, axis=None, keepdim=None, name=None)"
    assert tenq.add(1, 2, "label").item() == tenq.add(y=2, x=1, name="label").item() == 3


@pytest.mark.parametrize("dtype", DTYPES)
def test_fills_take_every_dtype_in_every_spelling(dtype, monkeypatch):
    monkeypatch.delattr("tenq.programs.table.apply")  # none needs the slow way
    for spelling in dtype, np.dtype(dtype), np.dtype(dtype).type, getattr(tenq, dtype):
        assert_array_equal(tenq.zeros([2, 0], spelling), np.zeros([2, 0], dtype), strict=True)
        assert_array_equal(tenq.full([2], 1, spelling), np.ones(2, dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("uint8", 255),
        ("int64", 20000263),
        ("int64", 2**63 - 1),
        ("uint64", 2**64 - 1),
        ("float64", 0.1),
    ],
)
def test_no_value_loses_precision(dtype, value):
    assert tenq.fill_constant([1], dtype, value).item() == value
    assert tenq.fill_constant([1], dtype, str(value)).item() == value
    assert tenq.to_tensor(value, dtype).item() == value
    assert tenq.assign(value, tenq.zeros([1], dtype)).item() == value


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_an_in_place_fill_leaves_earlier_views_alone(dtype):
    tensor = tenq.rand([5, 4], dtype)
    view, copy, alias = np.asarray(tensor), tensor.numpy(), tenq.assign(tensor)
    assert tenq.full_(tensor, [3], 2.3, tensor.dtype, tenq.CPUPlace()) is tensor
    assert_array_equal(tensor, np.full(3, 2.3, dtype), strict=True)
    assert_array_equal(view, copy)
    assert_array_equal(alias, copy)
    assert not view.flags.writeable


@pytest.mark.parametrize("op", [tenq.assign, tenq.to_tensor, lambda x: tenq.reshape(x, [-1])])
def test_a_result_does_not_follow_its_array(op):
    array = np.ones(10_000)
    result = op(array)
    array[:] = 0
    assert np.asarray(result).all()


def test_a_tensor_converts_to_what_python_has():
    tensor = tenq.to_tensor([[1.5, 2]])
    assert (tensor.shape, tensor.dtype, tensor.ndim, len(tensor)) == ([1, 2], tenq.float32, 2, 1)
    assert [float(element) for row in tensor for element in row] == [1.5, 2]
    assert pickle.loads(pickle.dumps(tensor)).tolist() == np.from_dlpack(tensor).tolist()
    assert repr(tenq.to_tensor([1, 2])) == "Tensor([1, 2], dtype=int64)"
    assert tensor.sum() > 3 and tensor not in (None, "text")


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda: tenq.zeros([3, -2]), ValueError, "expected to be no less than 0"),
        (lambda: tenq.zeros(3), TypeError, "shape"),
        (lambda: tenq.zeros([1.5]), TypeError, "integers"),
        (lambda: tenq.zeros([1], "flaot32"), TypeError, "float32"),
        (lambda: tenq.add(A, A.T), ValueError, r"add.*\[2, 3\].*\[3, 2\]"),
        (lambda: tenq.add(A, object()), TypeError, "object"),
        (lambda: tenq.add(A, 2**64), OverflowError, "64 bits"),
        (lambda: tenq.mean(A, axes=0), TypeError, "axis"),
        (lambda: tenq.to_tensor(A)[2], IndexError, "2"),
        (lambda: tenq.to_tensor(A)[[0, 1, 1]], TypeError, "gather"),
        (lambda: tenq.to_tensor("text"), TypeError, "str"),
        (lambda: tenq.fill_constant([1], "int32", float("inf")), OverflowError, "infinity"),
        (lambda: tenq.fill_constant([1], "int32", 1, out=tenq.zeros([1])), TypeError, "out"),
        (lambda: tenq.increment(tenq.zeros([2])), ValueError, "one element"),
        (lambda: tenq.enqueue("q", A), ValueError, "program_guard"),
        (lambda: tenq.data("x", [1]), AssertionError, "program_guard"),
        (lambda: tenq.Executor(tenq.CUDAPlace(99)), ValueError, "gpu:99"),
    ],
)
def test_mistakes_are_named(mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake()


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="nest"):
        tenq.abs(loop)


def test_modes_nest_and_are_restored():
    def builds():
        return isinstance(tenq.ones([1]), tenq.Variable)

    with tenq.program_guard(tenq.Program()):
        with pytest.raises(KeyError), fluid.dygraph.guard():
            assert not builds()
            raise KeyError
        assert builds()
    assert not builds()
    tenq.enable_static()
    try:
        assert builds() and not tenq.in_dynamic_mode()
    finally:
        tenq.disable_static()
    assert not builds()


DRAW = """
import os, sys, tenq
def draw():
    with tenq.program_guard(tenq.Program()):
        built = tenq.Executor().run(fetch_list=tenq.rand([], "float64"))[0]
    print(tenq.rand([], "float64").item(), built, flush=True)
if sys.argv[1:]:
    tenq.seed(int(sys.argv[1]))
draw()
if os.fork():
    os.wait()
draw()
"""


def test_random_numbers_repeat_only_after_a_seed():
    def draws(*seed):
        return subprocess.check_output([sys.executable, "-c", DRAW, *seed]).split()

    assert len({*draws(), *draws()}) == 12
    assert draws("7") == draws("7")


def test_importing_the_package_does_not_load_programs():
    code = "import sys, tenq; tenq.Queue; assert 'tenq.programs' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
