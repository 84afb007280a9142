"""Where Paddle and NumPy read the same call differently, the result is Paddle's."""

import numpy as np
from numpy.testing import assert_allclose

import tenq

X = np.array([[3, 9, 4, 1], [7, 2, 8, 6]], "float32")


def test_std_is_unbiased():
    assert_allclose(tenq.std(X), X.std(ddof=1), rtol=1e-6)
    assert_allclose(tenq.std(X, 1, False), X.std(1), rtol=1e-6)
