"""Where Paddle and NumPy read the same call differently, the result is Paddle's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenq
from tenq import fluid

X = np.array([[3, 9, 4, 1], [7, 2, 8, 6]], "float32")


def test_std_is_unbiased():
    assert_allclose(tenq.std(X), X.std(ddof=1), rtol=1e-6)
    assert_allclose(tenq.std(X, 1, False), X.std(1), rtol=1e-6)


@pytest.mark.parametrize("op", ["sum", "mean", "max", "min", "any", "all", "std", "squeeze"])
def test_an_empty_list_of_axes_means_all(op):
    function = getattr(tenq, op)
    assert_array_equal(function(X[None], []), function(X[None]), strict=True)


def test_unsqueeze_puts_in_one_axis_after_another():
    assert tenq.unsqueeze(X, [2, 0]).shape == [1, 2, 4, 1]
    assert tenq.unsqueeze(X, [0, 0]).shape == [1, 1, 2, 4]


def test_gather_takes_a_column_of_indices_as_a_list():
    assert_array_equal(tenq.gather(X, [[1], [0]]), X[::-1], strict=True)


def test_fluid_layers_have_their_own_default_axes():
    assert_array_equal(fluid.layers.split(X, 2)[0], X[:, :2], strict=True)
    assert_array_equal(fluid.layers.argmax(X), X.argmax(0), strict=True)
    assert_array_equal(fluid.layers.argmin(X), X.argmin(0), strict=True)


@pytest.mark.parametrize(
    ("op", "slots", "attrs", "expected"),
    [
        ("reduce_sum", ["X"], {}, X.sum(0)),
        ("reduce_sum", ["X"], {"reduce_all": True}, X.sum()),
        ("matmul", ["X", "Y"], {"transpose_X": True, "alpha": 1.0}, X.T @ X),
        ("matmul", ["X", "Y"], {"transpose_Y": True, "alpha": 0.5}, "alpha"),
        ("concat", ["X", "AxisTensor"], {}, "AxisTensor"),
    ],
)
def test_append_op_drops_nothing_that_counts(main, op, slots, attrs, expected):
    block = main.global_block()
    inputs, out = dict.fromkeys(slots, tenq.to_tensor(X)), block.create_var()
    if isinstance(expected, str):
        with pytest.raises(NotImplementedError, match=expected):
            block.append_op(op, inputs, {"Out": out}, attrs)
    else:
        block.append_op(op, inputs, {"Out": out}, attrs)
        assert_array_equal(tenq.Executor().run(fetch_list=out)[0], expected, strict=True)
