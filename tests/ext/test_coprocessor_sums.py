"""Contractions and reductions against NumPy."""

import subprocess
import sys

import numpy as np
import pytest
import threadpoolctl
from numpy.lib.stride_tricks import sliding_window_view
from support.views import (
    assert_stores,
    random_result,
    random_shape,
    random_values,
    random_view,
    repeated,
    run,
    scattered,
    stored,
)

from neuromachine.ext.coprocessor import single_blas_thread
from neuromachine.isa.table import ELEMENT_TYPES, REDUCTIONS


def spread(letters, term, array, extents):
    """An array with the axes `term`, seen with stride 0 along the other letters."""
    array = array.transpose(np.argsort([letters.index(letter) for letter in term]).astype(int))
    array = array[(*(slice(None) if letter in term else None for letter in letters), ...)]
    return repeated(array, [extents[letter] for letter in letters])


def contract(formula, y, x, w, update="set"):
    terms = formula.replace("->", ",").split(",")
    extents = {}
    for term, array in zip(terms, (x, w, y), strict=True):
        extents.update(zip(term, array.shape, strict=True))
    letters = sorted(extents)
    x, w, y = (spread(letters, *each, extents) for each in zip(terms, (x, w, y), strict=True))
    return run(f"contract.{update}", y, x, w)


