import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from neuromachine.isa.errors import InputError
from neuromachine.isa.operands import Register, View, align, align_lookup

X = View.dense(0, "int64", (3, 4))
NUMBERS = np.arange(12).reshape(3, 4)


def positions(view, register=0):
    """Where each element lies, with all registers holding one value."""
    start = view.offset + sum(register * scale for _, scale in view.indices)
    steps = zip(np.indices(view.shape), view.strides, strict=True)
    return start + sum(index * stride for index, stride in steps)


@settings(derandomize=True, deadline=None, database=None)
@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
def test_indexing_matches_numpy(data, shape):
    view, array = View.dense(0, "int8", shape), np.arange(np.prod(shape, dtype=int)).reshape(shape)
    for _ in range(2):
        key = data.draw(arrays.basic_indices(array.shape, allow_newaxis=True))
        view, array = view[key].T, np.asarray(array[key]).T
    assert np.array_equal(positions(view), array)


def test_reshaping_broadcasting_and_windows_match_numpy():
    assert np.array_equal(positions(X[1:].reshape(-1, 2)), NUMBERS[1:].reshape(-1, 2))
    repeated = np.broadcast_to(NUMBERS[:, :1], (2, 3, 5))
    assert np.array_equal(positions(X[:, :1].broadcast_to((2, 3, 5))), repeated)
    assert np.array_equal(positions(X.window(np.int64(1), 2, axis=1)), NUMBERS[:, 1:3])
    assert np.array_equal(positions(X.window(Register(6), 2)[:, Register(7)], 1), NUMBERS[1:, 1])


def test_aligned_views_give_the_sums_of_einsum():
    y, x, w = map(positions, align("ki,ji->jk", View.dense(0, "int64", (2, 3)), X, X[1:]))
    sums = np.bincount(y.ravel(), (x * w).ravel())
    assert np.array_equal(sums, np.einsum("ki,ji->jk", NUMBERS, NUMBERS[1:]).ravel())


def test_a_lookup_repeats_the_table_for_each_index():
    rows, index = align_lookup(X, View.dense(1, "int8", (5,)))
    assert (rows.shape, rows.strides) == ((3, 5, 4), (4, 0, 1))
    assert (index.shape, index.strides) == ((5, 4), (1, 0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: X[3], "index 3 is outside an axis of 3"),
        (lambda: X[0, 0, 0], "too many indices"),
        (lambda: X[: Register(6)], "use window"),
        (lambda: X.window(2, 2), "exceed an axis of 3"),
        (lambda: X.T.reshape(12), "without gaps"),
        (lambda: X.reshape(5, -1), "cannot reshape"),
        (lambda: X.reshape(-3, -4), "cannot reshape"),
        (lambda: X.broadcast_to((4,)), "cannot broadcast"),
        (lambda: X.transpose(0, 0), "not an order"),
        (lambda: align("ij->ji", X, X), "axis 'i' is both 4 and 3"),
        (lambda: align("ij", X, X), "not a formula"),
    ],
)
def test_bad_views(make, message):
    with pytest.raises(InputError, match=message):
        make()
