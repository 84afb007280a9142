"""Where Paddle and NumPy read the same call differently, the result is Paddle's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenq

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