def check_contraction(formula, y, x, w, update):
    old = y.copy() if update == "add" else np.zeros(y.shape, int)
    if not any(each.dtype.kind == "f" for each in (x, w, old)):
        exact = np.einsum(formula, x.astype(int), w.astype(int)) + old
        expected, overflows = stored(exact, y.dtype)
        assert contract(formula, y, x, w, update)[2] == overflows
        np.testing.assert_array_equal(y, expected)
        return
    reals = [x.astype(float), w.astype(float)]
    exact = np.einsum(formula, *reals, optimize=True) + old
    slack = 2e-6 * (np.einsum(formula, *map(abs, reals), optimize=True) + abs(old.astype(float)))
    contract(formula, y, x, w, update)
    assert np.all(stored(exact - slack, y.dtype)[0] <= y)
    assert np.all(y <= stored(exact + slack, y.dtype)[0])


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("seed", range(8))
def test_random_contractions(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        extents = dict(zip("abcdefgh", random_shape(rng, 100_000), strict=False))
        roles = {letter: rng.choice(["xw", "xy", "wy"] * 3 + ["xwy", "x"]) for letter in extents}
        terms = ["".join(each for each in roles if name in roles[each]) for name in "xwy"]
        shapes = [[extents[letter] for letter in term] for term in terms]
        dtypes = ["float32"] * 3 if rng.random() < 0.3 else rng.choice(ELEMENT_TYPES, 3)
        x, w = (random_view(rng, shapes[i], dtypes[i]) for i in range(2))
        y = random_result(rng, shapes[2], dtypes[2])
        check_contraction("{},{}->{}".format(*terms), y, x, w, rng.choice(["set", "add"]))


@pytest.mark.parametrize(
    "dtypes",
    [
        ("float32", "float32", "float32"),
        ("int8", "int8", "int32"),
        ("int16", "int16", "int64"),
        ("int16", "int32", "int64"),
        ("int8", "float32", "int16"),
    ],
)
@pytest.mark.parametrize(
    "sides",
    [(9, 2100, 11), (1030, 5, 40), (5, 6, 2100), (1, 1100, 70), (2100, 30, 1), (1, 5000, 1)],
)
def test_products_of_several_blocks(sides, dtypes):
    rng = np.random.default_rng(sides)
    b, k, n = sides
    for update in ("set", "add") * 2:
        x, w, y = map(random_result, [rng] * 3, [(b, k), (k, n), (b, n)], dtypes)
        check_contraction("bk,kn->bn", y, x, w, update)


@pytest.mark.parametrize(
    ("x_type", "w_type"), [("int8", "int8"), ("int16", "int16"), ("int16", "int32")]
)
def test_the_largest_integer_sums_are_exact(x_type, w_type):
    x = np.full((8, 4096), np.iinfo(x_type).min, x_type)
    w = np.full((4096, 8), np.iinfo(w_type).min, w_type)
    x[:, ::64], w[::64] = np.iinfo(x_type).max, np.iinfo(w_type).max
    check_contraction("bk,kn->bn", np.zeros((8, 8), np.int64), x, w, "set")


@pytest.mark.parametrize("dtypes", [("float32", "float32"), ("int8", "int32")])
@pytest.mark.parametrize(("side", "step"), [(9, 1), (20, 2), (42, 1)])
@pytest.mark.parametrize(
    ("formula", "w_shape"), [("ncij->n", (12, 6, 3, 3)), ("cij->c", (6, 3, 3))]
)
def test_convolutions(formula, w_shape, side, step, dtypes):
    rng = np.random.default_rng(side)
    image = random_values(rng, (6, side, side), dtypes[0])
    x = sliding_window_view(image, (3, 3), axis=(1, 2))[:, ::step, ::step]
    y = np.zeros((w_shape[0], *x.shape[1:3]), dtypes[1])
    check_contraction(f"cpqij,{formula}pq", y, x, random_values(rng, w_shape, dtypes[0]), "set")


@pytest.mark.parametrize("side", [5, 70])
def test_a_product_may_replace_its_factors(side):
    y = np.random.default_rng(0).integers(-9, 9, (side, side)).astype(np.float32)
    expected = y + y @ y.T
    contract("bk,nk->bn", y, y, y, "add")
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("rows", [1, 3, 64])
def test_real_products_ignore_addresses(rows):
    values = np.random.default_rng(0).standard_normal((64, 301), np.float32)
    results = set()
    for offset in range(9):
        w = np.empty(values.size + offset, np.float32)[offset:].reshape(values.shape)
        w[...] = values
        for x in (w, values):
            y = np.zeros((rows, 64), np.float32)
            contract("bk,nk->bn", y, x[:rows], w)
            results.add(y.tobytes())
    assert len(results) == 1


@pytest.mark.filterwarnings("error")
def test_large_products_overflow_quietly():
    x, y = np.full((64, 64), 1e30, np.float32), np.zeros((64, 64), np.float32)
    contract("bk,kn->bn", y, x, x)
    assert np.all(y == np.inf)


@pytest.mark.parametrize(("update", "expected"), [("set", 0), ("add", 5)])
def test_a_sum_of_no_products(update, expected):
    y, nothing = np.full((3, 1), 5, np.float32), np.zeros((3, 0), np.float32)
    assert run(f"contract.{update}", repeated(y, (3, 0)), nothing, nothing) == (0, 0, 0)
    assert np.all(y == expected)


def test_blas_has_one_thread_only_during_a_run():
    def threads():
        return {each["num_threads"] for each in blas.info()}

    blas = threadpoolctl.ThreadpoolController().select(user_api="blas")
    blas = blas.select(filepath=[each["filepath"] for each in blas.info() if "numpy" in str(each)])
    if not blas.info():
        pytest.skip("NumPy brings no BLAS whose threads can be seen")
    x, y = np.ones((2, 64, 64), np.float32)
    with blas.limit(limits=2):
        with single_blas_thread():
            assert threads() == {2}
            contract("bk,kn->bn", y, x, x)
            assert threads() == {1}
        assert threads() == {2}
        contract("bk,kn->bn", y, x, x)
        assert threads() == {2}


def test_threadpoolctl_is_not_imported_without_need():
    program = (
        "import sys; from neuromachine.ext.coprocessor import single_blas_thread\n"
        "with single_blas_thread(): sys.exit('threadpoolctl' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def reduced(function, x, axes):
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    rows = x.transpose(*kept, *axes).reshape(*(x.shape[axis] for axis in kept), -1)
    rows = rows.astype(float if x.dtype.kind == "f" else int)
    return np.expand_dims(getattr(np, function)(rows, axis=-1), axes)


@pytest.mark.parametrize("function", REDUCTIONS.meanings)
def test_random_reductions(function):
    rng = np.random.default_rng(list(function.encode()))
    for _ in range(250):
        x = random_view(rng, random_shape(rng, 20_000))
        if x.dtype.kind == "f":
            x[...] = np.rint(x * 64) / 64  # Such sums are exact in any order.
            x[rng.random(x.shape) < rng.choice([0, 0.002, 0.1])] = rng.choice([np.nan, -np.inf])
        axes = tuple(axis for axis in range(x.ndim) if rng.random() < 0.5)
        exact = reduced(function, x, axes)
        y = random_result(rng, exact.shape)
        expected, overflows = stored(exact, y.dtype)
        assert run(f"reduce.{function}", repeated(y, x.shape), x)[2] == overflows
        np.testing.assert_array_equal(y, expected)


def test_a_long_sum_of_reals_is_rounded_once():
    x = scattered(np.random.default_rng(0), np.full((100_000, 3), 0.1, np.float32))
    assert_stores("reduce.sum", [np.zeros((), np.float32), x], x.sum(dtype=float))


@pytest.mark.parametrize(
    ("function", "dtype", "expected"),
    [
        ("sum", "float32", 0),
        ("max", "float32", -np.inf),
        ("min", "float32", np.inf),
        ("max", "int8", -128),
        ("min", "int16", 32767),
        ("argmax", "int32", 0),
    ],
)
def test_a_reduction_of_nothing(function, dtype, expected):
    assert_stores(f"reduce.{function}", [np.ones((), dtype), np.zeros((2, 0), dtype)], expected)


def test_a_reduction_may_replace_part_of_its_source():
    x = np.arange(6000, dtype=np.int32).reshape(100, 60)
    expected = x.sum(axis=1)
    y = x.reshape(-1, 1)[-100:]
    run("reduce.sum", repeated(y, x.shape), x)
    np.testing.assert_array_equal(y[:, 0], expected)
